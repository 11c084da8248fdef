"""Each format, read with the tools and the assumptions of the library that it is for."""

import csv
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pyarrow.parquet as pq
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

from pipeline.exports import FORMATS, NETWORKS
from tests.exports.shapes import GRAPHS, invented
from tests.graphs import habitual_graph
from tgn_core import split_graph


def read_csv(path, header):
    first, *rows = path.read_text().splitlines()
    assert first == header
    return list(zip(*csv.reader(rows), strict=True))


def ints(cells):
    return np.array([int(cell) for cell in cells])


def floats(cells):
    return np.array([float(cell or "nan") for cell in cells])


def read_tgn(folder):
    _, u, i, ts, label, idx = read_csv(folder / "ml_toy.csv", ",u,i,ts,label,idx")
    features, node_features = np.load(folder / "ml_toy.npy"), np.load(folder / "ml_toy_node.npy")
    nodes = {*ints(u), *ints(i)}
    assert nodes == set(range(1, len(nodes) + 1))
    assert_array_equal(node_features, np.zeros((len(nodes) + 1, 172), np.float32), strict=True)
    assert list(ints(idx)) == list(range(1, len(features)))
    assert not features[0].any()
    return ints(u), ints(i), floats(ts), floats(label), features[ints(idx)]


def read_tgl(folder):
    index, src, dst, time, _, int_roll = read_csv(folder / "edges.csv", ",src,dst,time,ext_roll,int_roll")
    assert set(int_roll) == {"0"}
    return (
        ints(src),
        ints(dst),
        floats(time),
        None,
        torch.load(folder / "edge_features.pt")[ints(index)].numpy(),
    )


def read_pyg(folder):
    data = torch.load(folder / "toy.pt", weights_only=True)
    assert [data[name].dtype for name in ("src", "dst", "t", "msg")] == [torch.int64] * 3 + [torch.float32]
    return [data[name].numpy() for name in ("src", "dst", "t", "y", "msg")]


def read_jodie(folder):
    header = "user_id,item_id,timestamp,state_label,comma_separated_list_of_features"
    user, item, time, label, *features = read_csv(folder / "toy.csv", header)
    return ints(user), ints(item), floats(time), ints(label), np.float32([floats(f) for f in features]).T


def read_npz(folder):
    arrays = dict(np.load(folder / "toy.npz", allow_pickle=False))
    return [arrays.get(name) for name in ("src", "dst", "t", "label", "features")]


READERS = {
    "tgn": read_tgn,
    "dyglib": read_tgn,
    "tgl": read_tgl,
    "pyg": read_pyg,
    "jodie": read_jodie,
    "npz": read_npz,
}


@pytest.mark.parametrize("format", sorted(FORMATS.keys() - NETWORKS))
@pytest.mark.parametrize("shape", GRAPHS)
def test_round_trip(export, monkeypatch, format, shape):
    monkeypatch.setattr("pipeline.support.export_files.BLOCK_VALUES", 1_000 if shape != "years" else 20_000)
    graph = GRAPHS[shape]
    folder, record = export(graph, format)
    src, dst, t, label, features = READERS[format](folder)

    keys = {
        (row["kind"], row["id"]): row["key"] for row in pq.read_table(folder / "id_map.parquet").to_pylist()
    }
    source, destination = ("user", "item") if graph.bipartite else ("node", "node")
    assert [keys[source, node] for node in src] == list(graph.keys[graph.src])
    assert [keys[destination, node] for node in dst] == list(graph.keys[graph.dst])
    assert t[0] == 0
    restored = record["time_origin"] + t / record["ticks_per_second"]
    assert_allclose(restored, graph.t, rtol=0, atol=1e-6 if format == "pyg" else 0)
    filled = graph.features.size or format == "npz"
    assert_array_equal(features, graph.features if filled else np.zeros((len(t), 1), np.float32), strict=True)
    if format == "tgl" or (format == "npz" and graph.label is None):
        assert label is None
    else:
        assert_array_equal(label, 0 if graph.label is None else graph.label)


@pytest.mark.parametrize(
    ("format", "first_user", "first_item"),
    [("tgn", 1, 13), ("dyglib", 1, 13), ("tgl", 0, 12), ("pyg", 0, 12), ("jodie", 0, 0), ("npz", 0, 12)],
)
def test_id_bases(export, format, first_user, first_item):
    src, dst, *_ = READERS[format](export(GRAPHS["bipartite"], format).folder)
    assert set(src) == set(range(first_user, first_user + 12))
    assert set(dst) == set(range(first_item, first_item + 8))


def test_jodie_text_holds_every_float32_exactly(export):
    bits = np.random.default_rng(0).integers(2**32, size=(300, 20), dtype=np.uint32)
    graph = replace(GRAPHS["bipartite"], features=np.nan_to_num(bits.view(np.float32)))
    assert_array_equal(read_jodie(export(graph, "jodie").folder)[-1], graph.features)


@pytest.mark.parametrize("format", ["tgn", "pyg", "jodie", "npz"])
def test_text_labels_become_numbers(export, format):
    folder, record = export(invented(label=np.array(["spam", None, "=ham", "spam"], object)), format)
    assert record["label_classes"] == ["=ham", "spam"]
    assert list(READERS[format](folder)[3][:4]) == [1, -1, 0, 1]


@pytest.mark.parametrize("format", ["tgn", "pyg", "jodie", "npz"])
def test_fractional_and_missing_labels_are_not_rounded(export, format):
    folder, record = export(invented(label=[3.5, np.nan, -1.0]), format)
    labels, classes = ([1, -1, 0], [-1, 3.5]) if format == "jodie" else ([3.5, np.nan, -1], None)
    assert_array_equal(READERS[format](folder)[3][:3], labels)
    assert record["label_classes"] == classes


@pytest.mark.parametrize(
    ("step", "ticks"), [(1, 1), (0.25, 10**3), (0.001, 10**3), (1e-6, 10**6), (np.pi, 10**6)]
)
def test_pyg_counts_in_a_unit_that_keeps_times_apart(export, step, ticks):
    graph = invented(step=step)
    folder, record = export(graph, "pyg")
    assert record["ticks_per_second"] == ticks
    assert_array_equal(np.diff(read_pyg(folder)[2]) > 0, np.diff(graph.t) > 0)


@pytest.mark.parametrize("format", ["tgn", "dyglib", "tgl"])
def test_a_span_beyond_float32_is_noted(export, format):
    graph = invented(width=1, times=10**6)
    assert export(graph, format).record["notes"] == []
    t = np.append(0, 2.0**26 + np.arange(graph.num_events - 1))  # float32 steps by 8 here
    (note,) = export(replace(graph, t=t), format).record["notes"]
    assert "up to 4 s and merges 261" in note


def published_periods(t):
    return sum(t > cut for cut in np.quantile(t, [0.70, 0.85]))


@pytest.mark.parametrize("shape", ["bipartite", "undirected_with_ties"])
def test_tgl_periods_and_neighbour_index(export, shape):
    graph = GRAPHS[shape]
    folder, _ = export(graph, "tgl")
    ext_roll = read_csv(folder / "edges.csv", ",src,dst,time,ext_roll,int_roll")[4]
    assert_array_equal(ints(ext_roll), published_periods(graph.t))

    expected = [[] for _ in graph.keys]
    for event, (src, dst, t) in enumerate(zip(graph.src, graph.dst, graph.t - graph.t[0], strict=True)):
        expected[src].append((dst, t, event))
        expected[dst].append((src, t, event))
    index = np.load(folder / "ext_full.npz")
    entries = list(zip(index["indices"], index["ts"], index["eid"], strict=True))
    assert [entries[a:b] for a, b in pairwise(index["indptr"])] == expected


def test_npz_masks_are_the_split_of_training(export):
    graph = GRAPHS["undirected_with_ties"]
    arrays, split = np.load(export(graph, "npz").folder / "toy.npz"), split_graph(graph, hidden_share=0.1)
    for period, name in enumerate(["train_mask", "val_mask", "test_mask"]):
        assert_array_equal(arrays[name], published_periods(graph.t) == period, strict=True)
    assert_array_equal(np.flatnonzero(arrays["inductive_train_mask"]), split.train)
    assert_array_equal(arrays["is_unseen"], split.unseen)


@pytest.mark.parametrize("format", sorted(FORMATS.keys() - NETWORKS))
def test_a_graph_too_small_to_split_is_still_exported(export, format):
    folder, record = export(invented(events=6, nodes=2, times=1, width=1), format)
    assert len(READERS[format](folder)[0]) == 6
    assert any("too few distinct times" in note for note in record["notes"]) == (format in ("tgl", "npz"))


def test_dyglib_projects_onto_the_principal_components_of_the_training_period(export, monkeypatch):
    monkeypatch.setattr("pipeline.support.export_files.BLOCK_VALUES", 20_000)
    graph = invented(events=600, width=200)
    folder, record = export(graph, "dyglib")
    projected, training = read_tgn(folder)[-1], published_periods(graph.t) == 0

    centred = graph.features - graph.features[training].mean(axis=0, dtype=np.float64)
    _, spreads, axes = np.linalg.svd(centred[training], full_matrices=False)
    assert_allclose(np.abs(projected), np.abs(centred @ axes[:172].T), atol=1e-4)
    assert f"{np.sum(spreads[:172] ** 2) / np.sum(spreads**2):.1%}" in record["notes"][0]
    saved = np.load(folder / "projection.npz")
    assert_allclose((graph.features - saved["mean"]) @ saved["components"], projected, atol=1e-4)

    graph.features[~training] *= 50
    assert_array_equal(read_tgn(export(graph, "dyglib").folder)[-1][training], projected[training])
    assert_array_equal(read_tgn(export(graph, "tgn", "wide").folder)[-1], graph.features)


def test_constant_features_project_to_zeros(export):
    graph = replace(invented(), features=np.ones((300, 173), np.float32))
    assert_array_equal(read_tgn(export(graph, "dyglib").folder)[-1], np.zeros((300, 172)))


@pytest.mark.parametrize("width", [0, 4])
def test_pyg_export_trains_in_pytorch_geometric(export, width, pyg):
    from torch_geometric.data import TemporalData
    from torch_geometric.loader import TemporalDataLoader
    from torch_geometric.nn.models.tgn import IdentityMessage, LastAggregator, TGNMemory

    graph = habitual_graph(events=1_000, nodes=12, width=width)
    data = TemporalData(**torch.load(export(graph, "pyg").folder / "toy.pt"))
    train, validation, test = data.train_val_test_split(val_ratio=0.15, test_ratio=0.15)
    assert [len(train), len(validation), len(test)] == list(np.bincount(published_periods(graph.t)))

    torch.manual_seed(0)
    message = IdentityMessage(data.msg.size(1), 16, 4)
    memory = TGNMemory(data.num_nodes, data.msg.size(1), 16, 4, message, LastAggregator())
    identity, decoder = torch.nn.Embedding(data.num_nodes, 16), torch.nn.Bilinear(16, 16, 1)
    optimizer = torch.optim.Adam(torch.nn.ModuleList([memory, identity, decoder]).parameters(), 0.01)
    initial, nodes, losses = memory.gru.weight_ih.detach().clone(), torch.arange(data.num_nodes), []
    for _ in range(3):
        memory.reset_state()
        for batch in TemporalDataLoader(train, batch_size=50, neg_sampling_ratio=1.0):
            state = memory(nodes)[0] + identity(nodes)
            true, false = (decoder(state[batch.src], state[end]) for end in (batch.dst, batch.neg_dst))
            loss = torch.nn.functional.softplus(torch.cat([-true, false])).mean()
            memory.update_state(batch.src, batch.dst, batch.t, batch.msg)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            memory.detach()
            losses.append(loss.item())
    assert np.mean(losses[-10:]) < 0.55  # guessing gives 0.69
    assert not torch.equal(memory.gru.weight_ih, initial)
