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
NEVER = -1  # in the place of an event
NEVER_SECONDS, NEVER_EVENTS = 1e10, 1e8  # the age of what has not happened

RECENT = walks.Rule(latest=20, half_life=100.0)  # along events
LASTING = walks.Rule(latest=64, half_life=3_000.0)  # along acquaintances
WALK_UNIT = 100  # so that log(1 + x) still tells faint walks apart

NODE_AGES, PAIR_AGES = 3 + len(NODE_LOOKBACK) + len(ACQUAINTANCE_LOOKBACK), 1 + len(PAIR_LOOKBACK)
NODE_WIDTH = 3 + 2 * NODE_AGES
PAIR_WIDTH = 1 + 2 * (1 + 2 * PAIR_AGES) + 2 * walks.WIDTH


def node_history(history: History, node: Ids, t: Times, before: Ids) -> Floats:
    """[nodes, NODE_WIDTH]: the numbers of events and of partners, and the ages of chosen events."""
    return _counts_and_ages(history, *_node_events(history, node, before), t, before)


def pair_history(history: History, src: Ids, dst: Ids, t: Times, before: Ids) -> Floats:
    """[pairs, PAIR_WIDTH]: the pair's events in each direction, and the walks from src to dst."""
    directions = [
        _counts_and_ages(history, *_pair_events(history, *ends, before), t, before)
        for ends in ((src, dst), (dst, src))
    ]
    paths = [
        WALK_UNIT * walks.count_walks(lists, rule, src, dst, before)
        for lists, rule in ((history.by_node, RECENT), (history.acquaintances, LASTING))
    ]
    return np.hstack([(src == dst)[:, None], *directions, *paths])


@njit(cache=True)
def _node_events(history: History, node: Ids, before: Ids) -> tuple[Ids, Ids]:
    """For each node: three counts, and its first event, last sent, last received and the lookbacks."""
    counts, chosen = np.zeros((len(node), 3), np.int64), np.full((len(node), NODE_AGES), NEVER)
    events, met, incoming = history.by_node.event, history.acquaintances.event, history.incoming
    for i in range(len(node)):
        first, end = entries(history.by_node, node[i], before[i])
        first_met, end_met = entries(history.acquaintances, node[i], before[i])
        counts[i, 0], counts[i, 1] = end - first, end_met - first_met
        if end > first:
            chosen[i, 0] = events[first]
        for entry in range(max(first, end - RECENT.latest), end):
            counts[i, 2] += incoming[entry]
            chosen[i, 1 + incoming[entry]] = events[entry]
        for k, back in enumerate(NODE_LOOKBACK, 3):
            if end - back >= first:
                chosen[i, k] = events[end - back]
        for k, back in enumerate(ACQUAINTANCE_LOOKBACK, 3 + len(NODE_LOOKBACK)):
            if end_met - back >= first_met:
                chosen[i, k] = met[end_met - back]
    return counts, chosen


@njit(cache=True)
def _pair_events(history: History, src: Ids, dst: Ids, before: Ids) -> tuple[Ids, Ids]:
    """For each pair: the count of its events from src to dst, and the first of them and the lookbacks."""
    counts, chosen = np.empty((len(src), 1), np.int64), np.full((len(src), PAIR_AGES), NEVER)
    for i in range(len(src)):
        first, end = pair_entries(history, src[i], dst[i], 0, before[i])
        counts[i, 0] = end - first
        if end > first:
            chosen[i, 0] = pair_event(history, first)
            for k, back in enumerate(PAIR_LOOKBACK, 1):
                if end - back >= first:
                    chosen[i, k] = pair_event(history, end - back)
    return counts, chosen


@njit(cache=True)
def _counts_and_ages(history: History, counts: Ids, events: Ids, t: Times, before: Ids) -> Floats:
    """A pass of its own: called for each event, it would mostly be counting references to `history`."""
    width = counts.shape[1]
    out = np.empty((len(t), width + 2 * events.shape[1]), np.float32)
    for i in range(len(t)):
        for k in range(width):
            out[i, k] = counts[i, k]
        for k in range(events.shape[1]):
            event, at = events[i, k], width + 2 * k
            out[i, at] = NEVER_SECONDS if event == NEVER else t[i] - history.t[event]
            out[i, at + 1] = NEVER_EVENTS if event == NEVER else before[i] - history.tie_end[event]
    return out
