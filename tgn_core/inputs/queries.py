"""The distinct nodes and times among some pairs, and each one's latest events."""

import numpy as np
from numba import njit

from tgn_core.data.graph import Ids, Times
from tgn_core.data.history import History, Ints, bisect


@njit(cache=True, nogil=True)
def find_queries(slots: Ints, src: Ids, dst: Ids, t: Times) -> tuple[Ids, Ids, Ids, Ids, int]:
    """The distinct nodes; each query's place among them, and a pair that has its time; [2, pairs] queries;
    and how many queries, all at the start, are sources. Pairs that share a time should be adjacent.
    """
    most = 2 * len(t)
    nodes, latest_query = np.empty(most, np.int64), np.empty(most, np.int64)
    slot, pair, query = np.empty(most, np.int64), np.empty(most, np.int64), np.empty((2, len(t)), np.int64)
    distinct = count = sources = 0
    for side in range(2):
        sources = count
        for i in range(len(t)):
            node = dst[i] if side else src[i]
            is_new = slots[node] == 0
            if is_new:
                nodes[distinct] = node
                distinct += 1
                slots[node] = distinct
            place = slots[node] - 1
            if is_new or t[pair[latest_query[place]]] != t[i]:
                slot[count], pair[count], latest_query[place] = place, i, count
                count += 1
            query[side, i] = latest_query[place]
    for place in range(distinct):
        slots[nodes[place]] = 0
    return nodes[:distinct], slot[:count], pair[:count], query, sources


@njit(cache=True, nogil=True)
def latest_neighbours(
    history: History, node: Ids, t: Times, before: Ids, size: int, limit: int
) -> tuple[Ids, Ids, Ids, Times]:
    """The fields of `Neighbours`, padded to `size` queries."""
    starts, ends, event, partner, _, times, _ = history.by_node
    rows, count, shape = history.row, np.zeros(size, np.int64), (size, limit)
    other, row, age = np.zeros(shape, np.int64), np.zeros(shape, np.int64), np.zeros(shape)
    for i in range(len(node) if limit else 0):
        end = bisect(event, starts[node[i]], ends[node[i]], before[i])
        count[i] = min(limit, end - starts[node[i]])
        for k in range(count[i]):
            entry = end - 1 - k
            other[i, k], row[i, k], age[i, k] = partner[entry], rows[event[entry]], t[i] - times[entry]
    return count, other, row, age
