"""An index that answers "what had happened to this node, or this pair, before time t?".

The kernels here and in `inputs` take the arrays out of these tuples before their loops. Otherwise numba
counts references in every turn, and threads wait for one another to do so.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from tgn_core.data.graph import Graph, Ids, Mask, Times

type Ints = NDArray[np.int32]

EVENT_BITS = 32  # the low bits of a pair key
NEVER = -1  # in the place of an event or an entry


class Lists(NamedTuple):
    """A list of events for each node, oldest first. Its *entries* are `starts[node]:ends[node]`."""

    starts: Ids  # [nodes]
    ends: Ids  # [nodes]
    event: Ints  # [entries]
    partner: Ints
    incoming: Mask  # never set in an undirected graph
    t: Times  # these two are the event's, repeated because looking them up would miss the cache
    tie_end: Ints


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
    pair_keys: Ids  # the entries of `by_node`, sorted within each node by `pair_key`
    partners: Lists  # only a node's first event with each partner
    directed: bool
    first_self_loop: int  # the event, or a number beyond all events

    def events_before(self, t: Times | float) -> Ids:
        return _events_before(self.t, np.asarray(t, np.float64).ravel()).reshape(np.shape(t))


def index_history(graph: Graph, rows: Ids | None = None) -> History:
    """Index the graph's events, or only those at `rows`."""
    if rows is None:
        rows = np.arange(graph.num_events)
    src, dst, t = graph.src[rows], graph.dst[rows], graph.t[rows]
    bounds = np.append(0, np.bincount(np.concatenate([src, dst]), minlength=graph.num_nodes).cumsum())
    event, partner, incoming = _list_by_node(src, dst, bounds, graph.directed)
    tie_end = np.searchsorted(t, t, "right")
    columns: tuple[np.ndarray, ...] = event, partner, incoming, t[event], tie_end.astype(np.int32)[event]
    by_node = Lists(bounds[:-1].copy(), bounds[1:], *columns)
    new = np.flatnonzero(_brings_new_partner(bounds, partner))
    bounds = np.searchsorted(new, bounds)
    partners = Lists(bounds[:-1].copy(), bounds[1:], *(column[new] for column in columns))
    pair_keys, loop = _sort_by_pair(by_node, graph.directed), first_self_loop(src, dst)
    return History(src, dst, t, rows, tie_end, by_node, pair_keys, partners, graph.directed, loop)


def first_self_loop(src: Ids, dst: Ids) -> int:
    loops = np.flatnonzero(src == dst)
    return int(loops[0]) if len(loops) else 1 << EVENT_BITS


def first_events(history: History) -> Ids:
    """[nodes]: the event with which each node appears, or the number of events if it never does."""
    starts, ends, event = history.by_node[:3]
    return np.where(ends > starts, event.take(starts, mode="clip"), len(history.t))


@njit(cache=True)
def _list_by_node(src: Ids, dst: Ids, bounds: Ids, directed: bool) -> tuple[Ints, Ints, Mask]:
    event, partner = np.empty(bounds[-1], np.int32), np.empty(bounds[-1], np.int32)
    incoming, free = np.empty(bounds[-1], np.bool_), bounds.copy()
    for e in range(len(src)):
        for node, other, received in ((src[e], dst[e], False), (dst[e], src[e], directed)):
            event[free[node]], partner[free[node]], incoming[free[node]] = e, other, received
            free[node] += 1
    return event, partner, incoming


@njit(cache=True, inline="always")
def pair_key(partner: int, incoming: bool, event: int) -> int:
    return ((2 * partner + incoming) << EVENT_BITS) + event


@njit(cache=True, inline="always")
def event_of(key: int) -> int:
    return key & ((1 << EVENT_BITS) - 1)


@njit(cache=True)
def _sort_by_pair(lists: Lists, directed: bool) -> Ids:
    """Reading the lists in node order hands each partner its keys already sorted."""
    keys, free = np.empty(len(lists.event), np.int64), lists.starts.copy()
    for node in range(len(free)):
        for received in (False, True):
            for entry in range(lists.starts[node], lists.ends[node]):
                if (directed and not lists.incoming[entry]) == received:
                    other = lists.partner[entry]
                    keys[free[other]] = pair_key(node, received, lists.event[entry])
                    free[other] += 1
    return keys


@njit(cache=True)
def _brings_new_partner(bounds: Ids, partner: Ints) -> Mask:
    new, last_met_by = np.empty(len(partner), np.bool_), np.full(len(bounds), -1)
    for node in range(len(bounds) - 1):
        for entry in range(bounds[node], bounds[node + 1]):
            new[entry] = last_met_by[partner[entry]] != node
            last_met_by[partner[entry]] = node
    return new


@njit(cache=True)
def bisect(values: np.ndarray, low: int, high: int, bound: float) -> int:
    """The first place from `low` to `high` whose value is at least `bound`. It has no branch to miss."""
    size = high - low
    while size > 1:
        half = size >> 1
        low += half * (values[np.uint64(low + half - 1)] < bound)
        size -= half
    return low + (size == 1 and values[np.uint64(low)] < bound)


@njit(cache=True, nogil=True)
def _events_before(times: Times, t: Times) -> Ids:
    """One search for each run of equal times, such as an event's candidates."""
    before = np.empty(len(t), np.int64)
    for i in range(len(t)):
        before[i] = before[i - 1] if i and t[i] == t[i - 1] else bisect(times, 0, len(times), t[i])
    return before


@njit(cache=True)
def pair_entries(
    keys: Ids, low: int, high: int, partner: int, incoming: bool, before: int
) -> tuple[int, int]:
    """Within a node's pair keys, the range of its earlier events with a partner in one direction."""
    first = bisect(keys, low, high, pair_key(partner, incoming, 0))
    bound = pair_key(partner, incoming, before)
    return first, bisect(keys, first, high, bound) if first < high and keys[first] < bound else first


@njit(cache=True)
def occurs(keys: Ids, low: int, high: int, partner: int, since: int, until: int) -> bool:
    """Whether a node's pair keys hold an event to `partner` that is numbered `since` to `until - 1`."""
    first = bisect(keys, low, high, pair_key(partner, False, since))
    return first < high and keys[first] < pair_key(partner, False, until)


@njit(cache=True, nogil=True)
def count_events(lists: Lists, node: Ids, before: Ids) -> Ids:
    """For each node, how many of the first `before` events are in its list."""
    starts, ends, event, count = lists.starts, lists.ends, lists.event, np.empty(len(node), np.int64)
    for i in range(len(node)):
        count[i] = bisect(event, starts[node[i]], ends[node[i]], before[i]) - starts[node[i]]
    return count


@njit(cache=True, nogil=True)
def count_recent_events(lists: Lists, slots: Ints, node: Ids, before: Ids, window: int) -> Ids:
    """The same among the latest `window` of those. Quickest if `before` changes little from row to row."""
    starts, ends, event, count = lists.starts, lists.ends, lists.event, np.empty(len(node), np.int64)
    # For each node that is met: its count, and the range of `before` in which that holds.
    held, used = np.empty((len(node) + 1, 3), np.int64), 0
    for i in range(len(node)):
        slot, now = slots[node[i]], before[i]
        if not (slot and held[slot, 1] < now <= held[slot, 2]):
            used += slot == 0
            slot = slots[node[i]] = slot or used
            low, high, since, until = starts[node[i]], ends[node[i]], NEVER, 1 << EVENT_BITS
            end = bisect(event, low, high, now)
            first = bisect(event, low, end, now - window)
            for entry, lag in (end, 0), (first, window):
                since = max(since, event[entry - 1] + lag) if entry > low else since
                until = min(until, event[entry] + lag) if entry < high else until
            held[slot, 0], held[slot, 1], held[slot, 2] = end - first, since, until
        count[i] = held[slot, 0]
    slots[node] = 0
    return count


@njit(cache=True, nogil=True)
def count_pairs(history: History, src: Ids, dst: Ids, before: Ids) -> tuple[Ids, Ids]:
    """For each pair, its number of earlier events, and the latest of them or `NEVER`."""
    keys, starts, ends = history.pair_keys, history.by_node.starts, history.by_node.ends
    count, latest = np.zeros(len(src), np.int64), np.full(len(src), NEVER)
    for i in range(len(src)):
        first, end = pair_entries(keys, starts[src[i]], ends[src[i]], dst[i], False, before[i])
        if end > first:
            count[i], latest[i] = end - first, event_of(keys[end - 1])
    return count, latest


def repeats(history: History, events: Ids) -> Mask:
    """Whether each event's pair had occurred at an earlier time."""
    before = history.events_before(history.t[events])
    return count_pairs(history, history.src[events], history.dst[events], before)[0] > 0


def partners_of(history: History, node: int, before: int) -> Ints:
    """Whom the node has met in the first `before` events, in either direction, the newest last."""
    lists = history.partners
    first = lists.starts[node]
    return lists.partner[first : bisect(lists.event, first, lists.ends[node], before)]
