"""What a source needs to read an export again, or any other dataset in the official TGN's layout."""

import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from pipeline.readers.columns import to_numbers
from pipeline.readers.reading import Reading
from pipeline.readers.tabular import TableFile
from pipeline.support.export_files import RECORD, row_blocks
from tgn_core.support.errors import TgnError
from tgn_core.support.storage import check_version, read_json, settle

READABLE_FORMATS = ("tgn", "dyglib", "jodie")


def exported_tables(folder: Path) -> list[Path]:
    """The edge list among the files of an export. Any other folder has none."""
    record = _record(folder)
    if record and record["format"] not in READABLE_FORMATS:
        raise TgnError(
            f"{folder} is a {record['format']} export, which cannot be read back. Use --format tgn."
        )
    return [folder / name for name in record.get("files", ()) if name.endswith(".csv")]


def exported_shape(path: Path) -> tuple[bool, bool] | None:
    """Whether an edge list was exported from a bipartite graph, and whether from a directed one."""
    record = _record(path.parent)
    return (record["bipartite"], record["directed"]) if path.name in record.get("files", ()) else None


def companions(paths: Sequence[Path]) -> list[Path]:
    """The other files that reading these edge lists depends on."""
    records = [path.with_name(RECORD) for path in paths if exported_shape(path)]
    return [*filter(None, map(_matrix_beside, paths)), *records]


def _record(folder: Path) -> dict[str, Any]:
    """Empty unless the file is ours. Its name is a common one, and may be that of a user's whole dump."""
    settle(folder)
    if not (folder / RECORD).is_file():
        return {}
    with (folder / RECORD).open("rb") as file:
        record = read_json(folder / RECORD) if file.read(32).split()[:2] == [b"{", b'"format":'] else {}
    if "time_origin" not in record:
        return {}
    check_version(folder, record)
    return record


def with_edge_features(file: TableFile) -> TableFile:
    """An `ml_NAME.csv` gains the column `features` from the `ml_NAME.npy` beside it."""
    matrix = _matrix_beside(file.path)
    with_matrix = matrix and TableWithMatrix(file, matrix)
    return with_matrix if with_matrix and with_matrix.matrix.shape[1] else file


def _matrix_beside(path: Path) -> Path | None:
    stem = re.fullmatch(r"(ml_.+)\.csv(\.\w+)?", path.name, re.IGNORECASE)
    return matrix if stem and (matrix := path.with_name(f"{stem[1]}.npy")).is_file() else None


class TableWithMatrix(TableFile):
    def __init__(self, file: TableFile, matrix: Path) -> None:
        self.file, self.path, self.separator = file, file.path, file.separator
        self.names = [*file.names, "features"]
        self.mismatch = TgnError(
            f"{matrix} is not a matrix with a row for each `idx` of {file.path.name}. "
            "Restore both files, or move the matrix away to build without features."
        )
        try:
            self.idx = [name.lower() for name in file.names].index("idx")
            self.matrix = np.load(matrix, "r")
        except (ValueError, EOFError) as error:
            raise self.mismatch from error
        if getattr(self.matrix, "ndim", 0) != 2 or self.matrix.dtype.kind not in "biuf":
            raise self.mismatch

    def read(
        self, columns: Sequence[int], reading: Reading, numeric: Collection[int] = ()
    ) -> Iterator[pa.Table]:
        added, (height, width) = len(self.file.names), self.matrix.shape
        own = [i for i in columns if i != added]
        if added not in columns:
            yield from self.file.read(own, reading, numeric)
            return
        for table in self.file.read(own if self.idx in own else [*own, self.idx], reading, numeric):
            for block in row_blocks(len(table), width):
                rows = table[block]
                idx = to_numbers(rows[str(self.idx)]).to_numpy()
                if not ((idx >= 0) & (idx < height) & (idx == np.rint(idx))).all():
                    raise self.mismatch
                values = self.matrix[idx.astype(np.int64)].astype(np.float32, copy=False).ravel()
                yield rows.add_column(len(own), str(added), pa.FixedSizeListArray.from_arrays(values, width))
