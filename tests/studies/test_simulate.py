import json
from itertools import pairwise

import networkx as nx
import numpy as np
import pyarrow.parquet as pq
import pytest

import pipeline
from pipeline.structure.network import Network
from pipeline.studies.simulate import BUILT_IN, rewire
from tests.datasets import write_dataset
from tests.graphs import clustered_graph, make_graph
from tgn_core import TgnError


@pytest.fixture
def dataset(tmp_path):
    return write_dataset(tmp_path / "data", clustered_graph(), synthetic=True)


@pytest.mark.parametrize("kind", ["directed", "bipartite"])
@pytest.mark.parametrize("max_pairs", [300, 10**6])
@pytest.mark.parametrize("recommender", BUILT_IN)
def test_steps_keep_a_simple_network_of_one_size(kind, max_pairs, recommender):
    start, _ = Network.of(clustered_graph(kind=kind))
    networks, again = ([*rewire(start, recommender, 3, 10, max_pairs, seed=1)] for _ in range(2))
    assert networks[-1].links.tolist() == again[-1].links.tolist() != start.links.tolist()
    for before, after in pairwise(networks):
        u, v = after.ends(after.links)
        assert len(set(after.links)) == len(start.links) and len(set(after.links) - set(before.links)) <= 10
        assert (u < v).all() and (not start.sources or u.max() < start.sources <= v.min())


def test_a_step_adds_the_best_pairs_of_the_thinned_network():
    seen = []

    def recommender(network, u, v):
        seen.append(network.to_networkx())
        return network.adamic_adar(u, v)

    start, after = rewire(Network.of(clustered_graph())[0], recommender, 1, 20, 10**6, seed=0)
    (thinned,) = seen
    assert thinned.size() == len(start.links) - 20 and thinned.edges <= start.to_networkx().edges
    added = nx.difference(after.to_networkx(), thinned).edges
    scores, best = (sorted(s for *_, s in nx.adamic_adar_index(thinned, pairs)) for pairs in (added, None))
    assert scores == pytest.approx(best[-20:])


def test_equal_scores_favour_no_node():
    start, _ = Network.of(clustered_graph())
    *_, last = rewire(start, lambda network, u, v: np.zeros(len(u)), 30, 50, 10**6, seed=0)
    assert last.gini < start.gini


def test_the_command(tgn, dataset, tmp_path):
    result = json.loads(tgn("simulate", dataset, "-o", "out", "--steps", 10, "--seeds", 2, "--json"))
    control = result["recommenders"]["random"]
    assert len(result["modularity"]) == len(result["gini"]) == 11
    assert control["modularity"][-1] < control["modularity"][0] < result["modularity"][-1]
    rows = pq.read_table(tmp_path / "out/steps.parquet").to_pylist()
    last = [row["gini"] for row in rows if (row["recommender"], row["step"]) == ("random", 10)]
    assert last[0] != last[1] and np.mean(last) == pytest.approx(control["gini"][-1])
    page = (tmp_path / "out/report.html").read_text()
    assert "data (synthetic)" in page and page.count("<img") == 2


def test_a_recommender_from_python(dataset, tmp_path):
    def across(network, u, v):
        return network.community[u] != network.community[v]

    name = "_<b>across</b> $^$"
    study = pipeline.simulate(
        dataset, tmp_path / "out", custom={name: across}, recommender="random", steps=20
    )
    assert list(study.after) == [name, "random"] and study.metrics["modularity"][-1] < -0.1
    assert "&lt;b&gt;across" in (tmp_path / "out/report.html").read_text()


def test_a_tiny_graph(tgn, tmp_path):
    dataset = write_dataset(tmp_path / "tiny", make_graph([0, 1], [1, 2], range(2), 3))
    result = json.loads(tgn("simulate", dataset, "--steps", 2, "--seeds", 1, "--json"))
    assert result["gini"] == pytest.approx([1 / 6] * 3)  # two links among three nodes are always a path


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"edges": 10_000}, "less than the number of links"),
        ({"recommender": ["best"]}, "must be one of logistic"),
        ({"recommender": []}, "Name a recommender"),
        ({"custom": {"random": len}}, "a name of its own"),
        ({"custom": {"mine": lambda network, u, v: 1}}, "one number for each"),
        ({"custom": {"mine": lambda network, u, v: u * np.nan}}, "no NaN"),
    ],
)
def test_bad_settings_are_explained(dataset, tmp_path, options, message):
    with pytest.raises(TgnError, match=message):
        pipeline.simulate(dataset, tmp_path / "out", **options)
