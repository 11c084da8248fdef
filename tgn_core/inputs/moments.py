"""What a node did at each of its distinct times, its *moments*.

One message to ten people is ten events but one decision, so these counts go by moments. Most fade in seconds,
since the pace of a conversation does not follow that of the whole graph.
"""

import numpy as np
from numba import njit

from tgn_core.data.graph import Floats, Ids, Times
from tgn_core.data.history import NEVER, Ints, Lists, bisect
from tgn_core.data.kernels import FAST

MINUTE, HOUR, DAY = 60, 3_600, 86_400
UNIT = np.float32(10)  # so that log(1 + x) still tells faint counts apart

# A count fades to a quarter over each of these spans.
NODE_SPANS = np.float32(5 * MINUTE), np.float32(HOUR), np.float32(DAY)
PAIR_SPANS = np.array([1, 4, 16, 1_000, 10 * MINUTE, 3 * HOUR, 2 * DAY, 20 * DAY], np.float32)
IN_MOMENTS = 4  # the first of `PAIR_SPANS`, which are in the source's moments

NODE_LATEST, PAIR_LATEST = 32, 256  # of a node's events
NODE_WIDTH = 2 * len(NODE_SPANS) + 3
COPIES = 2 * len(PAIR_SPANS)  # the last column
PAIR_WIDTH = COPIES + 1


@njit(cache=True, inline="always")
def _faded(span: np.float32, age: np.float32) -> np.float32:
    share = span / (span + age)
    return UNIT * share * share


@njit(cache=True, nogil=True, error_model="numpy", fastmath=FAST)
def write_node_moments(out: Floats, at: int, lists: Lists, node: Ids, t: Times, before: Ids) -> None:
    """Faded counts of the moments that ended in a sent event, and in a received one; the number of moments;
    how many of them ended with the partner that began the next; and the size of the last.
    """
    starts, ends, event, partner, incoming, times, tie_end = lists
    never, zero, one = np.int32(NEVER), np.float32(0), np.float32(1)
    # As in `bursts`, a masked window of one size lets the loops vectorise.
    size = min(NODE_LATEST, len(event))
    moment, other = np.full(size + 1, never), np.full(size + 1, never)
    for i in range(len(node)):
        first, now = starts[node[i]], t[i]
        end = bisect(event, first, ends[node[i]], before[i])
        start, latest = max(0, end - size), tie_end[max(0, end - 1)]
        low, high, base = np.int32(max(first, start) - start), np.int32(end - start), np.uint64(start)
        for k in range(np.uint64(size)):
            is_own, tie, met = (
                (low <= np.int32(k)) & (np.int32(k) < high),
                tie_end[base + k],
                partner[base + k],
            )
            moment[k], other[k] = tie if is_own else never, met if is_own else never
        sent_0 = sent_1 = sent_2 = received_0 = received_1 = received_2 = count = again = last_size = zero
        for k in range(np.uint64(size)):
            is_end = (moment[k] != never) & (moment[k] != moment[k + np.uint64(1)])
            age, is_incoming = max(zero, np.float32(now - times[base + k])), incoming[base + k]
            sent, received = one if is_end & ~is_incoming else zero, one if is_end & is_incoming else zero
            a, b, c = _faded(NODE_SPANS[0], age), _faded(NODE_SPANS[1], age), _faded(NODE_SPANS[2], age)
            sent_0, sent_1, sent_2 = sent_0 + sent * a, sent_1 + sent * b, sent_2 + sent * c
            received_0, received_1 = received_0 + received * a, received_1 + received * b
            received_2, count = received_2 + received * c, count + (sent + received)
            again += one if is_end & (other[k] == other[k + np.uint64(1)]) else zero
            last_size += one if moment[k] == latest else zero
        columns = sent_0, sent_1, sent_2, received_0, received_1, received_2, count, again, last_size
        for k in range(NODE_WIDTH):
            out[i, at + k] = columns[k]


@njit(cache=True, nogil=True, error_model="numpy", fastmath=FAST)
def write_pair_moments(
    out: Floats, at: int, lists: Lists, slots: Ints, src: Ids, dst: Ids, t: Times, before: Ids
) -> None:
    """Faded counts of the moments in which src sent to dst, and in which it received from dst; then the
    number of the pair's events in its last moment.
    """
    starts, ends, event, partner, incoming, times, tie_end = lists
    met, table = np.empty(PAIR_LATEST + 1, np.uint32), np.zeros((PAIR_LATEST + 1, PAIR_WIDTH), np.float32)
    counted = np.empty((PAIR_LATEST + 1, 3), np.int32)  # the moment last counted each way, and the latest
    weights, size = np.empty(len(PAIR_SPANS), np.float32), 1
    for i in range(len(src)):
        if i == 0 or src[i] != src[i - 1] or t[i] != t[i - 1]:
            for slot in range(1, size):
                slots[met[slot]] = 0
            table[1:size] = 0
            first, size, moment = starts[src[i]], 1, NEVER
            end = bisect(event, first, ends[src[i]], before[i])
            for back in range(min(PAIR_LATEST, end - first)):
                entry = np.uint64(end - 1 - back)
                if back == 0 or tie_end[entry] != tie_end[end - back]:
                    moment, seconds = moment + 1, np.float32(t[i] - times[entry])
                    for k in range(len(PAIR_SPANS)):
                        weights[k] = _faded(PAIR_SPANS[k], np.float32(moment) if k < IN_MOMENTS else seconds)
                node, way = np.uint32(partner[entry]), np.uint32(incoming[entry])
                if slots[node] == 0:
                    slots[node], met[size] = size, node
                    counted[size, 0], counted[size, 1], counted[size, 2] = NEVER, NEVER, moment
                    size += 1
                row = np.uint32(slots[node])
                table[row, COPIES] += counted[row, 2] == moment
                if counted[row, way] != moment:
                    counted[row, way] = moment
                    for k in range(len(PAIR_SPANS)):
                        table[row, np.uint64(way * len(PAIR_SPANS) + k)] += weights[k]
        row = np.uint32(slots[dst[i]])
        for k in range(PAIR_WIDTH):
            out[i, at + k] = table[row, k]
    for slot in range(1, size):
        slots[met[slot]] = 0
