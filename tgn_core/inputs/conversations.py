"""Who else is in the source's latest conversations. Unlike `walks`, these steps have a direction."""

import numpy as np
from numba import njit

from tgn_core.data.graph import Floats, Ids
from tgn_core.data.history import Ints, Lists, bisect

TURNS, SEARCHED = 8, 40  # the source's latest changes of partner, and its events in which they are sought
BESIDE, LATEST = 10, 12  # of such a partner's events: on either side of the shared one, and its latest
HALF_LIFE = np.float32(100)  # in events of the graph
UNIT = np.float32(10)  # so that log(1 + x) still tells faint counts apart
ALONG, SINCE, PAIR_WIDTH = 0, 2, 6  # the columns


@njit(cache=True, nogil=True, error_model="numpy")
def write_conversations(
    out: Floats, at: int, lists: Lists, slots: Ints, src: Ids, dst: Ids, before: Ids
) -> None:
    """Faded counts of the events between dst and src's latest partners: those at the very time of src's own,
    such as the other recipients of a message; then the partners' latest, sent and received. Each count is
    split by whether src had sent to that partner or received from it.
    """
    starts, ends, event, partner, incoming, _, tie_end = lists
    met = np.empty(1 + TURNS * (2 * BESIDE + LATEST), np.uint32)
    table, size = np.zeros((len(met), PAIR_WIDTH), np.float32), 1
    for i in range(len(src)):
        now = before[i]
        if i == 0 or src[i] != src[i - 1] or now != before[i - 1]:
            for slot in range(1, size):
                slots[met[slot]] = 0
            table[1:size] = 0
            first, size, turns = starts[src[i]], 1, 0
            end = bisect(event, first, ends[src[i]], now)
            for own in range(end - 1, max(first, end - SEARCHED) - 1, -1):
                via, way = partner[own], np.int64(incoming[own])
                if turns == TURNS or (own < end - 1 and via == partner[own + 1]):
                    continue
                turns, weight = turns + 1, UNIT * HALF_LIFE / (HALF_LIFE + np.float32(now - tie_end[own]))
                low = starts[via]
                high = bisect(event, low, ends[via], now)
                shared = bisect(event, low, high, event[own])
                beside = max(low, shared - BESIDE), min(high, shared + BESIDE)
                for column, (start, stop) in (ALONG, beside), (SINCE, (max(low, high - LATEST), high)):
                    for entry in range(np.uint64(start), np.uint64(stop)):
                        if column == ALONG and tie_end[entry] != tie_end[own]:
                            continue
                        node = np.uint32(partner[entry])
                        if slots[node] == 0:
                            slots[node], met[size] = size, node
                            size += 1
                        row = np.uint32(slots[node])
                        if column == ALONG:
                            table[row, ALONG + way] += weight
                        else:
                            fade = HALF_LIFE / (HALF_LIFE + np.float32(now - tie_end[entry]))
                            table[row, SINCE + 2 * way + incoming[entry]] += weight * fade
        row = np.uint32(slots[dst[i]])
        for k in range(PAIR_WIDTH):
            out[i, at + k] = table[row, k]
    for slot in range(1, size):
        slots[met[slot]] = 0
