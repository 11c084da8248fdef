"""The distinct nodes and times among some pairs, and each one's latest events."""

from typing import NamedTuple

import numpy as np
from numba import njit

from tgn_core.data.graph import Ids, Times
from tgn_core.data.history import History, Ints, bisect


class Found(NamedTuple):
    """The queries of a block's steps, end to end. Places count from the start of their step."""

    nodes: Ids  # each step's distinct nodes
    node_bounds: Ids  # [steps + 1]
    slot: Ids  # [queries], the place in `nodes`
    node: Ids  # [queries]
    pair: Ids  # [queries], a pair of the block that has the query's time
    bounds: Ids  # [steps + 1], of the queries
    sources: Ids  # [steps], how many queries, all at the start, are sources
    ends: Ids  # [2, pairs], the places of each pair's two queries


@njit(cache=True, nogil=True)
def find_queries(slots: Ints, src: Ids, dst: Ids, t: Times, pair_bounds: Ids) -> Found:
    """Pairs that share a time should be adjacent."""
    nodes, latest_query, slot, node, pair = [np.empty(2 * len(t), np.int64) for _ in range(5)]
    node_bounds, bounds = np.zeros_like(pair_bounds), np.zeros_like(pair_bounds)
    sources, ends = np.empty(len(bounds) - 1, np.int64), np.empty((2, len(t)), np.int64)
    distinct = count = 0
    for step in range(len(sources)):
        for side in range(2):
            sources[step] = count - bounds[step]
            for i in range(pair_bounds[step], pair_bounds[step + 1]):
                end = dst[i] if side else src[i]
                is_new = slots[end] == 0
                if is_new:
                    nodes[distinct] = end
                    distinct += 1
                    slots[end] = distinct
                place = slots[end] - 1
                if is_new or t[pair[latest_query[place]]] != t[i]:
                    slot[count], node[count], pair[count] = place - node_bounds[step], end, i
                    latest_query[place] = count
                    count += 1
                ends[side, i] = latest_query[place] - bounds[step]
        for place in range(node_bounds[step], distinct):
            slots[nodes[place]] = 0
        node_bounds[step + 1], bounds[step + 1] = distinct, count
    return Found(
        nodes[:distinct], node_bounds, slot[:count], node[:count], pair[:count], bounds, sources, ends
    )


@njit(cache=True, nogil=True)
def latest_neighbours(
    history: History, node: Ids, t: Times, before: Ids, limit: int
) -> tuple[Ids, Ids, Ids, Times]:
    """The fields of `Neighbours`."""
    starts, ends, event, partner, _, times, _ = history.by_node
    rows, count, shape = history.row, np.zeros(len(node), np.int64), (len(node), limit)
    other, row, age = np.zeros(shape, np.int64), np.zeros(shape, np.int64), np.zeros(shape)
    for i in range(len(node) if limit else 0):
        end = bisect(event, starts[node[i]], ends[node[i]], before[i])
        count[i] = min(limit, end - starts[node[i]])
        for k in range(count[i]):
            entry = end - 1 - k
            other[i, k], row[i, k], age[i, k] = partner[entry], rows[event[entry]], t[i] - times[entry]
    return count, other, row, age
