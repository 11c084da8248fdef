"""Names and node features in the exports, and the graph as a network or a DataFrame."""

from dataclasses import replace
from io import BytesIO

import networkx as nx
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
import torch
from numpy.testing import assert_array_equal

import pipeline
from pipeline.exports import network_xml
from tests.exports.shapes import GRAPHS, UNIX_TIME
from tgn_core import load_graph
from tgn_core.support.errors import TgnError

EVENTS = pd.DataFrame(
    {"user": [1, 2, 1, 1], "item": [1, 1, 2, 1], "time": pd.date_range("2024-01-01", periods=4)}
)
NAMES, FEATURES = [None, None, "<Café> & \x01", "Bar"], [[20, 0], [40, 0], [0, 1], [0, 0.5]]


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    users = pd.DataFrame({"id": [1, 2], "age": [20, 40]})
    items = pd.DataFrame({"id": [1, 2], "name": NAMES[2:], "price": [1, 0.5]})
    folder = tmp_path_factory.mktemp("nodes") / "toy"
    return pipeline.build("table", EVENTS, folder, source_nodes=users, destination_nodes=items)


@pytest.mark.parametrize(
    ("format", "read"),
    [
        ("npz", lambda folder: np.load(folder / "toy.npz")["node_features"]),
        ("pyg", lambda folder: torch.load(folder / "toy.pt")["x"]),
        ("tgl", lambda folder: torch.load(folder / "node_features.pt")),
        ("tgn", lambda folder: np.load(folder / "ml_toy_node.npy")[1:, :2] * [40, 1]),
        ("jodie", lambda folder: pq.read_table(folder / "id_map.parquet")["features"].to_pylist()),
    ],
)
def test_exports_carry_names_and_node_features(format, read, dataset, tmp_path):
    folder, record = pipeline.export(dataset, tmp_path / "out", format=format)
    assert_array_equal(read(folder), FEATURES)
    assert record["node_feature_names"] == ["source:age", "destination:price"]
    assert pq.read_table(folder / "id_map.parquet")["name"].to_pylist() == NAMES


def test_wide_node_features_are_projected_for_dyglib(tmp_path):
    wide = np.random.default_rng(0).uniform(-1, 1, (2, 200))
    nodes = pd.DataFrame(wide).add_prefix("x").assign(id=[1, 2])
    dataset = pipeline.build("table", EVENTS, tmp_path / "toy", source_nodes=nodes)
    matrix = np.load(pipeline.export(dataset, tmp_path / "out", format="dyglib").folder / "ml_toy_node.npy")
    assert matrix.shape == (5, 172)
    assert np.linalg.norm(matrix[1] - matrix[2]) == pytest.approx(np.linalg.norm(wide[0] - wide[1]), rel=1e-4)


@pytest.mark.parametrize("format", ["graphml", "gexf"])
def test_a_window_as_a_network(format, dataset, tmp_path):
    folder, record = pipeline.export(dataset, tmp_path / "out", format=format, until="2024-01-03")
    network = getattr(nx, f"read_{format}")(folder / f"toy.{format}", node_type=int)
    assert (record["events"], record["nodes"], record["time_origin"]) == (2, 3, 0)
    assert network.nodes[1] == {"original_id": "2", "label": "2", "bipartite": 0, "source:age": 40}
    assert network.nodes[2] == {
        "original_id": "1",
        "label": "<Café> & \ufffd",
        "bipartite": 1,
        "destination:price": 1,
    }
    assert list(network.edges(data="first")) == [(0, 2, 1704067200), (1, 2, 1704153600)]
    with pytest.raises(TgnError, match="They run from 2024-01-01"):
        pipeline.export(dataset, tmp_path / "out", format=format, since="2025")
    with pytest.raises(TgnError, match="give them to `tgn build`"):
        pipeline.export(dataset, tmp_path / "other", format="npz", since="2024")


@pytest.mark.parametrize("format", ["graphml", "gexf"])
@pytest.mark.parametrize("shape", GRAPHS)
def test_the_xml_reads_back_as_that_of_networkx_does(format, shape):
    network = GRAPHS[shape].to_networkx()
    for number, node in network.nodes(data=True):
        node |= {"label": f"{node.pop('key')} <é> & \"'\n\t]]>", 'a "<b>" & c': number / 3}
    ours = "\n".join(getattr(network_xml, f"{format}_lines")(network)).encode()
    for *_, edge in network.edges(data=True) if format == "gexf" else ():
        edge["start"], edge["end"] = edge["first"], edge["last"]
    getattr(nx, f"write_{format}")(network, theirs := BytesIO())
    found, expected = (getattr(nx, f"read_{format}")(BytesIO(xml)) for xml in (ours, theirs.getvalue()))
    assert type(found) is type(expected) and len(found.edges) == len(network.edges)
    assert dict(found.nodes) == dict(expected.nodes) and dict(found.edges) == dict(expected.edges)


@pytest.mark.parametrize("shape", GRAPHS)
def test_networks_agree_with_a_plain_count(shape):
    graph = GRAPHS[shape]
    since, until, times = *graph.t[[5, -5]], {}
    for a, b, t in zip(graph.src.tolist(), graph.dst.tolist(), graph.t.tolist(), strict=True):
        if since <= t < until:
            times.setdefault((a, b) if graph.directed else (min(a, b), max(a, b)), []).append(t)
    simple, multiple = graph.to_networkx(since, until), graph.to_networkx(since, until, multigraph=True)
    assert simple.is_directed() == multiple.is_directed() == graph.directed
    assert (len(simple.edges), len(multiple.edges)) == (len(times), sum(map(len, times.values())))
    for (a, b), each in times.items():
        assert simple[a][b] == {"weight": len(each), "first": each[0], "last": each[-1]}
        assert [edge["t"] for edge in multiple[a][b].values()] == each
    assert not graph.to_networkx(until=UNIX_TIME - 1)


def test_a_dataframe_has_keys_dates_and_names(dataset):
    frame = replace(load_graph(dataset), label=np.array(["a", None, "b", "a"], object)).to_pandas()
    assert frame.columns.tolist() == ["src", "dst", "t", "time", "src_name", "dst_name", "label"]
    assert frame.src.tolist() == list("1211") and frame.label.isna().tolist() == [False, True, False, False]
    assert frame.time.dt.tz_localize(None).tolist() == EVENTS.time.tolist()
    assert frame.dst_name.tolist() == [NAMES[2], NAMES[2], "Bar", NAMES[2]]
