import json
from dataclasses import replace
from itertools import combinations

import networkx as nx
import numpy as np
import pyarrow.parquet as pq
import pytest
from sklearn.linear_model import LogisticRegression

import pipeline
from tests.datasets import write_dataset
from tests.graphs import clustered_graph, make_graph
from tgn_core import TgnError
from tgn_core.protocol.metrics import average_precision, roc_auc


@pytest.fixture
def run(tmp_path, monkeypatch):
    """The metrics of a graph, without the time that drawing takes."""
    monkeypatch.setattr("pipeline.studies.baseline.report_baseline", lambda *_: None)
    return lambda graph, **settings: pipeline.baseline(
        write_dataset(tmp_path / "data", graph), tmp_path / "out", overwrite=True, **settings
    )


def test_it_matches_a_plain_version(run):
    events = clustered_graph(kind="directed")
    _, metrics, network = run(events, train_until=449)
    edges = [(u, v) for u, v in zip(events.keys[events.src], events.keys[events.dst], strict=True)]
    train, test = (nx.Graph((u, v) for u, v in part if u != v) for part in (edges[:450], edges[450:]))
    rank, community = nx.pagerank(train), dict(zip(network.keys, network.community, strict=True))
    pairs = list(combinations(train, 2))
    kinds = sorted({tuple(sorted((community[u], community[v]))) for u, v in pairs})
    rows = [
        [len(nx.common_neighbors(train, u, v)), train.degree[u] + train.degree[v], rank[u] + rank[v]]
        + [{community[u], community[v]} == set(kind) for kind in kinds]
        for u, v in pairs
    ]
    linked, later = (np.array([graph.has_edge(*pair) for pair in pairs]) for graph in (train, test))
    model = LogisticRegression(tol=1e-9, max_iter=5_000).fit(rows, linked)
    scores = model.decision_function(rows)
    assert metrics["coefficients"]["common neighbours"] == pytest.approx(model.coef_[0, 0], abs=0.005)
    for prefix, part in ("", linked | True), ("new_", ~linked):
        sides = scores[part & later], scores[part & ~later]
        assert metrics[prefix + "auc"] == pytest.approx(roc_auc(*sides), abs=0.002)
        assert metrics[prefix + "ap"] == pytest.approx(average_precision(*sides), abs=0.002)
    assert (metrics["test"]["links"], metrics["test"]["new_links"]) == (later.sum(), (later & ~linked).sum())


@pytest.mark.parametrize("max_pairs", [500, 10**6])
def test_later_edges_never_reach_the_model(run, max_pairs):
    graph = clustered_graph()
    other = replace(graph, dst=np.append(graph.dst[:450], graph.dst[450:][::-1]))
    first, second = (run(each, train_until=449, max_pairs=max_pairs).metrics for each in (graph, other))
    assert first["coefficients"] == second["coefficients"] and first["auc"] > second["auc"]


@pytest.mark.parametrize("kind", ["undirected", "bipartite"])
def test_a_sample_estimates_the_figures_of_all_pairs(run, kind):
    graph = clustered_graph(kind=kind, nodes=600, events=4_000, groups=20)
    whole, sampled = run(graph).metrics, run(graph, max_pairs=16_000).metrics
    assert sampled["test"]["pairs_scored"] < whole["test"]["pairs_scored"] / 3
    assert "within one smaller community" in whole["coefficients"] and whole["new_auc"] > 0.7
    for name, figures in whole["scores"].items():
        assert sampled["scores"][name] == pytest.approx(figures, abs=0.01)


def test_the_command(tgn, tmp_path):
    dataset = write_dataset(tmp_path / "data", clustered_graph(kind="bipartite"), synthetic=True)
    result = json.loads(tgn("baseline", dataset, "--train-until", "1970-01-01 00:07:29", "--json"))
    folder = tmp_path / result["folder"]
    assert result["train"]["events"] == 450 and "paths of length three" in result["coefficients"]
    assert pq.read_table(folder / "nodes.parquet").num_rows == result["train"]["nodes"]
    page = (folder / "report.html").read_text()
    assert f"{result['auc']:.4f}" in page and "data (synthetic)" in page and page.count("<img") == 2
    assert "--overwrite" in tgn("baseline", dataset, "-o", folder, fails=True)
    assert "is not a baseline folder" in tgn("baseline", dataset, "-o", dataset, "--overwrite", fails=True)


def test_a_tiny_graph_with_no_new_pair_has_no_new_scores(tgn, tmp_path):
    dataset = write_dataset(tmp_path / "data", make_graph([0, 1, 0], [1, 2, 1], range(3), 3))
    result = json.loads(tgn("baseline", dataset, "--json"))
    assert (result["new_auc"], result["scores"]["preferential-attachment"]["auc"]) == (None, 0.75)


@pytest.mark.parametrize(
    ("src", "dst", "until", "message"),
    [
        ([0, 1, 0], [1, 2, 2], 2, "nothing to test on"),
        ([0, 1, 0], [1, 2, 2], -1, "nothing to train on"),
        ([0, 1, 0], [1, 2, 2], "soon", "soon is not a time"),
        ([0, 1, 3], [1, 2, 2], 1, "No later edge"),
        ([0, 1, 0], [0, 1, 1], 1, "no edge between two different nodes"),
        ([0, 1, 0], [1, 0, 1], 1, "Every pair is linked"),
    ],
)
def test_a_split_that_cannot_work_is_explained(run, tmp_path, src, dst, until, message):
    with pytest.raises(TgnError, match=message):
        run(make_graph(src, dst, range(3), 4), train_until=until)
    assert not (tmp_path / "out").exists()
