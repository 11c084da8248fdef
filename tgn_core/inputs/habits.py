"""A destination's place among the source's own latest events, and how busy a node is of late."""

import numpy as np
from numba import njit

from tgn_core.data.graph import Floats, Ids
from tgn_core.data.history import Ints, Lists, bisect

WINDOWS = np.array([100, 1_000, 10_000, 100_000])  # in events of the whole graph
NODE_WIDTH = len(WINDOWS)

LATEST = 256  # of the source's events
HALF_LIVES = (4.0, 16.0, 100.0)  # in the source's events
FADING = (10 * 0.5 ** (np.arange(LATEST)[:, None] / np.array(HALF_LIVES))).astype(np.float32)
RECENCY, MOMENTS, NEXT, SENT, RECEIVED = 0, 1, 2, 3, 3 + len(HALF_LIVES)  # the columns
PAIR_WIDTH = 3 + 2 * len(HALF_LIVES)
ABSENT = 1_000  # the rank of a node that is not among those events


@njit(cache=True, nogil=True)
def write_activity(out: Floats, at: int, lists: Lists, node: Ids, before: Ids) -> None:
    """The node's number of events in each window."""
    starts, ends, event = lists.starts, lists.ends, lists.event
    for i in range(len(node)):
        first = starts[node[i]]
        end = bisect(event, first, ends[node[i]], before[i])
        for k in range(len(WINDOWS) - 1, -1, -1):
            first = bisect(event, first, end, before[i] - WINDOWS[k])
            out[i, at + k] = end - first


@njit(cache=True, nogil=True)
def write_habits(out: Floats, at: int, lists: Lists, slots: Ints, src: Ids, dst: Ids, before: Ids) -> None:
    """How many partners, and how many of the source's distinct times, are more recent than dst; how often
    dst came next after the source's present partner; and the pair's faded counts in each direction.
    """
    starts, ends, event, partner, incoming, _, tie_end = lists
    met, table, size = np.empty(LATEST + 1, np.uint32), np.zeros((LATEST + 1, PAIR_WIDTH), np.float32), 1
    table[0, RECENCY] = table[0, MOMENTS] = ABSENT
    for i in range(len(src)):
        if i == 0 or src[i] != src[i - 1] or before[i] != before[i - 1]:
            for slot in range(1, size):
                slots[met[slot]] = 0
            table[1:size] = 0
            first, size, moments, newer = starts[src[i]], 1, 0, 0
            end = bisect(event, first, ends[src[i]], before[i])
            for back in range(min(LATEST, end - first)):
                entry = end - 1 - back
                if back and tie_end[entry] != tie_end[entry + 1]:  # events that share a time share a rank
                    moments, newer = moments + 1, size - 1
                node = np.uint32(partner[entry])
                if slots[node] == 0:
                    slots[node], met[size], table[size, RECENCY], table[size, MOMENTS] = (
                        size,
                        node,
                        newer,
                        moments,
                    )
                    size += 1
                row, column = np.uint32(slots[node]), RECEIVED if incoming[entry] else SENT
                for k in range(len(HALF_LIVES)):
                    table[row, column + k] += FADING[back, k]
                if entry > first and partner[entry - 1] == partner[end - 1]:
                    table[row, NEXT] += FADING[back, -1]
        for k in range(PAIR_WIDTH):
            out[i, at + k] = table[np.uint32(slots[dst[i]]), k]
    for slot in range(1, size):
        slots[met[slot]] = 0
