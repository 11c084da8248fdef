"""A history that took in events bit by bit answers as one that was indexed whole."""

from dataclasses import replace

import numpy as np
import pytest

from tests.graphs import random_graph
from tgn_core.data.appending import Appender
from tgn_core.data.history import index_history
from tgn_core.inputs.batches import Inputs
from tgn_core.inputs.builder import InputBuilder


def listed(history, nodes):
    found = {
        name: getattr(history, name) for name in ("src", "dst", "t", "row", "tie_end", "first_self_loop")
    }
    for node in range(nodes):
        for name in "by_node", "partners":
            lists = getattr(history, name)
            entries = slice(lists.starts[node], lists.ends[node])
            found[name, node] = [column[entries] for column in lists[2:]]
        found["keys", node] = history.pair_keys[history.by_node.starts[node] : history.by_node.ends[node]]
    return found


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("shape", [{}, {"times": 12}, {"times": 40, "directed": False}], ids=str)
def test_appending_equals_indexing(shape, seed):
    graph = random_graph(seed, nodes=30, **shape)
    limit = 4 + np.arange(300) // 10  # new nodes keep coming
    graph = replace(graph, src=graph.src % limit % 30, dst=graph.dst % limit % 30)
    appender = Appender(index_history(replace(graph, keys=graph.keys[:5]), np.arange(5)))
    cuts = np.unique(np.random.default_rng(seed).integers(1, 295, 60))
    for rows in np.split(np.arange(5, 300), cuts):
        nodes = min(30, limit[rows[-1]] + 1)
        history = appender.append(graph.src[rows], graph.dst[rows], graph.t[rows], rows, nodes)
        if rows[-1] % 5 == 4:
            expected = index_history(graph, np.arange(rows[-1] + 1))
            np.testing.assert_equal(listed(history, nodes), listed(expected, nodes))


def test_columns_after_appending_do_not_depend_on_what_fresh_memory_holds(monkeypatch):
    graph, inputs = random_graph(events=60, nodes=30), Inputs(pair_history=True, habits=True)
    builder = InputBuilder(graph.between(None, graph.t[10]), inputs, 10, {})
    with monkeypatch.context() as patch:
        patch.setattr(np, "empty", lambda shape, dtype: np.full(shape, -1).astype(dtype))
        builder.append(graph)
    asked = np.tile(np.arange(30), 60), graph.t.repeat(30)
    found, expected = (b.queries(*asked).columns.rows for b in (builder, InputBuilder(graph, inputs, 10, {})))
    np.testing.assert_allclose(found, expected, atol=1e-5)
