"""A step's arrays within one buffer, so that a single copy takes them to a device."""

from itertools import accumulate
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tgn_core.inputs.batches import map_arrays, named_arrays

ALIGNMENT = 256  # bytes


class Packed:
    """A pinned buffer is copied while the host goes on. Torch reuses it only once that copy is done."""

    def __init__(self, inputs: Any, pinned: bool) -> None:
        arrays = [array for _, array in named_arrays(inputs)]
        self.shapes = tuple(array.shape for array in arrays)
        self._starts = [0, *accumulate(-(-array.nbytes // ALIGNMENT) * ALIGNMENT for array in arrays)]
        self._layout = map_arrays(lambda _, a: torch.from_numpy(np.empty(0, a.dtype)).dtype, inputs)
        self._sizes = [array.nbytes for array in arrays]
        self.buffer = torch.empty(self._starts[-1], dtype=torch.uint8, pin_memory=pinned)
        raw = self.buffer.numpy()
        for start, array in zip(self._starts, arrays, strict=False):
            raw[start : start + array.nbytes].view(array.dtype).reshape(array.shape)[...] = array

    def views(self, buffer: Tensor) -> Any:
        """The inputs as tensors that lie in a copy of the buffer."""
        places = zip(self._starts, self._sizes, self.shapes, strict=False)

        def view(_: str, dtype: torch.dtype) -> Tensor:
            start, size, shape = next(places)
            return buffer[start : start + size].view(dtype).view(shape)

        return map_arrays(view, self._layout)
