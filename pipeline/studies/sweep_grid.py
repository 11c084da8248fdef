"""Which runs a sweep asks for."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path

from pipeline.reports.paper import PAPER_AP
from tgn_core.config import AGGREGATORS, TrainConfig
from tgn_core.data.manifest import Manifest
from tgn_core.support.errors import TgnError

PRESET = "paper"
VARIED = {"aggregator": "aggregators", "batch_size": "batch_sizes", "seed": "seeds"}
SEEDS = 3
BATCH_SIZE = 200  # at which the paper compares aggregators
AGGREGATOR = "mean"  # with which it compares batch sizes
BATCH_SIZES = (30, 100, 200, 500, 1_000, 3_000, 10_000)


def grid(
    shared: TrainConfig, aggregators: Sequence[str], batch_sizes: Sequence[int], seeds: int
) -> list[TrainConfig]:
    """The whole grid for one seed comes before the next seed, so that a sweep cut short is still of use."""
    if seeds < 1:
        raise TgnError(f"--seeds is how many seeds to run, and must be at least 1, not {seeds}.")
    if aggregators or batch_sizes:
        cells = [*product(aggregators or [AGGREGATOR], batch_sizes or [BATCH_SIZE])]
    else:
        cells = [*product(AGGREGATORS.builtin, [BATCH_SIZE]), *product([AGGREGATOR], BATCH_SIZES)]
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
