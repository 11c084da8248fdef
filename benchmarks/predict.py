"""What a loaded run takes to serve: one node's top 10, everybody's, and taking in one event.

python -m benchmarks.predict RUN
python -m benchmarks.predict --nodes 100000    # on a generated graph, with ten events a node

The exhaustive search is timed on a sample of nodes and scaled up. The same sample gives the share of its
top 10 that the shortlists find.
"""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import click
import numpy as np

import pipeline
from benchmarks.graphs import heavy_tailed_graph
from tests.datasets import write_dataset
from tgn_core import Run, load_run


def timed(work: Callable, *arguments: object, **options: object) -> tuple[float, object]:
    started = time.perf_counter()
    result = work(*arguments, **options)
    return time.perf_counter() - started, result


def for_everybody(run: Run, sample: int, new_only: bool) -> str:
    seconds, found = timed(run.predict, new_only=new_only)
    nodes = found["node"].unique().to_pylist()
    asked = np.random.default_rng(0).choice(nodes, min(sample, len(nodes)), replace=False)
    exhaustive, exact = timed(run.predict, asked, new_only=new_only, exact=True)
    found, exact = (
        set(zip(*t.select(["node", "partner"]).to_pydict().values(), strict=True)) for t in (found, exact)
    )
    exhaustive *= len(nodes) / len(asked)
    return (
        f"{len(nodes):,} nodes in {seconds:.1f} s; exhaustive {exhaustive:,.0f} s, "
        f"{exhaustive / seconds:.0f} times that; {len(found & exact) / len(exact):.1%} of the exact top 10"
    )


def observing(run: Run, events: int) -> str:
    """Every other event shares its time with the last, and every tenth brings a new node."""
    graph, rng, seconds = run.graph, np.random.default_rng(0), []
    for step, event in enumerate(rng.integers(graph.num_events, size=events)):
        src = f"new {step}" if step % 10 == 0 else graph.keys[graph.src[event]]
        at, dst = run.graph.t[-1] + step % 2, graph.keys[graph.dst[event]]
        seconds.append(
            (timed(run.observe, src, dst, at, graph.features[[event]])[0], timed(run.score, src, dst)[0])
        )
    (mean, then), first = 1_000 * np.mean(seconds, axis=0), 1_000 * seconds[0][0]
    return f"mean of {events:,} {mean:.2f} ms, the first {first:.0f} ms; a score after it {then:.2f} ms"


@click.command(help=__doc__)
@click.argument("folder", type=Path, required=False)
@click.option("--nodes", default=100_000, help="Of the generated graph, if there is no RUN.")
@click.option("--sample", default=200, help="Nodes for the exhaustive search.")
@click.option("--new-only", is_flag=True)
def main(folder: Path | None, nodes: int, sample: int, new_only: bool) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        if folder is None:
            dataset = write_dataset(
                Path(scratch, "data"), heavy_tailed_graph(nodes, 10 * nodes, bipartite=False)
            )
            folder = pipeline.train(dataset, Path(scratch, "run"), epochs=1).folder
        run = load_run(folder)
    sources = np.random.default_rng(0).choice(run.graph.src, 30)
    one = np.median([timed(run.predict, key)[0] for key in run.graph.keys[sources]])
    click.echo(f"One node: {1_000 * one:.1f} ms")
    click.echo(f"Everybody: {for_everybody(run, sample, new_only)}")
    click.echo(f"Observe: {observing(run, 2_000)}")


if __name__ == "__main__":
    main()
