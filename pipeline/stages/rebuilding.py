"""Replaying a recipe, and telling whether it gives the same dataset."""

import tomllib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args, get_type_hints

from pipeline.readers.inputs import InputData, as_paths, files_under
from pipeline.sources import SOURCES
from pipeline.stages.attributes import Attributes
from pipeline.stages.commands import build
from pipeline.stages.featurize import feature_option_groups
from pipeline.stages.filter import Filter
from pipeline.stages.ingest import Window
from pipeline.stages.outcome import Outcome
from pipeline.stages.recipe import NODE_TABLES, RECIPE, RECIPE_VERSION, recipe_of
from pipeline.stages.stamps import stamp_file
from tgn_core.data.manifest import Manifest
from tgn_core.support.errors import TgnError
from tgn_core.support.settings import Settings
from tgn_core.support.storage import StrPath, settle

type Recipe = dict[str, Any]

PARTS = {
    "recipe_version": int,
    "source": str,
    "settings": dict,
    "inputs": list,
    "versions": dict,
    "results": dict,
}


@dataclass(frozen=True)
class Rebuilt(Outcome):
    identical: bool = False
    different: Sequence[str] = ()  # the files that did not come out as the recipe has them
    changes: Sequence[str] = ()  # inputs and versions that are not the recipe's


def rebuild(
    recipe: StrPath,
    output: StrPath,
    *,
    inputs: InputData = None,
    overwrite: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Rebuilt:
    """Build a dataset again from its recipe.toml, or from its folder's, and compare the result.

    The raw files are looked for among `inputs` (files, folders or DataFrames), where they lay, beside the
    recipe and in the current folder.
    """
    path = Path(recipe) / RECIPE if Path(recipe).is_dir() else Path(recipe)
    if Path(output).resolve() == path.parent.resolve():
        raise TgnError(f"Rebuilding into {output} would replace its recipe. Choose another folder with -o.")
    wanted = _read(path)
    with ExitStack() as stack:
        given = [] if inputs is None else stack.enter_context(as_paths(inputs))
        offered = [file for each in given for file in (files_under(each) if each.is_dir() else [each])]
        found = [(entry, _find(entry, path.parent, offered)) for entry in wanted["inputs"]]
        changes = [f"{file} is not the recipe's file" for entry, file in found if not _is_same(entry, file)]
        files = [file for entry, file in found if not entry.keys() & {"option", "companion"}]
        settings = _settings(wanted, path) | {
            entry["option"]: file for entry, file in found if "option" in entry
        }
        built = build(
            wanted["source"],
            files,
            output,
            overwrite=overwrite,
            synthetic=bool(wanted.get("synthetic")),
            workers=workers,
            scheduler=scheduler,
            **settings,
        )
    made = recipe_of(Manifest.read(built.dataset))
    different = [name for name, digest in wanted["results"].items() if made["results"].get(name) != digest]
    return Rebuilt(
        **vars(built),
        identical=not different,
        different=different,
        changes=[*changes, *_changes(wanted, made)],
    )


def _read(path: Path) -> Recipe:
    settle(path.parent)
    if not path.is_file():
        raise TgnError(f"{path} does not exist. `tgn describe DATASET` gives an older dataset its recipe.")
    try:
        recipe = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise TgnError(f"{path} is not a recipe ({error}). Give a dataset's {RECIPE}.") from error
    if isinstance(version := recipe.get("recipe_version"), int) and version > RECIPE_VERSION:
        raise TgnError(f"{path} was written by a newer tgn-pipeline. Upgrade to rebuild it.")
    if recipe.get("inputs") == []:
        raise TgnError(f"{path} names no inputs, as that of a shared copy does, so it cannot be rebuilt.")
    if "inputs" in recipe and not recipe.get("results"):
        raise TgnError(f"{path} has no `results` to compare with. Finish its dataset with `tgn build`.")
    lacking = [
        part for part, kind in PARTS.items() if not (recipe.get(part) and isinstance(recipe[part], kind))
    ]
    if lacking or not all(map(_is_input, recipe["inputs"])):
        raise TgnError(f"{path} is not a whole recipe: see its `{[*lacking, 'inputs'][0]}`. Restore it.")
    return recipe


def _is_input(entry: object) -> bool:
    options = (None, *NODE_TABLES.values())
    return isinstance(entry, dict) and isinstance(entry.get("path"), str) and entry.get("option") in options


def _settings(recipe: Recipe, path: Path) -> dict[str, Any]:
    """Only those that shape a dataset: a stranger's recipe must not choose a cluster or a folder."""
    groups: list[type[Settings]] = [SOURCES[recipe["source"]], Window, Attributes, Filter]
    groups += feature_option_groups()
    kinds = {name: get_type_hints(group)[name] for group in groups for name in group.names()}
    settings = {}
    for name, value in recipe["settings"].items():
        if name not in kinds:
            raise TgnError(f"{path} has the unknown setting {name!r}; choose from {', '.join(kinds)}.")
        if kinds[name] in (int, bool) and not isinstance(value, int):
            raise TgnError(
                f"{path}: {name} must be {'a whole number' if kinds[name] is int else 'true or false'}."
            )
        is_path = Path in (kinds[name], *get_args(kinds[name]))
        settings[name] = tuple(value) if isinstance(value, list) else Path(str(value)) if is_path else value
    return settings


def _find(entry: dict[str, Any], folder: Path, offered: Sequence[Path]) -> Path:
    """The very file under any name, or else one with its name."""
    name = Path(entry["path"]).name
    places = [
        file for file in (*offered, folder / entry["path"], folder / name, Path(name)) if file.is_file()
    ]
    named = [file for file in places if file.name == name]
    found = next((file for file in (*named, *places) if _is_same(entry, file)), next(iter(named), None))
    if found is None:
        raise TgnError(f"Cannot find the recipe's input {name}. Name it, or its folder, with --inputs.")
    return found


def _is_same(entry: dict[str, Any], file: Path) -> bool:
    """Datasets of format 1 kept no digest of their inputs."""
    return file.stat().st_size == entry.get("bytes") and (
        "xxh3" not in entry or entry["xxh3"] == stamp_file(file)["sampled"]
    )


def _changes(wanted: Recipe, made: Recipe) -> Iterator[str]:
    for part in ("versions", "featurizer"):
        for name, was in wanted.get(part, {}).items():
            if (now := made.get(part, {}).get(name)) != was:
                yield f"{name} is {now}, not {was}"
