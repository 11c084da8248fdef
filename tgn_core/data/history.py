"""An index that answers "what had happened to this node, or this pair, before time t?"."""

from typing import NamedTuple

import numpy as np
from numba import njit

from tgn_core.data.graph import Graph, Ids, Mask, Times


class Lists(NamedTuple):
    """A list of events for each node, oldest first: its *entries* are `starts[node]:starts[node + 1]`."""

    starts: Ids  # [nodes + 1]
    event: Ids  # [entries]
    partner: Ids  # [entries]
    tie_end: Ids  # [entries], of the event; here too, since looking it up would miss the cache


class History(NamedTuple):
    """A stream of events, listed again by node. Tuples of arrays, so that numba can take it whole.

    "Strictly before t" is always the test `event < events_before(t)`.
    """

    src: Ids  # [events]
    dst: Ids
    t: Times
    row: Ids  # the event's row in the graph's features
    tie_end: Ids  # how many events are no later than this one

    by_node: Lists  # each event, in the lists of both its nodes
    incoming: Mask  # [entries of by_node]; never set in an undirected graph
    pair_key: Ids  # the same entries, sorted within each node by `_pair_key`
    acquaintances: Lists  # only a node's first event with each partner

    def events_before(self, t: Times | float) -> Ids:
        return np.asarray(np.searchsorted(self.t, t))


def index_history(graph: Graph, rows: Ids | None = None) -> History:
    """Index the graph's events, or only those at `rows`."""
    if rows is None:
        rows = np.arange(graph.num_events)
    src, dst, t = graph.src[rows], graph.dst[rows], graph.t[rows]
    starts = np.append(0, np.bincount(np.concatenate([src, dst]), minlength=graph.num_nodes).cumsum())
    event, partner, incoming = _list_by_node(src, dst, starts, graph.directed)
    tie_end = np.searchsorted(t, t, "right")
    by_node = Lists(starts, event, partner, tie_end[event])
    pair_key = _sort_by_pair(by_node, incoming, graph.directed)
    new = np.flatnonzero(_brings_new_partner(by_node))
    acquaintances = Lists(np.searchsorted(new, starts), event[new], partner[new], by_node.tie_end[new])
    return History(src, dst, t, rows, tie_end, by_node, incoming, pair_key, acquaintances)


@njit(cache=True)
def _list_by_node(src: Ids, dst: Ids, starts: Ids, directed: bool) -> tuple[Ids, Ids, Mask]:
    event, partner = np.empty(starts[-1], np.int64), np.empty(starts[-1], np.int64)
    incoming, free = np.empty(starts[-1], np.bool_), starts.copy()
    for e in range(len(src)):
        for node, other, received in ((src[e], dst[e], False), (dst[e], src[e], directed)):
            event[free[node]], partner[free[node]], incoming[free[node]] = e, other, received
            free[node] += 1
    return event, partner, incoming


@njit(cache=True, inline="always")
def _pair_key(partner: int, incoming: bool, event: int, num_events: int) -> int:
    return (2 * partner + incoming) * num_events + event


@njit(cache=True)
def _sort_by_pair(lists: Lists, incoming: Mask, directed: bool) -> Ids:
    """Reading the lists in node order hands each partner its keys already sorted."""
    pair_key, free = np.empty_like(lists.event), lists.starts.copy()
    for node in range(len(free) - 1):
        for received in (False, True):
            for entry in range(lists.starts[node], lists.starts[node + 1]):
                if (directed and not incoming[entry]) == received:
                    other = lists.partner[entry]
                    pair_key[free[other]] = _pair_key(node, received, lists.event[entry], len(incoming) // 2)
                    free[other] += 1
    return pair_key


@njit(cache=True)
def _brings_new_partner(lists: Lists) -> Mask:
    new, last_met_by = np.empty(len(lists.event), np.bool_), np.full(len(lists.starts), -1)
    for node in range(len(lists.starts) - 1):
        for entry in range(lists.starts[node], lists.starts[node + 1]):
            new[entry] = last_met_by[lists.partner[entry]] != node
            last_met_by[lists.partner[entry]] = node
    return new


@njit(cache=True, inline="always")
def _first_at_least(values: Ids, low: int, high: int, bound: int) -> int:
    while low < high:
        middle = (low + high) >> 1
        if values[middle] < bound:
            low = middle + 1
        else:
            high = middle
    return low


@njit(cache=True, inline="always")
def entries(lists: Lists, node: int, before: int) -> tuple[int, int]:
    """The range of the node's entries that lie among the first `before` events."""
    first = lists.starts[node]
    return first, _first_at_least(lists.event, first, lists.starts[node + 1], before)


@njit(cache=True, inline="always")
def pair_entries(history: History, src: int, dst: int, since: int, before: int) -> tuple[int, int]:
    """The range in `pair_key` of the events from src to dst that are numbered `since` to `before - 1`."""
    key, starts = _pair_key(dst, False, 0, len(history.t)), history.by_node.starts
    first = _first_at_least(history.pair_key, starts[src], starts[src + 1], key + since)
    return first, _first_at_least(history.pair_key, first, starts[src + 1], key + before)


@njit(cache=True, inline="always")
def pair_event(history: History, entry: int) -> int:
    return history.pair_key[entry] % len(history.t)


@njit(cache=True)
def count_events(lists: Lists, node: Ids, before: Ids) -> Ids:
    """For each node, how many of the first `before` events are in its list."""
    count = np.empty(len(node), np.int64)
    for i in range(len(node)):
        first, end = entries(lists, node[i], before[i])
        count[i] = end - first
    return count


@njit(cache=True)
def count_pairs(history: History, src: Ids, dst: Ids, before: Ids) -> tuple[Ids, Ids]:
    """For each pair, its number of earlier events, and the latest of them or -1."""
    count, latest = np.zeros(len(src), np.int64), np.full(len(src), -1)
    for i in range(len(src)):
        first, end = pair_entries(history, src[i], dst[i], 0, before[i])
        if end > first:
            count[i], latest[i] = end - first, pair_event(history, end - 1)
    return count, latest


@njit(cache=True)
def latest_neighbours(
    history: History, node: Ids, t: Times, before: Ids, limit: int
) -> tuple[Ids, Ids, Ids, Times]:
    """For each node: how many earlier events it has, up to `limit`, and their partners, rows and ages."""
    lists, count, shape = history.by_node, np.empty(len(node), np.int64), (len(node), limit)
    partner, row, age = np.zeros(shape, np.int64), np.zeros(shape, np.int64), np.zeros(shape)
    for i in range(len(node)):
        first, end = entries(lists, node[i], before[i])
        count[i] = min(limit, end - first)
        for k in range(count[i]):
            event = lists.event[end - 1 - k]
            partner[i, k], row[i, k] = lists.partner[end - 1 - k], history.row[event]
            age[i, k] = t[i] - history.t[event]
    return count, partner, row, age
