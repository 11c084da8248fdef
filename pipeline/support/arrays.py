"""Arrays without nulls, to and from Arrow. Numbers stay on the same memory.

Arrow's own conversions import pandas if it is installed, which is a good part of a short command.
"""

import numpy as np
import pyarrow as pa


def as_numpy(numbers: pa.Array) -> np.ndarray:
    return np.from_dlpack(numbers)


def as_arrow(numbers: np.ndarray) -> pa.Array:
    kind = pa.from_numpy_dtype(numbers.dtype)
    return pa.Array.from_buffers(kind, len(numbers), [None, pa.py_buffer(np.ascontiguousarray(numbers))])


def as_strings(texts: list[str]) -> pa.Array:
    encoded = [text.encode() for text in texts]
    starts = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    return pa.StringArray.from_buffers(len(texts), pa.py_buffer(starts), pa.py_buffer(b"".join(encoded)))


def as_lists(matrix: np.ndarray) -> pa.Array:
    """A list for each row."""
    rows, width = matrix.shape
    if not width:  # Parquet has no fixed-size list of nothing
        return pa.ListArray.from_arrays(np.zeros(rows + 1, np.int32), matrix.ravel())
    return pa.FixedSizeListArray.from_arrays(matrix.ravel(), width)
