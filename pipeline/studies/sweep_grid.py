"""Which runs a sweep asks for."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

from pipeline.studies.jobs import check_seeds
from tgn_core.config import AGGREGATORS, PRESETS, TrainConfig
from tgn_core.runs.folder import V1_SETTINGS, V1_WITH_PAIR_HISTORY

PRESET = "paper"
VARIED = {"aggregator": "aggregators", "batch_size": "batch_sizes", "seed": "seeds"}
BATCH_SIZE = 200  # at which the paper compares aggregators
AGGREGATOR = "mean"  # with which it compares batch sizes
BATCH_SIZES = (30, 100, 200, 500, 1_000, 3_000, 10_000)

# The settings of a stored study of format 1, wherever neither its command nor its preset gave another.
V1_DEFAULTS: dict[str, Any] = {"time_scale": 1.0, "memory_dim": 64, "time_dim": 16, "time_encoding": "log"}
V1_DEFAULTS |= {"neighbours": 10, "heads": 2, "dropout": 0.1, "pair_history": True, "scale_features": True}
V1_DEFAULTS |= {"negatives": 3, "negative_pool": "candidates", "hard_negatives": 4, "historical_weight": 0.1}
V1_DEFAULTS |= {"ranking_weight": 2.0, "learning_rate": 3e-3, "learning_rate_decay": 0.65}
V1_DEFAULTS |= {"average_weights": True, "epochs": 50, "patience": 3, "min_gain": 3e-4}


def grid(aggregators: Sequence[str], batch_sizes: Sequence[int], seeds: int) -> list[dict[str, Any]]:
    """The whole grid for one seed comes before the next seed, so that a sweep cut short is still of use."""
    check_seeds(seeds)
    if len(aggregators) or len(batch_sizes):
        cells = [*product([*aggregators] or [AGGREGATOR], [*map(int, batch_sizes)] or [BATCH_SIZE])]
    else:
        cells = [*product(AGGREGATORS.builtin, [BATCH_SIZE]), *product([AGGREGATOR], BATCH_SIZES)]
    return [
        {"aggregator": aggregator, "batch_size": batch_size, "seed": seed}
        for seed in range(seeds)
        for aggregator, batch_size in dict.fromkeys(cells)
    ]


def as_in_version_1(settings: Mapping[str, Any]) -> TrainConfig:
    """How a run reads today that was stored in format 1 by a sweep with these settings."""
    preset = {name: value for name, value in PRESETS[settings["preset"]].items() if name in V1_DEFAULTS}
    chosen: dict[str, Any] = {
        **V1_DEFAULTS,
        **preset,
        **V1_SETTINGS,
        **settings,
        "protocol": V1_SETTINGS["protocol"],
    }
    widths: dict[str, Any] = V1_WITH_PAIR_HISTORY if chosen["pair_history"] else {}
    return TrainConfig(**widths | chosen)
