"""What a comparison sets side by side, and the terms that all of them share."""

from collections.abc import Mapping, Sequence
from itertools import combinations, product
from typing import Any, NamedTuple

import numpy as np

from pipeline.studies.jobs import Dataset
from pipeline.studies.model_code import code_digest
from tgn_core.config import MODELS, TrainConfig
from tgn_core.data.dataset import load_graph
from tgn_core.models.lookup import Named, model_class
from tgn_core.support.errors import TgnError
from tgn_core.support.settings import flag

TERMS = ("protocol", "split", "hidden_share")  # these decide the events and the negatives


class Contender(NamedTuple):
    name: str
    dataset: Dataset
    config: TrainConfig
    model: Named
    code: str  # a digest of the user's own class; empty for one of ours


def contenders(
    datasets: Sequence[Dataset],
    models: Sequence[Named],
    presets: Sequence[str],
    variants: Mapping[str, Mapping[str, Any]],
    settings: Mapping[str, Any],
) -> tuple[list[Contender], TrainConfig]:
    """Every combination, plain and in each variant, named by what sets it apart; and the terms."""
    if "seed" in settings:
        raise TgnError("A comparison varies 'seed'. Pass 'seeds' instead.")
    for name, changes in variants.items():
        if not (isinstance(name, str) and name.strip() and isinstance(changes, Mapping)):
            raise TgnError("Give each variant a name and its settings, as in {'no taste': {'taste': False}}.")
        for fixed in changes.keys() & {*TERMS, "seed"}:
            raise TgnError(f"The variant {name!r} cannot have a {flag(fixed)} of its own: all share one.")

    chosen = []
    for dataset, model, preset, variant in product(datasets, models, presets, ["", *variants]):
        parts = {
            "dataset": dataset.title * (len(datasets) > 1),
            "model": _model_name(model) * (len(models) > 1 or len(datasets) == len(presets) == 1),
            "preset": preset * (len(presets) > 1),
            "variant": variant,
        }
        options = {**settings, "model": model, "preset": preset, **variants.get(variant, {})}
        chosen.append((", ".join(filter(None, parts.values())), dataset, options))

    # Presets that differ in their protocol all take the default one.
    protocols = {TrainConfig.of(options).protocol for *_, options in chosen}
    given = {name: settings[name] for name in TERMS if name in settings}
    shared = TrainConfig.of(({"protocol": protocols.pop()} if len(protocols) == 1 else {}) | given)
    found = []
    for name, dataset, options in chosen:
        config = TrainConfig.of(options | {term: getattr(shared, term) for term in TERMS})
        model_type = model_class(config, options["model"])
        code = "" if config.model in MODELS.builtin else code_digest(model_type)
        found.append(Contender(name, dataset, config, options["model"], code))
    for first, second in combinations(found, 2):
        if (first.dataset, first.config, first.code) == (second.dataset, second.config, second.code):
            raise TgnError(f"{first.name!r} and {second.name!r} have the same settings. Name only one.")
    return found, shared


def check_same_edges(datasets: Sequence[Dataset]) -> None:
    first = load_graph(datasets[0].path, features=False)
    for dataset in datasets[1:]:
        other = load_graph(dataset.path, features=False)
        parts = "src", "dst", "t", "keys", "directed", "bipartite"
        if not all(np.array_equal(getattr(first, part), getattr(other, part)) for part in parts):
            raise TgnError(
                f"{datasets[0].path} and {dataset.path} have different edges ({first.num_events:,} and "
                f"{other.num_events:,}), so their scores cannot be paired. Build both from the same files "
                "with the same filters, and change only the features."
            )


def _model_name(model: Named) -> str:
    return model.__name__ if isinstance(model, type) else str(model)
