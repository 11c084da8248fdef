"""What the past says of a node and of a pair: counts and ages.

Each age is given twice, in seconds and in events of the whole graph: the second kind still means the
same when the network as a whole grows busier or quieter. Kernels write to `out` from column `at` on.
"""

import numpy as np
from numba import njit

from tgn_core.data.graph import Floats, Ids, Times
from tgn_core.data.history import NEVER, History, bisect, event_of, pair_entries

# The n-th latest events, whose ages trace how active a node or a pair has been.
NODE_LOOKBACK = np.array([1, 2, 3, 5, 10, 20, 50])
PARTNER_LOOKBACK = np.array([1, 3, 10])
PAIR_LOOKBACK = np.array([1, 2, 3, 6])
LATEST = 20  # a node's events in which it is seen to send or receive
NEVER_SECONDS, NEVER_EVENTS = 1e10, 1e8  # the age of what has not happened

NODE_AGES, PAIR_AGES = 3 + len(NODE_LOOKBACK), 1 + len(PAIR_LOOKBACK)
NODE_WIDTH = 3 + 2 * (NODE_AGES + len(PARTNER_LOOKBACK))
DIRECTION_WIDTH = 1 + 2 * PAIR_AGES
PAIR_WIDTH = 1 + 2 * DIRECTION_WIDTH


@njit(cache=True, nogil=True)
def write_node_history(out: Floats, at: int, history: History, node: Ids, t: Times, before: Ids) -> None:
    """The numbers of events, of partners and of the latest events that were received; then the ages of the
    first event, the last sent, the last received, the lookbacks, and the lookbacks among new partners.
    """
    starts, ends, event, _, incoming, times, tie_end = history.by_node
    met_starts, met_ends, met_event, _, _, met_times, met_tie_end = history.partners
    for i in range(len(node)):
        first, first_met = starts[node[i]], met_starts[node[i]]
        end = bisect(event, first, ends[node[i]], before[i])
        end_met = bisect(met_event, first_met, met_ends[node[i]], before[i])
        received, last_sent, last_received = 0, NEVER, NEVER
        for entry in range(max(first, end - LATEST), end):
            is_incoming = incoming[np.uint64(entry)]
            received += is_incoming
            last_sent = last_sent if is_incoming else entry
            last_received = entry if is_incoming else last_received
        out[i, at], out[i, at + 1], out[i, at + 2] = end - first, end_met - first_met, received
        column = at + 3
        for entry in (first if end > first else NEVER, last_sent, last_received):
            out[i, column], out[i, column + 1] = _age(times, tie_end, entry, first, t[i], before[i])
            column += 2
        for k in range(len(NODE_LOOKBACK)):
            entry = end - NODE_LOOKBACK[k]
            out[i, column], out[i, column + 1] = _age(times, tie_end, entry, first, t[i], before[i])
            column += 2
        for k in range(len(PARTNER_LOOKBACK)):
            entry = end_met - PARTNER_LOOKBACK[k]
            out[i, column], out[i, column + 1] = _age(
                met_times, met_tie_end, entry, first_met, t[i], before[i]
            )
            column += 2


@njit(cache=True, nogil=True)
def write_pair_history(
    out: Floats, at: int, history: History, src: Ids, dst: Ids, t: Times, before: Ids
) -> None:
    """Whether the pair is a self-loop; then for each direction its count, first age and lookbacks."""
    keys, starts, ends = history.pair_keys, history.by_node.starts, history.by_node.ends
    times, tie_end, directed = history.t, history.tie_end, history.directed
    for i in range(len(src)):
        out[i, at], low = src[i] == dst[i], starts[src[i]]
        for direction in range(2):
            incoming = directed and direction == 1
            first, end = pair_entries(keys, low, ends[src[i]], dst[i], incoming, before[i])
            column, low = at + 1 + direction * DIRECTION_WIDTH, first
            out[i, column] = end - first
            for k in range(PAIR_AGES):
                entry = end - PAIR_LOOKBACK[k - 1] if k else first
                event = event_of(keys[entry]) if first <= entry < end else NEVER
                age = _age(times, tie_end, event, 0, t[i], before[i])
                out[i, column + 1 + 2 * k], out[i, column + 2 + 2 * k] = age


@njit(cache=True)
def _age(times: Times, tie_end: np.ndarray, place: int, first: int, t: float, before: int) -> tuple:
    """In seconds and in events. A `place` before `first` stands for something that never happened."""
    known, safe = place >= first, np.uint64(max(place, 0))
    seconds, events = np.float32(t - times[safe]), np.float32(before - tie_end[safe])
    return seconds if known else np.float32(NEVER_SECONDS), events if known else np.float32(NEVER_EVENTS)
