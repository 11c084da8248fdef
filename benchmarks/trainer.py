"""Training speed beside PyTorch Geometric's TGN, with 172 random features.

    python -m benchmarks.trainer processed/wikipedia
    python -m benchmarks.trainer --events 160000       # on a generated graph

All but the two presets are the paper preset at the peer's widths. They take turns on the same events, and
each one's median is reported. Every turn has a fresh process, so that none inherits another's heap. Sampling
and the capture of CUDA graphs are timed; compiling and what is fitted before training are not.
"""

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
PEER, SPREAD, UNGRAPHED = "PyTorch Geometric", "last, 100 times the nodes", ", no CUDA graphs"
MAIN = {"default preset": {}, "last": LIKE_THE_PEER, "paper preset": {"preset": "paper"}}
VARIANTS = {
    "last, fixed time encoding": LIKE_THE_PEER | {"time_encoding": "fixed"},
    **{name: LIKE_THE_PEER | {"aggregator": name} for name in ("mean", "weighted", "mlp")},
    SPREAD: LIKE_THE_PEER,
}
EVENTS_TO_A_NODE = 17  # in a generated graph, as in Wikipedia's
WARM_UP_STEPS = 3


def with_more_nodes(graph: Graph, factor: int) -> tuple[Graph, Split]:
    """The same events and split, with the nodes scattered among idle ones."""
    sides = None if graph.is_destination is None else graph.is_destination.repeat(factor)
    src, dst, split = graph.src * factor, graph.dst * factor, split_graph(graph)
    larger = replace(graph, src=src, dst=dst, keys=graph.keys.repeat(factor), is_destination=sides)
    return larger, replace(split, unseen=split.unseen.repeat(factor))


def with_random_features(data: Path | int) -> Graph:
    """A dataset's graph, or a generated one of that many events."""
    if isinstance(data, Path):
        graph = load_graph(data, features=False)
    else:
        graph = heavy_tailed_graph(data // EVENTS_TO_A_NODE, data, bipartite=True)
    features = np.random.default_rng(0).standard_normal((graph.num_events, 172), np.float32)
    return replace(graph, features=features)


def train(data: Path | int, device: torch.device, epochs: int, name: str) -> list[dict[str, float]]:
    """Each epoch's figures."""
    graph, split = with_random_features(data), None
    if name == PEER:
        peer = PygTgn(graph, split_graph(graph).train, device)
        for start in range(0, 200 * WARM_UP_STEPS, 200):
            peer.step(slice(start, start + 200))
        return [peer.train_epoch(1)]  # it keeps nothing that would make a later one quicker
    if name == SPREAD:
        graph, split = with_more_nodes(graph, 100)
    config = TrainConfig.of((MAIN | VARIANTS)[name.removesuffix(UNGRAPHED)])
    is_graphed = device.type == "cuda" and UNGRAPHED not in name
    start = partial(Trainer, graph, config, device, split, cuda_graphs=is_graphed)
    warm = start()
    for batch in islice(warm.batches(1), WARM_UP_STEPS):
        warm.run_step(batch)
    del warm
    return list(map(start().train_epoch, range(1, 1 + epochs)))


def rate(epoch: dict[str, float]) -> float:
    return epoch["train_events"] / epoch["train_seconds"]


@click.command(help=__doc__)
@click.argument("dataset", type=Path, required=False)
@click.option("--events", default=160_000, help="Of the generated graph, if there is no DATASET.")
@click.option("--rounds", default=3)
@click.option("--epochs", default=1, help="In a round. Later ones capture no graphs, and may reuse batches.")
@click.option("--brief", is_flag=True, help="Leave out the other aggregators and settings.")
@click.option("--device", "device_name", default="auto")
def main(dataset: Path | None, events: int, rounds: int, epochs: int, brief: bool, device_name: str) -> None:
    device = choose_device(device_name)
    ungraphed = [name + UNGRAPHED for name in ("default preset", "last") if device.type == "cuda"]
    contenders = [PEER, *MAIN, *ungraphed, *([] if brief else VARIANTS)]
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        run = partial(train, dataset or events, device, epochs)
        turns = [{name: pool.submit(run, name).result() for name in contenders} for _ in range(rounds)]
    rates = {name: np.median([[*map(rate, turn[name])] for turn in turns], axis=0) for name in contenders}
    click.echo(f"{device}, {torch.get_num_threads()} threads, torch {torch.__version__}")
    click.echo("Events/s in each epoch, and the ratio to the peer")
    for name, found in rates.items():
        click.echo(f"{name:32}" + "".join(f"{each:10,.0f}{each / rates[PEER][0]:6.1f}" for each in found))


if __name__ == "__main__":
    main()
