"""Each step's arrays within one buffer, so that a single copy takes them to a device."""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from numba import njit
from torch import Tensor

from tgn_core.data.graph import Ids
from tgn_core.inputs.batches import map_arrays, named_arrays
from tgn_core.inputs.blocks import bounds_of

ALIGNMENT = 256  # bytes


class Packed(NamedTuple):
    """A pinned buffer is copied while the host goes on. Torch reuses it only once that copy is done."""

    buffer: Tensor
    sizes: tuple[int, ...]  # each array's length
    layout: Any  # the inputs, with arrays of length 0

    def views(self, buffer: Tensor) -> Any:
        """The inputs as tensors that lie in a copy of the buffer."""
        sizes, start = iter(self.sizes), 0

        def view(_: str, empty: np.ndarray) -> Tensor:
            nonlocal start
            shape = next(sizes), *empty.shape[1:]
            part = buffer[start : start + empty.itemsize * math.prod(shape)]
            start += _aligned(len(part))
            return part.view(torch.from_numpy(empty).dtype).view(shape)

        return map_arrays(view, self.layout)


def pack(block: Any, pinned: bool) -> list[Packed]:
    arrays = [array for _, array in named_arrays(block)]
    widths = [math.prod(array.rows.shape[1:]) for array in arrays]
    sizes = np.column_stack([array.sizes for array in arrays])  # [steps, arrays]
    room = _aligned(sizes * widths * [array.rows.itemsize for array in arrays])
    starts = bounds_of(room.ravel())
    buffer = torch.empty(int(starts[-1]), dtype=torch.uint8, pin_memory=pinned)
    raw = buffer.numpy()
    for column, (array, width) in enumerate(zip(arrays, widths, strict=True)):
        rows, places = array.rows.ravel(), starts[column : -1 : len(arrays)] // array.rows.itemsize
        fill = np.full(len(sizes), array.fill, rows.dtype)
        _write_padded(raw.view(rows.dtype), places, rows, array.bounds, array.sizes, width, fill)
    layout = map_arrays(lambda _, array: array.rows[:0].copy(), block)
    steps = zip(buffer.split(room.sum(axis=1).tolist()), sizes.tolist(), strict=True)
    return [Packed(part, tuple(lengths), layout) for part, lengths in steps]


def _aligned(count: Any) -> Any:
    return -(-count // ALIGNMENT) * ALIGNMENT


@njit(cache=True, nogil=True)
def _write_padded(
    out: np.ndarray, places: Ids, rows: np.ndarray, bounds: Ids, sizes: Ids, width: int, fill: np.ndarray
) -> None:
    for step, place in enumerate(places):
        values, room = rows[width * bounds[step] : width * bounds[step + 1]], out[place:]
        for i in range(len(values)):
            room[i] = values[i]
        room[len(values) : width * sizes[step]] = fill[step]
