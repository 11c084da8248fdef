"""Which runs a sweep asks for, and the paper's results for them."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path

from tgn_core.config import AGGREGATORS, TrainConfig
from tgn_core.data.manifest import Manifest
from tgn_core.support.errors import TgnError

PRESET = "paper"
VARIED = {"aggregator": "aggregators", "batch_size": "batch_sizes", "seed": "seeds"}
SEEDS = 3
BATCH_SIZE = 200  # at which the paper compares aggregators
AGGREGATOR = "mean"  # with which it compares batch sizes
BATCH_SIZES = (30, 100, 200, 500, 1_000, 3_000, 10_000)

PAPER = "Link Prediction in Time Varying Social Networks"
# Its AP in percent for last, mean, weighted and mlp.
PAPER_AP = {
    "reddit": {"transductive": (85.34, 96.78, 95.14, 97.58), "inductive": (86.76, 96.62, 95.56, 97.45)},
    "twitter": {"transductive": (95.62, 95.19, 94.70, 94.52), "inductive": (87.16, 87.32, 85.69, 86.14)},
    "yelp": {"transductive": (75.34, 75.47, 75.82, 74.35), "inductive": (63.43, 63.87, 63.51, 62.83)},
    "wikipedia": {"transductive": (96.80, 96.78, 96.89, 96.98), "inductive": (96.05, 96.21, 95.88, 96.02)},
}


def grid(
    shared: TrainConfig, aggregators: Sequence[str], batch_sizes: Sequence[int], seeds: int
) -> list[TrainConfig]:
    """The whole grid for one seed comes before the next seed, so that a sweep cut short is still of use."""
    if seeds < 1:
        raise TgnError(f"--seeds is how many seeds to run, and must be at least 1, not {seeds}.")
    if aggregators or batch_sizes:
        cells = [*product(aggregators or [AGGREGATOR], batch_sizes or [BATCH_SIZE])]
    else:
        cells = [*product(AGGREGATORS, [BATCH_SIZE]), *product([AGGREGATOR], BATCH_SIZES)]
    return [
        replace(shared, aggregator=aggregator, batch_size=batch_size, seed=seed)
        for seed in range(seeds)
        for aggregator, batch_size in dict.fromkeys(cells)
    ]


def paper_network(dataset: Path) -> str | None:
    """The paper's network that a dataset stands for, going by its source or its folder's name."""
    manifest = Manifest.read(dataset)
    names = manifest.source, dataset.resolve().name.lower()
    matches = [network for name in names for network in PAPER_AP if network in name]
    return matches[0] if matches and not manifest.synthetic else None
