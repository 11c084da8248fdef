"""`tgn share`: the same graph, and nothing that names anyone."""

from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import pipeline
from tests.graphs import clustered_graph
from tgn_core import load_graph
from tgn_core.support.errors import TgnError

START = 1_700_000_000
SHAPES = {"directed": {}, "undirected": {"undirected": True}, "bipartite": {"bipartite": True}}


def build(folder, shape="directed"):
    """Each node's `mass` and each event's `mark` is its own, so they can be followed into the copy."""
    graph = clustered_graph()
    src, dst = np.sort([graph.src, graph.dst], axis=0)
    events = pd.DataFrame({"src": src, "dst": dst}).map("secret{}".format)
    events = events.assign(
        time=START + graph.t // 5, text="secret words", mark=events.index, label=events.src.str[:7]
    )
    keys = [f"secret{i}" for i in range(graph.num_nodes + 1)]
    nodes = pd.DataFrame(
        {"id": keys, "name": "Secret", "mass": range(1, len(keys) + 1), "town": "Secretville"}
    )
    tables = {"source_nodes": nodes, "destination_nodes": nodes} if shape == "bipartite" else {"nodes": nodes}
    events.to_csv(file := folder / "secret.csv", index=False)
    return pipeline.build("table", file, folder / "secret", feature_columns="mark", **tables, **SHAPES[shape])


def by_mark(graph):
    order, mass = np.argsort(graph.features[:, 0]), graph.node_features.sum(axis=1)
    ends = np.array([mass[graph.src[order]], mass[graph.dst[order]]])
    return ends if graph.directed else np.sort(ends, axis=0), graph.t[order] - graph.t[0], graph.label[order]


@pytest.mark.parametrize("shape", SHAPES)
def test_a_copy_is_the_same_graph_and_names_nobody(shape, tmp_path):
    original = load_graph(dataset := build(tmp_path, shape))
    shared = pipeline.share(dataset, tmp_path / "copy", seed=0)
    copy = load_graph(shared, idle_nodes=True)
    (*before, old_labels), (*after, new_labels) = by_mark(original), by_mark(copy)
    np.testing.assert_equal(before, after)
    assert len(set(zip(old_labels, new_labels, strict=True))) == len(set(old_labels)) == len(set(new_labels))
    assert (copy.bipartite, copy.directed, copy.num_nodes) == (
        original.bipartite,
        original.directed,
        original.num_nodes,
    )
    assert copy.t[0] == 0 and copy.clock == "relative" and copy.names is None
    assert copy.keys.tolist() == list(map(str, range(copy.num_nodes)))

    # No order of the original is left: of the nodes, of tied events, or of an undirected event's ends.
    mass = copy.node_features.sum(axis=1)
    assert abs(np.corrcoef(mass, original.node_features.sum(axis=1))[0, 1]) < 0.4
    assert (np.diff(copy.features[:, 0]) < 0).any()
    assert copy.directed or 0.3 < (mass[copy.src] < mass[copy.dst]).mean() < 0.7
    for path in filter(Path.is_file, shared.dataset.rglob("*")):
        content = (
            str(pq.read_table(path).to_pydict()) if path.suffix == ".parquet" else path.read_text("latin-1")
        )
        assert "secret" not in content.lower() and str(START) not in content, path

    alone = list(Counter(map(bytes, original.node_features)).values()).count(1)
    assert any(risk.startswith(f"{alone} nodes have node features") for risk in shared.risks)


def test_a_copy_is_new_each_time_and_replaces_only_a_copy(tgn, tmp_path):
    build(tmp_path)
    assert "does not make it anonymous" in tgn("share", "secret", "-o", "copy")
    first = load_graph("copy")
    assert "earlier copy" in tgn("share", "secret", "-o", "copy", fails=True)
    assert "other files" in tgn("build", "table", "secret.csv", "-o", "copy", fails=True)
    assert "cannot be rebuilt" in tgn("rebuild", "copy", "-o", "again", fails=True)
    for source, output in ("copy", "secret"), ("copy", "copy"):
        with pytest.raises(TgnError, match="must not replace"):
            pipeline.share(source, output, overwrite=True)
    assert (
        "features"
        not in tgn("share", "secret", "-o", "copy", "--overwrite", "--no-features").split("\n- ", 1)[1]
    )
    second = load_graph("copy")
    assert sorted(np.bincount(first.src)[np.unique(first.src)]) == sorted(
        np.bincount(second.src)[np.unique(second.src)]
    )
    assert Counter(first.src) != Counter(second.src)
    assert second.features.size == 0 and second.node_features is None
    assert not Path("copy/attributes.parquet").exists()


def test_a_copy_trains(tmp_path):
    shared = pipeline.share(build(tmp_path), tmp_path / "copy", seed=0)
    metrics = pipeline.train(shared, tmp_path / "run", epochs=1, memory_dim=4).metrics
    assert metrics["test"]["transductive"]["random"]["ap"] > 0.5
