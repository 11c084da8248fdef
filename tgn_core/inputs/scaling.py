"""Standardised columns, so that a count of seconds does not drown the rest."""

import math

import numpy as np
from numba import njit

from tgn_core.data.graph import Floats, Ids

LIMIT = 10.0  # in standard deviations: rare words and later outliers lie hundreds away
BLOCK = 2**21  # values that are held in float64 at once
TILE = 32  # rows that are scaled as one run of numbers, which is long enough to vectorise
NO_SCALING = np.array([[0] * TILE, [1] * TILE], np.float32)


def row_blocks(rows: Ids, width: int) -> list[Ids]:
    return np.array_split(rows, len(rows) * width // BLOCK + 1)


def mean_and_scale(values: Floats, rows: Ids) -> Floats:
    """[2, width]. A column that is constant in these rows teaches nothing, and is scaled to 0."""
    blocks = row_blocks(rows, values.shape[1])
    mean = sum(values[block].sum(axis=0, dtype=np.float64) for block in blocks) / len(rows)
    spread = np.sqrt(sum(np.square(values[block] - mean).sum(axis=0) for block in blocks) / len(rows))
    varies = spread > np.maximum(1e-9 * np.abs(mean), np.finfo(np.float32).tiny)
    return np.array([mean, np.divide(1, spread, out=np.zeros_like(spread), where=varies)], np.float32)


def standardise(columns: Floats, scaling: Floats | None) -> None:
    """In place: log(1 + |x|) with the sign of x, and then, once that is fitted, `mean_and_scale` of it."""
    if columns.size:
        mean, scale = NO_SCALING if scaling is None else np.tile(scaling, TILE)
        _log_and_scale(columns.reshape(-1), mean, scale, np.float32(1e30 if scaling is None else LIMIT))


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract", "nsz", "nnan"})
def _log_and_scale(values: Floats, mean: Floats, scale: Floats, limit: np.float32) -> None:
    for start in range(0, len(values), len(mean)):
        part = values[start : start + len(mean)]
        for i in range(len(part)):
            logarithm = np.copysign(quick_log(np.float32(1) + abs(part[i])), part[i])
            part[i] = min(max((logarithm - mean[i]) * scale[i], -limit), limit)


ROOT_HALF_BITS = np.float32(math.sqrt(0.5)).view(np.int32)
ATANH = tuple(np.float32(2 / n) for n in (7, 5, 3, 1))


@njit(cache=True, inline="always")
def quick_log(x: np.float32) -> np.float32:
    """Unlike the C library's logarithm, this one vectorises. It is exact to float32."""
    bits = np.float32(x).view(np.int32)
    exponent = np.int32(np.int32(bits - ROOT_HALF_BITS) >> 23)
    mantissa = np.int32(bits - np.int32(exponent << 23)).view(np.float32)  # from √½ to √2
    s = (mantissa - np.float32(1)) / (mantissa + np.float32(1))
    series = ((ATANH[0] * (s * s) + ATANH[1]) * (s * s) + ATANH[2]) * (s * s) + ATANH[3]
    return np.float32(exponent) * np.float32(math.log(2)) + s * series
