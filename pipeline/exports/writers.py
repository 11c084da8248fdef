"""Writers of the file types that formats share. None holds a second copy of a large matrix."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.csv
from numpy.typing import NDArray

from pipeline.exports.base import Writer
from pipeline.support.export_files import row_blocks
from pipeline.workers.parallel import map_on_threads
from tgn_core.data.graph import Floats
from tgn_core.support.progress import progress


def csv_writer(header: str, columns: Sequence[NDArray]) -> Writer:
    """Columns of numbers, each with the fewest digits that read back exactly. NaN is an empty cell."""

    def to_text(rows: slice) -> pa.Buffer:
        cells = {str(i): pa.array(column[rows], from_pandas=True) for i, column in enumerate(columns)}
        text = pa.BufferOutputStream()
        pyarrow.csv.write_csv(pa.table(cells), text, pyarrow.csv.WriteOptions(include_header=False))
        return text.getvalue()

    def write(file: BinaryIO) -> None:
        file.write(f"{header}\n".encode())
        blocks = row_blocks(len(columns[0]), len(columns))
        file.writelines(progress("Writing", map_on_threads(to_text, blocks), total=len(blocks)))

    return write


def padded_npy_writer(rows: int, width: int, blocks: Iterable[Floats] = ()) -> Writer:
    """A float32 matrix of [1 + rows, width]: a row of zeros, then the `blocks`, or without them all zeros."""

    def write(file: BinaryIO) -> None:
        header = {"descr": "<f4", "fortran_order": False, "shape": (1 + rows, width)}
        np.lib.format.write_array_header_1_0(file, header)
        end = file.tell() + 4 * (1 + rows) * width
        file.write(bytes(4 * width))
        file.writelines(np.ascontiguousarray(block, "<f4").data for block in blocks)
        file.truncate(end)  # zeros added this way take no time and no disk space

    return write


def npz_writer(arrays: Mapping[str, Any]) -> Writer:
    return lambda file: np.savez(file, **arrays)


def torch_writer(arrays: NDArray | dict[str, NDArray]) -> Writer:
    """A tensor, or a dictionary of them: what `torch.load` accepts without running pickled code."""
    import torch

    from tgn_core.engine.devices import as_tensor

    saved = (
        {name: as_tensor(each) for name, each in arrays.items()}
        if isinstance(arrays, dict)
        else as_tensor(arrays)
    )
    return lambda file: torch.save(saved, file)
