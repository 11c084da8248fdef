"""Walks of one to three steps between two nodes: who they share, and whom their partners know."""

from typing import NamedTuple

import numpy as np
from numba import njit

from tgn_core.data.graph import Floats, Ids
from tgn_core.data.history import Ints, Lists, bisect

WEIGHTINGS = 3  # every walk counts 1; or fades with the age of its steps; or is diluted by busy nodes
WIDTH = 5 * WEIGHTINGS
UNIT = np.float32(100)  # so that log(1 + x) still tells faint walks apart
ONE, TWO, DILUTION = 0, WEIGHTINGS, 2 * WEIGHTINGS  # the columns of `reach`
ZERO = np.float32(0)


class Rule(NamedTuple):
    latest: int  # a step follows one of this many latest entries of a node
    half_life: float  # the age, in events, at which a step has half its weight


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract", "nsz", "nnan"})
def write_walks(
    out: Floats, at: int, lists: Lists, rule: Rule, slots: Ints, src: Ids, dst: Ids, before: Ids
) -> None:
    """Five kinds of walk, under each weighting. No walk returns to src.

    The kinds: 1 and 2 steps out of src; then 0, 1 and 2 steps out of src that meet a step out of dst.
    """
    starts, ends, event, partner, _, _, tie_end = lists
    latest, half_life = rule.latest, np.float32(rule.half_life)
    # The nodes within two steps of src, by slot. Slot 0 is all others, and 1 is src.
    reached = np.empty(3 + latest + latest**2, np.uint32)
    reach, size = np.zeros((len(reached), 8), np.float32), 1
    hits = np.empty((latest + 1, 2), np.uint32)

    for i in range(len(src)):
        now = before[i]
        if i == 0 or src[i] != src[i - 1] or now != before[i - 1]:  # an event's candidates share all this
            for slot in range(1, size):
                slots[reached[slot]] = 0
            reach[:size] = 0
            reached[1], slots[src[i]], size = src[i], 1, 2
            via, last_via = 1, 1
            while via <= last_via:
                first = starts[reached[via]]
                end = bisect(event, first, ends[reached[via]], now)
                reach[via, DILUTION] = np.float32(1) / max(1, end - first)
                column, count, faded, diluted = ONE, np.float32(1), np.float32(1), np.float32(1)
                if via > 1:
                    column, count, faded = TWO, reach[via, 0], reach[via, 1]
                    diluted = reach[via, 2] * reach[via, DILUTION]
                for entry in range(np.uint64(max(first, end - latest)), np.uint64(end)):
                    node = reached[size] = np.uint32(partner[entry])
                    is_new = slots[node] == 0
                    slot = slots[node] = size if is_new else slots[node]
                    size += is_new
                    row, fade = np.uint32(slot), half_life / (half_life + np.float32(now - tie_end[entry]))
                    reach[row, column] += count
                    reach[row, column + 1] += faded * fade
                    reach[row, column + 2] += diluted
                last_via = size - 1 if via == 1 else last_via
                via += 1
            reach[1, :DILUTION] = 0

        for k in range(DILUTION):
            out[i, at + k] = UNIT * reach[np.uint32(slots[dst[i]]), k]
        first, found = starts[dst[i]], 0
        end = bisect(event, first, ends[dst[i]], now)
        for entry in range(np.uint64(max(first, end - latest)), np.uint64(end)):
            hits[found, 0], hits[found, 1] = slots[np.uint32(partner[entry])], now - tie_end[entry]
            found += hits[found, 0] != 0
        met = met_faded = one = one_faded = one_diluted = two = two_faded = two_diluted = ZERO
        for hit in range(found):
            row, fade = hits[hit, 0], half_life / (half_life + np.float32(hits[hit, 1]))
            if reach[row, DILUTION] == 0:
                first = starts[reached[row]]
                reach[row, DILUTION] = np.float32(1) / (bisect(event, first, ends[reached[row]], now) - first)
            is_src = np.float32(row == 1)
            met, met_faded = met + is_src, met_faded + is_src * fade
            one, one_faded = one + reach[row, ONE], one_faded + reach[row, ONE + 1] * fade
            two, two_faded = two + reach[row, TWO], two_faded + reach[row, TWO + 1] * fade
            one_diluted += reach[row, ONE + 2] * reach[row, DILUTION]
            two_diluted += reach[row, TWO + 2] * reach[row, DILUTION]
        sums = met, met_faded, met, one, one_faded, one_diluted, two, two_faded, two_diluted
        for k in range(len(sums)):
            out[i, at + DILUTION + k] = UNIT * sums[k]

    for slot in range(1, size):
        slots[reached[slot]] = 0
