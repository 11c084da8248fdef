"""`recipe.toml`: the settings that a dataset was built with, and digests of what went in and came out."""

from pathlib import Path
from typing import Any

import tomli_w

from pipeline import __version__
from tgn_core.data.manifest import Manifest

RECIPE = "recipe.toml"
RECIPE_VERSION = 1
HEADING = "# How this dataset was made. To make it again: tgn rebuild recipe.toml -o DIR\n"

STAGES = ("ingest", "attributes", "filter", "featurize")
NODE_TABLES = {"node": "nodes", "source": "source_nodes", "destination": "destination_nodes"}  # by side
PLUGINS = ("source_package", "featurizer_package")


def recipe_of(manifest: Manifest) -> dict[str, Any]:
    """Stale stages are left out. Paths lead from the dataset's folder."""
    stages = {name: manifest.stages[name] for name in STAGES if manifest.is_current(name)}
    settings: dict[str, Any] = {}
    for record in stages.values():
        settings |= record.settings | record.settings.get("options", {})
    versions = {"tgn-pipeline": __version__}
    versions |= {name: settings.pop(name) for name in PLUGINS if name in settings}
    identity = settings.pop("identity", {})
    for name in ("source", "options", "device"):  # the device is the machine's choice
        settings.pop(name, None)

    inputs = [_input(path, stamp) for path, stamp in stages["ingest"].inputs.items()]
    for option in NODE_TABLES.values() if "attributes" in stages else ():
        if path := settings.pop(option, None):
            inputs.append(_input(path, stages["attributes"].inputs[path]) | {"option": option})
    recipe = {
        "recipe_version": RECIPE_VERSION,
        "source": manifest.source,
        "synthetic": manifest.synthetic,
        "settings": {name: value for name, value in settings.items() if value != []},
        "inputs": inputs,
        "versions": versions,
        "featurizer": identity,
        "results": {name: manifest.contents.get(digest) for name, digest in results_of(manifest).items()},
    }
    return _without_gaps(recipe)


def results_of(manifest: Manifest) -> dict[str, str]:
    """The SHA-256 of each current file that a model reads."""
    records = [manifest.stages[stage] for stage in STAGES[1:] if manifest.is_current(stage)]
    return {name: digest for record in records for name, digest in record.outputs.items()}


def write_recipe(path: Path, manifest: Manifest) -> None:
    path.write_text(HEADING + tomli_w.dumps(recipe_of(manifest)), encoding="utf-8", errors="replace")


def _input(path: str, stamp: dict[str, Any]) -> dict[str, Any]:
    return {
        "path": path,
        "bytes": stamp["bytes"],
        "xxh3": stamp.get("sampled"),
        "companion": stamp.get("companion"),
    }


def _without_gaps(value: Any) -> Any:
    """TOML has no null, and a setting that is absent is one that was not set."""
    if isinstance(value, dict):
        return {name: _without_gaps(item) for name, item in value.items() if item not in (None, {})}
    return [_without_gaps(item) for item in value if item is not None] if isinstance(value, list) else value
