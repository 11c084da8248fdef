"""What a node is in the middle of: its latest events by kind, and the bursts in which they came.

A burst that begins with a received event tells of something unseen, such as a new post, that draws others.
"""

import numpy as np
from numba import njit

from tgn_core.data.graph import Floats, Ids
from tgn_core.data.history import Lists, bisect
from tgn_core.inputs.pair_history import NEVER_EVENTS

LATEST = 32  # of a node's events
PAUSE = 300  # events of the graph, after which a node's next one begins a burst
QUICK, SLOW = np.float32(30), np.float32(1_000)  # the ages, in events, at which one counts half
UNIT = np.float32(10)  # so that log(1 + x) still tells faint counts apart
NODE_WIDTH = 14


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract", "nsz", "nnan"})
def write_bursts(out: Floats, at: int, lists: Lists, node: Ids, before: Ids) -> None:
    """Two faded counts of each kind of event; the number of self-loops and the last one's age; whether the
    last event was received; the age of the last burst; how many bursts the node began; and the number, the
    faded count and the latest age of those that it was drawn into.
    """
    starts, ends, event, partner, incoming, _, tie_end = lists
    never, zero, one = np.float32(NEVER_EVENTS), np.float32(0), np.float32(1)
    for i in range(len(node)):
        first, now = starts[node[i]], before[i]
        end = bisect(event, first, ends[node[i]], now)
        start = max(first, end - LATEST)
        previous = np.int64(tie_end[start - 1] if start > first else -PAUSE - 1)
        sent_quick = sent_slow = received_quick = received_slow = loop_quick = loop_slow = zero
        loops = received = own = drawn = drawn_faded = zero
        loop_age = burst_age = drawn_age = never
        for entry in range(np.uint64(start), np.uint64(end)):
            age = np.float32(now - tie_end[entry])
            quick, slow = UNIT * QUICK / (QUICK + age), UNIT * SLOW / (SLOW + age)
            loop, begins = (
                np.float32(partner[entry] == node[i]),
                np.float32(tie_end[entry] - previous > PAUSE),
            )
            received, previous = np.float32(incoming[entry]) * (one - loop), np.int64(tie_end[entry])
            sent = one - loop - received
            sent_quick, sent_slow = sent_quick + sent * quick, sent_slow + sent * slow
            received_quick, received_slow = received_quick + received * quick, received_slow + received * slow
            loop_quick, loop_slow, loops = loop_quick + loop * quick, loop_slow + loop * slow, loops + loop
            is_drawn = begins * (one - sent)
            own, drawn, drawn_faded = own + begins * sent, drawn + is_drawn, drawn_faded + is_drawn * slow
            loop_age = min(loop_age, age + never * (one - loop))
            burst_age = min(burst_age, age + never * (one - begins))
            drawn_age = min(drawn_age, age + never * (one - is_drawn))
        faded = sent_quick, sent_slow, received_quick, received_slow, loop_quick, loop_slow
        columns = (*faded, loops, loop_age, received, burst_age, own, drawn, drawn_faded, drawn_age)
        for k in range(NODE_WIDTH):
            out[i, at + k] = columns[k]
