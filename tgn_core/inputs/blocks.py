"""Several steps' inputs, built together as a *block*.

A step's Python takes longer than its arithmetic on a GPU, and holds the GIL. A block pays for it once. It is
the tuples of `batches`, with a `Ragged` in the place of each array.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tgn_core.data.graph import Ids
from tgn_core.inputs.batches import map_arrays, named_arrays

MOST_STEPS, MOST_PAIRS = 16, 2**15  # in a block: the first step must wait for all of it


@dataclass(frozen=True, slots=True)
class Ragged:
    """One array of each step, end to end and not yet padded."""

    rows: np.ndarray
    bounds: Ids  # [steps + 1], in `rows`
    sizes: Ids  # [steps], with padding
    fill: Ids | int = 0  # the padding's value, in all steps or in each

    @classmethod
    def of(cls, rows: np.ndarray, size: int | None = None) -> Self:
        """A single step."""
        return cls(rows, np.array([0, len(rows)]), np.array([size or len(rows)]))

    def step(self, number: int) -> np.ndarray:
        rows, size = self.rows[self.bounds[number] : self.bounds[number + 1]], self.sizes[number]
        if len(rows) == size:
            return rows
        padded = np.empty((size, *rows.shape[1:]), rows.dtype)
        padded[: len(rows)] = rows
        padded[len(rows) :] = self.fill if isinstance(self.fill, int) else self.fill[number]
        return padded


def step_of(block: Any, number: int = 0) -> Any:
    """One step's padded arrays."""
    return map_arrays(lambda _, array: array.step(number), block)


def steps_of(block: Any) -> list[Any]:
    _, first = next(named_arrays(block))
    return [step_of(block, number) for number in range(len(first.sizes))]


def bounds_of(counts: Ids) -> Ids:
    bounds = np.zeros(len(counts) + 1, np.int64)
    counts.cumsum(out=bounds[1:])
    return bounds


def step_of_rows(bounds: Ids) -> Ids:
    return np.arange(len(bounds) - 1).repeat(bounds[1:] - bounds[:-1])


def in_blocks(points: Ids, pairs_to_a_step: float = 1) -> list[Ids]:
    """The steps between these points, as the points of each block."""
    steps = int(min(MOST_STEPS, max(1, MOST_PAIRS // pairs_to_a_step)))
    return [points[first : first + steps + 1] for first in range(0, len(points) - 1, steps)]


def round_up(counts: Ids, sizes_to_an_octave: int, smallest: int) -> Ids:
    """The next of a few sizes, so that steps share shapes. oneDNN and CUDA graphs pay for each new one."""
    unit = np.maximum(smallest, power_of_two_above(counts) // (2 * sizes_to_an_octave))
    return -(-np.maximum(counts, 1) // unit) * unit


def power_of_two_above(counts: Ids) -> Ids:
    return np.left_shift(1, np.frexp(counts)[1], dtype=np.int64)


def fixed_events(counts: Ids, usual: int) -> Ids:
    """Room for these numbers of events, which is the same unless ties make many more than `usual`."""
    return power_of_two_above(np.maximum(counts - 1, usual))
