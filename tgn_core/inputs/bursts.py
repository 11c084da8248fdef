"""What a node is in the middle of: its latest events by kind, and the bursts in which they came.

A burst that begins with a received event tells of something unseen, such as a new post, that draws others.
"""

import numpy as np
from numba import njit

from tgn_core.data.graph import Floats, Ids
from tgn_core.data.history import Lists, bisect
from tgn_core.data.kernels import FAST
from tgn_core.inputs.pair_history import NEVER_EVENTS

LATEST = 32  # of a node's events
PAUSE = 300  # events of the graph, after which a node's next one begins a burst
QUICK, SLOW = np.float32(30), np.float32(1_000)  # the ages, in events, at which one counts half
UNIT = np.float32(10)  # so that log(1 + x) still tells faint counts apart
LONG_AGO = np.int32(2**31 - 1)  # the age of an entry that is masked
NODE_WIDTH = 14


@njit(cache=True, nogil=True, error_model="numpy", fastmath=FAST)
def write_bursts(out: Floats, at: int, lists: Lists, node: Ids, before: Ids) -> None:
    """Two faded counts of each kind of event; the number of self-loops and the last one's age; whether the
    last event was received; the age of the last burst; how many bursts the node began; and the number, the
    faded count and the latest age of those that it was drawn into.
    """
    starts, ends, event, partner, incoming, _, tie_end = lists
    never, zero, one = np.int32(NEVER_EVENTS), np.float32(0), np.float32(1)
    # Every node gets a window of one size, masked to its own earlier events, so that the loops vectorise.
    size = min(LATEST, len(event))
    ages = np.empty(size + 1, np.int32)
    for i in range(len(node)):
        first, now, itself = starts[node[i]], np.int32(before[i]), np.int32(node[i])
        end = bisect(event, first, ends[node[i]], before[i])
        start = max(0, end - size)
        low, high, base = np.int32(max(first, start) - start), np.int32(end - start), np.uint64(start)
        ages[0] = now - tie_end[start - 1] if start > first else LONG_AGO
        for k in range(np.uint64(size)):
            age = np.int32(now - tie_end[base + k])
            ages[k + np.uint64(1)] = age if (low <= np.int32(k)) & (np.int32(k) < high) else LONG_AGO
        sent_quick = sent_slow = received_quick = received_slow = loop_quick = loop_slow = zero
        loops = own = drawn = drawn_faded = zero
        loop_age = burst_age = drawn_age = never
        for k in range(np.uint64(size)):
            age, is_incoming = ages[k + np.uint64(1)], incoming[base + k]
            quick, slow = UNIT * QUICK / (QUICK + np.float32(age)), UNIT * SLOW / (SLOW + np.float32(age))
            counts, begins = age != LONG_AGO, np.int32(ages[k] - age) > np.int32(PAUSE)
            is_loop = counts & (partner[base + k] == itself)
            is_sent = counts & ~is_loop & ~is_incoming
            is_drawn = begins & ~is_sent
            sent, loop = one if is_sent else zero, one if is_loop else zero
            received, entered = (one if counts else zero) - sent - loop, one if is_drawn else zero
            sent_quick, sent_slow = sent_quick + sent * quick, sent_slow + sent * slow
            received_quick, received_slow = received_quick + received * quick, received_slow + received * slow
            loop_quick, loop_slow, loops = loop_quick + loop * quick, loop_slow + loop * slow, loops + loop
            own += sent if begins else zero
            drawn, drawn_faded = drawn + entered, drawn_faded + entered * slow
            loop_age = min(loop_age, age if is_loop else never)
            burst_age = min(burst_age, age if begins else never)
            drawn_age = min(drawn_age, age if is_drawn else never)
        was_received = end > first and incoming[end - 1] and partner[end - 1] != itself
        faded = sent_quick, sent_slow, received_quick, received_slow, loop_quick, loop_slow
        latest = np.float32(loop_age), np.float32(was_received), np.float32(burst_age)
        columns = (*faded, loops, *latest, own, drawn, drawn_faded, np.float32(drawn_age))
        for k in range(NODE_WIDTH):
            out[i, at + k] = columns[k]
