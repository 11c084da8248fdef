"""Whether a destination's newest partners share the source's taste.

This places a destination that is too new for the last fit, and follows one whose partners have changed since.
"""

import numpy as np
from numba import njit

from tgn_core.data.graph import Floats, Ids
from tgn_core.data.history import Lists, bisect
from tgn_core.data.kernels import FAST

SOURCE_PARTNERS, DESTINATION_PARTNERS = 64, 16
HALF_LIVES = (2.5, 35.0)  # in the source's later new partners
FADING = (0.5 ** (np.arange(SOURCE_PARTNERS)[:, None] / np.array(HALF_LIVES))).astype(np.float32)
TOGETHER = np.float32(50)  # a partner that came this many events before the newest counts half in one sum
PER_SUM = 2 + len(HALF_LIVES)
PAIR_WIDTH = 2 * PER_SUM


@njit(cache=True, nogil=True, fastmath=FAST, error_model="numpy")
def write_circles(
    out: Floats, at: int, lists: Lists, directions: Floats, src: Ids, dst: Ids, before: Ids
) -> None:
    """Two sums of the `Factors.directions` of dst's partners other than src: a plain one, and one of those
    that came with the newest. For each its length, and its cosines with src's own direction and with the sums
    over src's partners.
    """
    starts, ends, event, partner, _, _, tie_end = lists
    none, width = len(directions) - 1, directions.shape[1]
    own = np.empty((3, width), np.float32)
    rows, shares = np.empty(DESTINATION_PARTNERS, np.uint32), np.zeros(DESTINATION_PARTNERS, np.float32)
    for i in range(len(src)):
        if i == 0 or src[i] != src[i - 1] or before[i] != before[i - 1]:
            end = bisect(event, starts[src[i]], ends[src[i]], before[i])
            row = np.uint64(min(src[i], none))
            for k in range(width):
                own[0, k], own[1, k], own[2, k] = directions[row, k], 0, 0
            for back in range(min(SOURCE_PARTNERS, end - starts[src[i]])):
                row, short, long = (
                    np.uint64(min(partner[end - 1 - back], none)),
                    FADING[back, 0],
                    FADING[back, 1],
                )
                for k in range(width):
                    own[1, k] += short * directions[row, k]
                for k in range(width):
                    own[2, k] += long * directions[row, k]
            for life in 1, 2:
                square = np.float32(1e-12)
                for k in range(width):
                    square += own[life, k] ** 2
                inverse = np.float32(1) / np.sqrt(square)
                for k in range(width):
                    own[life, k] *= inverse

        first = starts[dst[i]]
        end = bisect(event, first, ends[dst[i]], before[i])
        rows[:] = none
        for back in range(min(DESTINATION_PARTNERS, end - first)):
            entry = np.uint64(end - 1 - back)
            rows[back] = none if partner[entry] == src[i] else min(partner[entry], none)
            shares[back] = TOGETHER / (TOGETHER + np.float32(tie_end[end - 1] - tie_end[entry]))
        square = itself = short = long = np.float32(0)
        new_square = new_itself = new_short = new_long = np.float32(0)
        for k in range(width):  # the outer loop, so that the sums stay in registers
            plain = new = np.float32(0)
            for back in range(DESTINATION_PARTNERS):
                plain, new = plain + directions[rows[back], k], new + shares[back] * directions[rows[back], k]
            square, new_square = square + plain * plain, new_square + new * new
            itself, new_itself = itself + plain * own[0, k], new_itself + new * own[0, k]
            short, new_short = short + plain * own[1, k], new_short + new * own[1, k]
            long, new_long = long + plain * own[2, k], new_long + new * own[2, k]
        for kind, sums in enumerate(
            ((square, itself, short, long), (new_square, new_itself, new_short, new_long))
        ):
            column = at + kind * PER_SUM
            length = out[i, column] = np.sqrt(sums[0])
            for k in range(1, PER_SUM):
                out[i, column + k] = sums[k] / (length + np.float32(1e-3))
