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
    own, sums = np.empty((3, width), np.float32), np.empty((2, width), np.float32)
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

        end = bisect(event, starts[dst[i]], ends[dst[i]], before[i])
        for k in range(width):
            sums[0, k] = sums[1, k] = 0
        for entry in range(np.uint64(max(starts[dst[i]], end - DESTINATION_PARTNERS)), np.uint64(end)):
            row = np.uint64(none if partner[entry] == src[i] else min(partner[entry], none))
            share = TOGETHER / (TOGETHER + np.float32(tie_end[end - 1] - tie_end[entry]))
            for k in range(width):
                sums[0, k] += directions[row, k]
            for k in range(width):
                sums[1, k] += share * directions[row, k]
        for kind in range(2):
            square = itself = short = long = np.float32(0)
            for k in range(width):
                value = sums[kind, k]
                square, itself = square + value * value, itself + value * own[0, k]
                short, long = short + value * own[1, k], long + value * own[2, k]
            column, length = at + kind * PER_SUM, np.sqrt(square)
            inverse = np.float32(1) / (length + np.float32(1e-3))
            out[i, column], out[i, column + 1] = length, itself * inverse
            out[i, column + 2], out[i, column + 3] = short * inverse, long * inverse
