"""What the past says of a node and of a pair: counts, ages and short walks. All values are at least 0.

Each age is given twice, in seconds and in events of the whole graph: the second kind still means the
same when the network as a whole grows busier or quieter.
"""

import numpy as np
from numba import njit

from tgn_core.data import walks
from tgn_core.data.graph import Floats, Ids, Times
from tgn_core.data.history import History, entries, pair_entries, pair_event

# The n-th latest events, whose ages trace how active a node or a pair has been.
NODE_LOOKBACK = (1, 2, 3, 5, 10, 20, 50)
ACQUAINTANCE_LOOKBACK = (1, 3, 10)
PAIR_LOOKBACK = (1, 2, 3, 6)
NEVER_SECONDS, NEVER_EVENTS = 1e10, 1e8  # the age of what has not happened

RECENT = walks.Rule(latest=20, half_life=100.0)  # along events
LASTING = walks.Rule(latest=64, half_life=3_000.0)  # along acquaintances
WALK_UNIT = 100  # so that log(1 + x) still tells faint walks apart

NODE_WIDTH = 3 + 2 * (3 + len(NODE_LOOKBACK) + len(ACQUAINTANCE_LOOKBACK))
DIRECTION_WIDTH = 1 + 2 * (1 + len(PAIR_LOOKBACK))
PAIR_WIDTH = 1 + 2 * DIRECTION_WIDTH + 2 * walks.WIDTH


@njit(cache=True)
def node_history(history: History, node: Ids, t: Times, before: Ids) -> Floats:
    """[nodes, NODE_WIDTH]: the numbers of events and of partners, and the ages of chosen events."""
    out = np.empty((len(node), NODE_WIDTH), np.float32)
    for i in range(len(node)):
        _describe_node(out[i], history, node[i], t[i], before[i])
    return out


def pair_history(history: History, src: Ids, dst: Ids, t: Times, before: Ids) -> Floats:
    """[pairs, PAIR_WIDTH]: the pair's events in each direction, and the walks from src to dst."""
    paths = [
        WALK_UNIT * walks.count_walks(lists, rule, src, dst, before)
        for lists, rule in ((history.by_node, RECENT), (history.acquaintances, LASTING))
    ]
    return np.hstack([(src == dst)[:, None], _direct_events(history, src, dst, t, before), *paths])


@njit(cache=True)
def _direct_events(history: History, src: Ids, dst: Ids, t: Times, before: Ids) -> Floats:
    out = np.empty((len(src), 2 * DIRECTION_WIDTH), np.float32)
    for i in range(len(src)):
        _describe_direction(out[i], history, src[i], dst[i], t[i], before[i])
        _describe_direction(out[i, DIRECTION_WIDTH:], history, dst[i], src[i], t[i], before[i])
    return out


@njit(cache=True, inline="always")
def _describe_node(out: Floats, history: History, node: int, t: float, before: int) -> None:
    events, met = history.by_node.event, history.acquaintances.event
    first, end = entries(history.by_node, node, before)
    first_met, end_met = entries(history.acquaintances, node, before)
    last_sent, last_received, received = -1, -1, 0
    for entry in range(max(first, end - RECENT.latest), end):
        if history.incoming[entry]:
            last_received, received = events[entry], received + 1
        else:
            last_sent = events[entry]
    out[0], out[1], out[2], at = end - first, end_met - first_met, received, 3
    for event in (events[first] if end > first else -1, last_sent, last_received):
        at = _put_age(out, at, history, event, t, before)
    for back in NODE_LOOKBACK:
        at = _put_age(out, at, history, events[end - back] if end - back >= first else -1, t, before)
    for back in ACQUAINTANCE_LOOKBACK:
        at = _put_age(out, at, history, met[end_met - back] if end_met - back >= first_met else -1, t, before)


@njit(cache=True, inline="always")
def _describe_direction(out: Floats, history: History, src: int, dst: int, t: float, before: int) -> None:
    first, end = pair_entries(history, src, dst, 0, before)
    out[0] = end - first
    at = _put_age(out, 1, history, pair_event(history, first) if end > first else -1, t, before)
    for back in PAIR_LOOKBACK:
        at = _put_age(
            out, at, history, pair_event(history, end - back) if end - back >= first else -1, t, before
        )


@njit(cache=True, inline="always")
def _put_age(out: Floats, at: int, history: History, event: int, t: float, before: int) -> int:
    """Write the two ages of an event, or of none for -1, and return the next free place."""
    out[at] = t - history.t[event] if event >= 0 else NEVER_SECONDS
    out[at + 1] = before - history.tie_end[event] if event >= 0 else NEVER_EVENTS
    return at + 2
