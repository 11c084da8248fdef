"""Whether a destination is in the state in which the source usually finds its destinations.

Some sources answer within seconds of someone else's event, and others take up what has long been quiet.
"""

import numpy as np
from numba import njit

from tgn_core.data.graph import Floats, Ids, Times
from tgn_core.data.history import NEVER, Lists, bisect
from tgn_core.data.kernels import FAST
from tgn_core.inputs.scaling import quick_log

OPENINGS, SEARCHED = 16, 32  # the source's latest openings, and its events in which they are sought
LONGEST_TURN = 16  # events in a row with one partner
UNIT = np.float32(10)  # so that log(1 + x) still tells faint counts apart
SOURCE_WIDTH, PAIR_WIDTH = 4, 13


@njit(cache=True, nogil=True, error_model="numpy", fastmath=FAST)
def write_openings(out: Floats, at: int, lists: Lists, src: Ids, dst: Ids, t: Times, before: Ids) -> None:
    """An *opening* is an event that src sent to a node whose last partner had been another. That node had
    then been quiet for some seconds, and had some number of events.

    The columns: the numbers of openings and of src's events that followed its own; the geometric means of
    those seconds and events; how like them dst's are now; and how many openings followed dst's last partner.
    Then that partner's number of events, first age, events since and last age; the length of its turn with
    dst; and whether src had the turn before.
    """
    starts, ends, event, partner, incoming, times, _ = lists
    zero, one = np.float32(0), np.float32(1)
    quiet, size = np.zeros(OPENINGS, np.float32), np.zeros(OPENINGS, np.float32)  # as logarithms
    followed, usual, count = np.empty(OPENINGS, np.int32), np.empty(SOURCE_WIDTH, np.float32), 0
    for i in range(len(src)):
        now = before[i]
        if i == 0 or src[i] != src[i - 1] or now != before[i - 1]:
            first, count, own = starts[src[i]], 0, 0
            end = bisect(event, first, ends[src[i]], now)
            followed[:] = NEVER
            for entry in range(end - 1, max(first, end - SEARCHED) - 1, -1):
                if count == OPENINGS or incoming[entry]:
                    continue
                low = starts[partner[entry]]
                last = bisect(times, low, ends[partner[entry]], times[entry]) - 1
                if last >= low and partner[last] == src[i]:
                    own += 1
                elif last >= low:
                    quiet[count] = quick_log(one + np.float32(times[entry] - times[last]))
                    size[count], followed[count] = quick_log(np.float32(2 + last - low)), partner[last]
                    count += 1
            usual[0], usual[1] = count, own
            usual[2] = np.exp(quiet[:count].sum() / count) if count else zero
            usual[3] = np.exp(size[:count].sum() / count) if count else zero

        for k in range(PAIR_WIDTH):
            out[i, at + k] = usual[k] if k < SOURCE_WIDTH else zero
        first = starts[dst[i]]
        end = bisect(event, first, ends[dst[i]], now)
        if end == first:
            continue
        newest = np.uint64(end - 1)
        other = partner[newest]
        is_quiet, has_size = (
            quick_log(one + np.float32(t[i] - times[newest])),
            quick_log(np.float32(1 + end - first)),
        )
        like_quiet = like_size = after = zero
        for k in range(len(followed)):
            weight = one if followed[k] != np.int32(NEVER) else zero
            like_quiet += weight / (one + (is_quiet - quiet[k]) ** 2)
            like_size += weight / (one + np.float32(4) * (has_size - size[k]) ** 2)
            after += one if followed[k] == other else zero
        low, turn, share = starts[other], 1, UNIT / np.float32(count + 1)
        high = bisect(event, low, ends[other], now)
        while turn < min(LONGEST_TURN, end - first) and partner[np.uint64(end - 1 - turn)] == other:
            turn += 1
        column = at + SOURCE_WIDTH
        out[i, column], out[i, column + 1], out[i, column + 2] = share * like_quiet, share * like_size, after
        out[i, column + 3], out[i, column + 4] = high - low, t[i] - times[np.uint64(low)]
        out[i, column + 5] = high - bisect(event, low, high, event[newest])
        out[i, column + 6], out[i, column + 7] = t[i] - times[np.uint64(high - 1)], turn
        out[i, column + 8] = turn < end - first and partner[np.uint64(end - 1 - turn)] == src[i]
