"""`attention.tensor_pool` for the CPU, in one pass: a query's keys are built and used within the cache."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import torch
from numba import njit, prange
from torch import Tensor

from tgn_core.data.graph import Floats, Ids, Times
from tgn_core.data.kernels import FAST
from tgn_core.inputs.batches import Neighbours
from tgn_core.models.tgn.scaling import Scaler

Heads = tuple[Floats, ...]  # a matrix for each head, as the products before and after want them

BLOCKS = 16  # units of parallel work; fixed, so that sums do not depend on the number of threads
# Taylor series of sin(2πr), highest power first: exact to float32 within a quarter turn.
SINE = tuple(
    np.float32((-1) ** k * math.tau ** (2 * k + 1) / math.factorial(2 * k + 1)) for k in range(5, -1, -1)
)


class KeyParts(NamedTuple):
    """All that the neighbours' keys are made from."""

    slot: Ids
    degree: Ids
    neighbour: Ids
    row: Ids
    memory: Floats
    features: Floats
    mean: Floats
    scale: Floats
    x: Times
    frequency: Times
    phase: Times
    limit: np.float32


def fused_pool(
    folded: list[Tensor],
    x: Tensor,
    frequency: Tensor,
    phase: Tensor,
    kept: Tensor,
    slot: Tensor,
    neighbours: Neighbours,
    memory: Tensor,
    features: Tensor,
    scaler: Scaler,
) -> tuple[Tensor, ...]:
    tensors = [slot, neighbours.count, neighbours.node, neighbours.row, memory, features]
    tensors += [scaler.mean, scaler.scale, x, frequency, phase]
    keys = KeyParts._make([*map(_array, tensors), np.float32(scaler.limit)])
    return _Pool.apply(frequency, phase, _array(kept), keys, *folded)


def _array(tensor: Tensor) -> Any:
    return tensor.detach().contiguous().numpy()


def _heads(tensors: Iterable[Tensor]) -> Heads:
    return tuple(map(_array, tensors))


class _Pool(torch.autograd.Function):
    """The backward pass builds the keys again, so memory must not change between the two."""

    @staticmethod
    def forward(
        ctx: Any, frequency: Tensor, phase: Tensor, kept: Floats, keys: KeyParts, *folded: Tensor
    ) -> Any:
        pooled = tuple(head.new_empty(len(keys.slot), head.shape[1]) for head in folded)
        queries, weights = _heads(folded), np.empty_like(kept)
        _forward(keys, queries, kept, weights, _heads(pooled))
        ctx.arrays = keys, queries, kept, weights
        return pooled

    @staticmethod
    def backward(ctx: Any, *to_pooled: Tensor) -> tuple[Tensor | None, ...]:
        keys, folded, kept, weights = ctx.arrays
        learns_time = ctx.needs_input_grad[0]
        to_folded = [torch.zeros(head.shape) for head in folded]
        to_waves = torch.zeros(BLOCKS, 2, len(keys.phase) if learns_time else 0)
        _backward(keys, folded, kept, weights, _heads(to_pooled), _heads(to_folded), to_waves.numpy())
        to_frequency, to_phase = to_waves.sum(0).double() if learns_time else (None, None)
        return to_frequency, to_phase, None, None, *to_folded


@njit(cache=True, parallel=True, nogil=True)
def _forward(keys: KeyParts, folded: Heads, kept: Floats, weights: Floats, pooled: Heads) -> None:
    for block in prange(BLOCKS):
        _forward_block(block, keys, folded, kept, weights, pooled)


@njit(cache=True, parallel=True, nogil=True)
def _backward(
    keys: KeyParts,
    folded: Heads,
    kept: Floats,
    weights: Floats,
    to_pooled: Heads,
    to_folded: Heads,
    to_waves: Floats,
) -> None:
    for block in prange(BLOCKS):
        _backward_block(block, keys, folded, kept, weights, to_pooled, to_folded, to_waves[block])


@njit(cache=True, fastmath=FAST)
def _forward_block(
    block: int, keys: KeyParts, folded: Heads, kept: Floats, weights: Floats, pooled: Heads
) -> None:
    built = np.empty((kept.shape[2], folded[0].shape[1]), np.float32)
    for q in range(block * len(keys.slot) // BLOCKS, (block + 1) * len(keys.slot) // BLOCKS):
        degree = _build_keys(built, keys, q)
        for head in range(len(folded)):
            weight, query, out = weights[q, head], folded[head][keys.slot[q]], pooled[head][q]
            highest, total = np.float32(-np.inf), np.float32(0)
            for k in range(degree):
                weight[k] = _dot(query, built[k])
                highest = max(highest, weight[k])
            for k in range(degree):
                weight[k] = np.exp(weight[k] - highest)
                total += weight[k]
            out[:] = 0
            for k in range(degree):
                weight[k] /= total
                _add_scaled(out, weight[k] * kept[q, head, k], built[k])


@njit(cache=True, fastmath=FAST)
def _backward_block(
    block: int,
    keys: KeyParts,
    folded: Heads,
    kept: Floats,
    weights: Floats,
    to_pooled: Heads,
    to_folded: Heads,
    to_waves: Floats,  # [2, time width], or [2, 0] when time is not learned
) -> None:
    heads, (nodes, width) = len(folded), folded[0].shape
    built = np.empty((kept.shape[2], width), np.float32)
    to_score = np.empty((heads, kept.shape[2]), np.float32)
    to_cosines, time_start = np.empty(to_waves.shape[1], np.float32), width - to_waves.shape[1]
    for q, slot in enumerate(keys.slot):
        if slot * BLOCKS // nodes != block:  # a node's queries stay in one block, since they add to one row
            continue
        degree = _build_keys(built, keys, q)
        for head in range(heads):
            expected = np.float32(0)
            for k in range(degree):
                to_score[head, k] = kept[q, head, k] * _dot(to_pooled[head][q], built[k])
                expected += weights[q, head, k] * to_score[head, k]
            for k in range(degree):
                to_score[head, k] = weights[q, head, k] * (to_score[head, k] - expected)
                _add_scaled(to_folded[head][slot], to_score[head, k], built[k])
        for k in range(degree if len(to_cosines) else 0):
            to_cosines[:] = 0
            for head in range(heads):
                _add_scaled(
                    to_cosines, weights[q, head, k] * kept[q, head, k], to_pooled[head][q, time_start:]
                )
                _add_scaled(to_cosines, to_score[head, k], folded[head][slot, time_start:])
            x = keys.x[q, k]
            for i in range(len(to_cosines)):  # a cosine's slope is the cosine a quarter turn on
                to_cosines[i] *= np.float32(math.tau) * _cosine(x * keys.frequency[i] + keys.phase[i] + 0.25)
            _add_scaled(to_waves[0], np.float32(x), to_cosines)
            _add_scaled(to_waves[1], np.float32(1), to_cosines)


@njit(cache=True, fastmath=FAST, inline="always")
def _build_keys(built: Floats, keys: KeyParts, q: int) -> int:
    """Write memory, scaled features and encoded age for each neighbour of query q, and count them."""
    memory_end = keys.memory.shape[1]
    features_end = memory_end + keys.features.shape[1]
    for k in range(keys.degree[q]):
        out, values = built[k], keys.memory[keys.neighbour[q, k]]
        for i in range(len(values)):
            out[i] = values[i]
        out, values = built[k, memory_end:], keys.features[keys.row[q, k]]
        for i in range(len(values)):
            out[i] = min(max((values[i] - keys.mean[i]) * keys.scale[i], -keys.limit), keys.limit)
        out, x = built[k, features_end:], keys.x[q, k]
        for i in range(len(out)):
            out[i] = _cosine(x * keys.frequency[i] + keys.phase[i])
    return keys.degree[q]


@njit(cache=True, fastmath=FAST, inline="always")
def _cosine(turns: float) -> np.float32:
    """Unlike the C library's cosine, this one vectorises."""
    r = np.float32(0.25) - abs(np.float32(turns - np.rint(turns)))
    value = np.float32(0)
    for coefficient in SINE:
        value = value * (r * r) + coefficient
    return value * r


@njit(cache=True, fastmath=FAST, inline="always")
def _dot(a: Floats, b: Floats) -> np.float32:
    total = np.float32(0)
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@njit(cache=True, fastmath=FAST, inline="always")
def _add_scaled(out: Floats, factor: np.float32, values: Floats) -> None:
    for i in range(len(out)):
        out[i] += factor * values[i]
