"""The structural studies: speed beside pandas and networkx, what sampling loses, and what a hub costs.

python -m benchmarks.studies steps processed/highschool
python -m benchmarks.studies shortlist processed/wikipedia
python -m benchmarks.studies hub
"""

import statistics
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import click
import networkx as nx
import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from benchmarks.commands import measure
from benchmarks.graphs import heavy_tailed_graph
from pipeline.structure.network import Network
from pipeline.studies.pairs import choose_pairs
from pipeline.studies.predictor import LOGISTIC, PLAIN_SCORES, Predictor
from pipeline.studies.simulate import EDGES, SimulationConfig, rewire
from tests.datasets import write_dataset
from tgn_core import Graph, load_graph

DEFAULTS = SimulationConfig()


def our_steps(network: Network) -> tuple[float, float]:
    networks = rewire(network, LOGISTIC, DEFAULTS.steps, EDGES, DEFAULTS.max_pairs, seed=0)
    return [(each.modularity, each.gini) for each in networks][-1]


def pandas_steps(network: Network) -> tuple[float, float]:
    """As a notebook would do it. To be generous, features are computed once a step, where ours are twice."""
    graph, rng, community = network.to_networkx(), np.random.default_rng(0), network.community.tolist()
    groups = [np.flatnonzero(network.community == number).tolist() for number in set(community)]
    pairs = pd.DataFrame(np.column_stack(np.triu_indices(network.size, 1)), columns=["u", "v"])
    kinds = pd.get_dummies(pairs.apply(lambda row: str(sorted(community[node] for node in row)), axis=1))
    for _ in range(DEFAULTS.steps):
        features = pd.DataFrame(
            {"common": pairs.apply(lambda row: len(nx.common_neighbors(graph, row["u"], row["v"])), axis=1)}
        ).join(kinds)
        for name, values in ("degree", dict(graph.degree)), ("pagerank", nx.pagerank(graph)):
            for end in "uv":
                features[f"{name} {end}"] = pairs[end].apply(values.get)
        linked = pairs.apply(lambda row: graph.has_edge(row["u"], row["v"]), axis=1)
        scores = LogisticRegression(solver="liblinear").fit(features, linked).decision_function(features)
        removed = pairs[linked].sample(EDGES, random_state=rng)
        linked[removed.index] = False
        graph.remove_edges_from(removed.to_numpy().tolist())
        graph.add_edges_from(
            pairs.assign(score=scores)[~linked].nlargest(EDGES, "score")[["u", "v"]].to_numpy().tolist()
        )
        degree = np.array([count for _, count in graph.degree])
        gini = np.abs(degree[:, None] - degree).mean() / (2 * degree.mean())
        modularity = nx.community.modularity(graph, groups)
    return modularity, gini


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.argument("dataset", type=Path)
@click.option("--rounds", default=3)
def steps(dataset: Path, rounds: int) -> None:
    """Fifty steps of each version in turns, on a small graph without sides. Compiling is not timed."""
    network, _ = Network.of(load_graph(dataset, features=False))
    our_steps(network)
    seconds: dict = {our_steps: [], pandas_steps: []}
    for _ in range(rounds):
        for version, times in seconds.items():
            started = time.perf_counter()
            modularity, gini = version(network)
            times.append(time.perf_counter() - started)
            print(f"{version.__name__}: {times[-1]:.2f} s, modularity {modularity:.3f}, Gini {gini:.3f}")
    ours, theirs = map(statistics.median, seconds.values())
    print(f"Medians: {ours:.2f} s and {theirs:.2f} s, {theirs / ours:.1f} times faster")


@main.command()
@click.argument("dataset", type=Path)
def shortlist(dataset: Path) -> None:
    """How many of the pairs that a sampled step would add are among the best of all pairs."""
    network, _ = Network.of(load_graph(dataset, features=False))
    rng, predictor = np.random.default_rng(0), Predictor(network)
    predictor.fit(network, choose_pairs(network, DEFAULTS.max_pairs, rng))
    for name, scorer in {LOGISTIC: predictor.score, **PLAIN_SCORES}.items():
        best = []
        for limit in DEFAULTS.max_pairs, network.pairs:
            codes = choose_pairs(network, limit, rng, scorer=scorer).codes
            best.append(np.sort(scorer(network, *network.ends(codes[~network.is_link(codes)])))[-EDGES:])
        print(f"{name}: {(best[0] >= best[1][0] - 1e-9).sum()} of {EDGES}, among {network.pairs:,} pairs")


def plain_and_hub(edges: int) -> dict[str, Graph]:
    """A bipartite graph, and the same with every other edge turned to one item."""
    plain = heavy_tailed_graph(edges * 2 // 5, edges, bipartite=True)
    return {
        "plain": plain,
        "hub": replace(plain, dst=np.where(np.arange(edges) % 2, plain.dst, plain.dst.min())),
    }


@main.command()
@click.option("--edges", default=1_000_000)
def hub(edges: int) -> None:
    """Whole commands on a graph in which one item has half of the edges, and on one without it."""
    commands = {"baseline": [], "simulate": ["--steps", "5", "--seeds", "1"]}
    with tempfile.TemporaryDirectory() as folder:
        for name, graph in (plain_and_hub(edges) | {"small": plain_and_hub(1_000)["plain"]}).items():
            write_dataset(Path(folder, name), graph)
        for command, options in commands.items():
            measure(command, "small", *options, "--max-pairs", 100, folder=folder)  # compiles the kernels
            plain, with_hub = (measure(command, name, *options, folder=folder) for name in ("plain", "hub"))
            ratio = with_hub.seconds / plain.seconds
            print(f"{command}: {plain} plain; {with_hub} with the hub; {ratio:.2f} times as long")


if __name__ == "__main__":
    main()
