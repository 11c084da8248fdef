"""`tgn build` on an export gives the graph that was exported."""

from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal

import pipeline
from tests.exports.shapes import GRAPHS
from tgn_core import load_graph


def events(graph, keys, origin=0.0):
    """Sorted, since the order within one timestamp is the builder's."""
    labels = np.zeros(graph.num_events) if graph.label is None else graph.label
    features = graph.features if graph.features.size else np.zeros((graph.num_events, 1))
    columns = graph.t + origin, keys[graph.src], keys[graph.dst], labels, features.tolist()
    return sorted(zip(*columns, strict=True))


def assert_same_events(rebuilt, graph, exported):
    id_map = pq.read_table(exported.folder / "id_map.parquet").to_pylist()
    original = {(row["kind"] == "item", str(row["id"])): row["key"] for row in id_map}
    sides = rebuilt.is_destination if graph.bipartite else [False] * rebuilt.num_nodes
    keys = np.array([original[node] for node in zip(sides, rebuilt.keys, strict=True)], object)
    assert events(rebuilt, keys, exported.record["time_origin"]) == events(graph, graph.keys)


@pytest.mark.parametrize("shape", GRAPHS)
def test_table_reads_a_tgn_export(tgn, export, monkeypatch, shape):
    monkeypatch.setattr("pipeline.support.export_files.BLOCK_VALUES", 20_000)
    graph = GRAPHS[shape]
    exported = export(graph, "tgn")
    tgn("build", "table", "out/ml_toy.csv", "-o", "again")
    rebuilt = load_graph("again")
    assert (rebuilt.bipartite, rebuilt.directed) == (graph.bipartite, graph.directed)
    assert_same_events(rebuilt, graph, exported)


@pytest.mark.parametrize("shape", GRAPHS)
def test_jodie_reads_a_jodie_export(tgn, export, shape):
    exported = export(GRAPHS[shape], "jodie")
    tgn("build", "jodie", "out/toy.csv", "-o", "again")
    rebuilt = load_graph("again")
    assert (rebuilt.bipartite, rebuilt.directed) == (GRAPHS[shape].bipartite, GRAPHS[shape].directed)
    assert_same_events(rebuilt, GRAPHS[shape], exported)


def rebuild(source, path):
    return load_graph(pipeline.featurize(pipeline.filter_events(pipeline.ingest(source, path, "again"))))


@pytest.mark.parametrize("source", ["table", "jodie"])
@pytest.mark.parametrize("format", ["dyglib", "jodie"])
def test_either_source_takes_an_exports_folder(tgn, export, source, format):
    graph = GRAPHS["bipartite"]
    exported = export(graph, format)
    rebuilt = rebuild(source, "out")
    assert rebuilt.bipartite
    assert_array_equal(rebuilt.features, graph.features)
    assert rebuilt.num_nodes == graph.num_nodes
    assert_array_equal(rebuilt.t + exported.record["time_origin"], graph.t)


@pytest.mark.parametrize("source", ["table", "jodie"])
def test_a_replaced_matrix_is_read_again(tgn, tmp_path, source):
    (tmp_path / "ml_x.csv").write_text(",u,i,ts,label,idx\n0,1,2,0,0,1\n")
    for width in (1, 2):
        np.save(tmp_path / "ml_x.npy", np.full((2, width), 7))
        graph = rebuild(source, "ml_x.csv")
        assert (graph.keys.tolist(), graph.features.tolist()) == (["1", "2"], [[7] * width])


def test_jodie_does_not_split_the_nodes_of_tgns_layout(tgn, tmp_path):
    (tmp_path / "ml_x.csv").write_text(",u,i,ts,label,idx\n0,1,2,0,0,1\n1,2,1,5,0,2\n")
    assert "`table` source" in tgn("build", "jodie", "ml_x.csv", fails=True)


def test_an_export_whose_features_cannot_come_back_is_refused(tgn, export):
    export(GRAPHS["bipartite"], "tgl")
    assert "Use --format tgn" in tgn("build", "table", "out", fails=True)


def test_a_users_own_export_json_is_just_data(tgn, tmp_path):
    (tmp_path / "export.json").write_text('{"u":1,"v":2,"t":1}\n{"u":1,"v":2,"t":2}\n')
    assert rebuild("table", "export.json").t.tolist() == [1, 2]


def test_features_follow_idx_in_a_resaved_file_without_a_record(tgn, tmp_path):
    (tmp_path / "ml_x.csv").write_text("Title\n\nU;I;TS;Label;IDX\n3;1;9,5;0;3\n\n1;2;0;0;1\n")
    np.save(tmp_path / "ml_x.npy", np.arange(8).reshape(4, 2))
    tgn("build", "table", "ml_x.csv", "-o", "again")
    assert_array_equal(load_graph("again").features, [[2, 3], [6, 7]])


@pytest.mark.parametrize("damage", ["no padding row", "flat", "pickled", "cut short"])
def test_a_matrix_that_does_not_fit_is_refused(tgn, export, damage):
    path = export(GRAPHS["bipartite"], "tgn").folder / "ml_toy.npy"
    matrix = np.load(path)
    if damage == "cut short":
        path.write_bytes(path.read_bytes()[:-40])
    else:
        np.save(
            path,
            {"no padding row": matrix[1:], "flat": matrix[:, 0], "pickled": matrix.astype(object)}[damage],
        )
    assert "a row for each `idx`" in tgn("build", "table", "out/ml_toy.csv", "-o", "again", fails=True)


def test_wikipedia_survives_both_exports(tgn, real_data):
    tgn("build", "jodie", real_data / "jodie/wikipedia.csv.gz", "-o", "wiki")
    graph = load_graph("wiki")
    for format, source, file in [("tgn", "table", "ml_wiki.csv"), ("jodie", "jodie", "wiki.csv")]:
        exported = pipeline.export("wiki", format, format=format)
        tgn("build", source, exported.folder / file, "-o", f"{format}-again")
        assert_same_events(load_graph(f"{format}-again"), graph, exported)


def test_a_given_shape_wins_over_the_exports(tgn, export):
    export(GRAPHS["bipartite"], "tgn")
    tgn("build", "table", "out", "--no-bipartite", "-o", "again")
    assert not load_graph("again").bipartite


def test_an_exports_first_event_is_no_placeholder(tgn, export):
    graph = GRAPHS["bipartite"]
    graph = replace(graph, t=np.r_[graph.t[0] - 10**9, graph.t[1:]])
    export(graph, "jodie")
    assert rebuild("jodie", "out").num_events == graph.num_events
