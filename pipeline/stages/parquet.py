"""Writing a Parquet file a table at a time."""

from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from pipeline.support.arrays import as_arrow, as_numpy

ROW_GROUP_BYTES = 2**23
CELL_BYTES = 8
ZERO = as_arrow(np.zeros(1, np.int32))[0]


class TableWriter:
    """Takes its columns from the first table. The file depends on the rows alone, not on how they were cut.

    A thread compresses and writes one row group while the caller makes the next.
    """

    def __init__(self, path: Path, compression: str = "snappy") -> None:
        self.path, self.compression = path, compression
        self.rows = 0
        self._held: list[pa.Table] = []
        self._held_bytes = 0
        self._writer: pq.ParquetWriter | None = None
        self._thread = ThreadPoolExecutor(1)
        self._writing: Future[None] | None = None

    def write(self, rows: pa.Table) -> None:
        if self._writer is None:
            self._writer = pq.ParquetWriter(
                self.path,
                rows.schema,
                compression=self.compression,
                use_dictionary=False,
                write_statistics=False,
            )
        schema = self._writer.schema
        rows = rows if rows.schema == schema else rows.select(schema.names).cast(schema)
        self.rows += len(rows)
        ends = self._held_bytes + np.cumsum(_row_sizes(rows))
        while (last := int(np.searchsorted(ends, ROW_GROUP_BYTES))) < len(rows):
            self._held.append(rows[: last + 1])
            self._flush()
            rows, ends = rows[last + 1 :], ends[last + 1 :] - ends[last]
        if len(rows):
            self._held.append(rows)
            self._held_bytes = int(ends[-1])

    def _flush(self) -> None:
        if self._writer and self._held:
            # In one piece, since the writer would end its pages by the pieces.
            group, self._held, self._held_bytes = pa.concat_tables(self._held).combine_chunks(), [], 0
            self._wait()
            self._writing = self._thread.submit(self._writer.write_table, group)

    def _wait(self) -> None:
        if self._writing:
            self._writing.result()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        if self._writer:
            with self._writer, self._thread:
                self._flush()
                self._wait()


def _row_sizes(rows: pa.Table) -> np.ndarray:
    """Roughly the bytes in each row."""
    sizes = np.full(len(rows), CELL_BYTES * rows.num_columns)
    for column in rows.columns:
        if column.type in (pa.string(), pa.large_string()):
            sizes += as_numpy(pc.coalesce(pc.binary_length(column), ZERO).combine_chunks())
        elif pa.types.is_fixed_size_list(column.type):
            sizes += column.type.list_size * column.type.value_type.byte_width
    return sizes
