"""Training speed beside PyTorch Geometric's TGN, with 172 random features.

    python -m benchmarks.trainer processed/wikipedia
    python -m benchmarks.trainer --events 160000       # on a generated graph

All but `default preset` are the paper preset at the peer's widths. They take turns at an epoch on the same
events, and each one's median is reported. Every turn has a fresh process, so that none inherits another's
heap. Sampling and the capture of CUDA graphs are timed; compiling is not.
"""

import statistics
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

import click
import numpy as np
import torch

from benchmarks.graphs import heavy_tailed_graph
from benchmarks.pyg_tgn import PygTgn
from tgn_core import Graph, TrainConfig, load_graph, split_graph
from tgn_core.engine.devices import choose_device
from tgn_core.engine.trainer import Trainer
from tgn_core.protocol.splits import Split

LIKE_THE_PEER = {"preset": "paper", "protocol": "strict", "memory_dim": 100, "time_dim": 100}
VARIANTS = {
    "last, fixed time encoding": {"time_encoding": "fixed"},
    "mean": {"aggregator": "mean"},
    "weighted": {"aggregator": "weighted"},
    "mlp": {"aggregator": "mlp"},
}
PEER, PLAIN, DEFAULT, SPREAD = "PyTorch Geometric", "last", "default preset", "last, 100 times the nodes"
GRAPHED = ", CUDA graphs"
EVENTS_TO_A_NODE = 17  # in a generated graph, as in Wikipedia's
WARM_UP_STEPS = 3


def with_more_nodes(graph: Graph, factor: int) -> tuple[Graph, Split]:
    """The same events and split, with the nodes scattered among idle ones."""
    sides = None if graph.is_destination is None else graph.is_destination.repeat(factor)
    src, dst, split = graph.src * factor, graph.dst * factor, split_graph(graph)
    larger = replace(graph, src=src, dst=dst, keys=graph.keys.repeat(factor), is_destination=sides)
    return larger, replace(split, unseen=split.unseen.repeat(factor))


def warm_trainer(
    settings: dict, device: torch.device, graph: Graph, split: Split | None = None, cuda_graphs: bool = False
) -> Trainer:
    trainer = Trainer(graph, TrainConfig.of(settings), device, split, cuda_graphs=cuda_graphs)
    for batch in islice(trainer.batches(0), WARM_UP_STEPS):
        trainer.run_step(batch)
    return trainer


def with_random_features(data: Path | int) -> Graph:
    """A dataset's graph, or a generated one of that many events."""
    if isinstance(data, Path):
        graph = load_graph(data, features=False)
    else:
        graph = heavy_tailed_graph(data // EVENTS_TO_A_NODE, data, bipartite=True)
    features = np.random.default_rng(0).standard_normal((graph.num_events, 172), np.float32)
    return replace(graph, features=features)


def one_epoch(data: Path | int, device: torch.device, name: str) -> dict[str, float]:
    graph = with_random_features(data)
    if name == PEER:
        peer = PygTgn(graph, split_graph(graph).train, device)
        for start in range(0, 200 * WARM_UP_STEPS, 200):
            peer.step(slice(start, start + 200))
        return peer.train_epoch(1)
    if name == SPREAD:
        return warm_trainer(LIKE_THE_PEER, device, *with_more_nodes(graph, 100)).train_epoch(1)
    settings = {} if name.startswith(DEFAULT) else LIKE_THE_PEER | VARIANTS.get(name, {})
    return warm_trainer(settings, device, graph, cuda_graphs=name.endswith(GRAPHED)).train_epoch(1)


@click.command(help=__doc__)
@click.argument("dataset", type=Path, required=False)
@click.option("--events", default=160_000, help="Of the generated graph, if there is no DATASET.")
@click.option("--rounds", default=3)
@click.option("--brief", is_flag=True, help="Leave out the other aggregators and settings.")
@click.option("--device", "device_name", default="auto")
def main(dataset: Path | None, events: int, rounds: int, brief: bool, device_name: str) -> None:
    device, data = choose_device(device_name), dataset or events
    on_gpu = device.type == "cuda"
    contenders = [
        PEER,
        PLAIN,
        DEFAULT,
        *([PLAIN + GRAPHED, DEFAULT + GRAPHED] if on_gpu else []),
        *([] if brief else [*VARIANTS, SPREAD]),
    ]
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        run = partial(one_epoch, data, device)
        epochs = [{name: pool.submit(run, name).result() for name in contenders} for _ in range(rounds)]
    rates = {
        name: statistics.median(turn[name]["train_events"] / turn[name]["train_seconds"] for turn in epochs)
        for name in contenders
    }
    click.echo(f"{device}, {torch.get_num_threads()} threads, torch {torch.__version__}")
    click.echo(f"{'':30}{'events/s':>10}{'to peer':>10}")
    for name, rate in rates.items():
        click.echo(f"{name:30}{rate:10,.0f}{rate / rates[PEER]:10.2f}")


if __name__ == "__main__":
    main()
