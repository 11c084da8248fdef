"""One way to read a table, whether it is saved as CSV, JSON or Parquet."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from pipeline.readers.columns import find_decimal_mark, first_doubtful
from pipeline.readers.delimited import read_delimited
from pipeline.readers.files import Block, Stream, open_input, read_line
from pipeline.readers.jsonlines import (
    Fault,
    find_json,
    json_blocks,
    parse_block,
    read_json_lines,
    read_json_objects,
)
from pipeline.readers.layout import MIN_COLUMNS, SAMPLE_CELL, SAMPLE_ROWS, check_width, find_layout
from pipeline.readers.reading import Reading
from tgn_core.support.errors import TgnError

LISTED_NAMES = 12
SAMPLE_BYTES = 2**18
SAMPLE_LINES = 4  # even of long ones
PARQUET_MAGIC = b"PAR1"


class TableFile(ABC):
    """Columns are known by position, since their names may be missing or repeated."""

    names: list[str]
    has_header = True
    decimal_comma = False

    def __init__(self, path: Path) -> None:
        self.path = path

    def listing(self) -> str:
        """The columns, for a message."""
        if not self.has_header:
            return f"it has no header, and columns 0 to {len(self.names) - 1}"
        more = ", ..." * (len(self.names) > LISTED_NAMES)
        return f"it has {', '.join(map(repr, self.names[:LISTED_NAMES]))}{more}"

    @abstractmethod
    def read(
        self, columns: Sequence[int], reading: Reading, numeric: Collection[int] = ()
    ) -> Iterator[pa.Table]:
        """Yield `columns`, named by position, and each row's `line`. `numeric` is a hint for speed."""

    def settle_decimal_mark(self, columns: Sequence[int]) -> None:
        """Set `decimal_comma` by the columns that hold numbers. Others may hold lists or addresses."""
        return

    def without_comments(self, rows: pa.Table, reading: Reading) -> pa.Table:
        """For rows whose first column holds ids."""
        return rows

    def check_numbers(self, rows: pa.Table, columns: Sequence[int]) -> None:
        """Stop at a number that could be read in two ways. Only CSV has those."""
        return

    @cached_property
    def sample(self) -> pa.Table:
        """The first rows, with every column."""
        reading = Reading(file=str(self.path))
        for rows in self.read(range(len(self.names)), reading):
            return rows
        reading.check(0)
        raise TgnError(f"{self.path} has no rows. Give a file with events in it.")


def open_table(path: Path, min_columns: int = MIN_COLUMNS) -> TableFile:
    with open_input(path) as stream:
        if stream.peek().startswith(PARQUET_MAGIC):
            return ParquetFile(path)
        if find_json(stream):
            return JsonFile(path, stream)
        start = stream.read(SAMPLE_BYTES) + read_line(stream)
        start += b"".join(read_line(stream) for _ in range(SAMPLE_LINES - len(start.splitlines())))
    return DelimitedFile(path, start, min_columns)


class DelimitedFile(TableFile):
    def __init__(self, path: Path, start: bytes, min_columns: int) -> None:
        super().__init__(path)
        self.layout = layout = find_layout(start, str(path), min_columns)
        self.names, self.has_header = layout.names, layout.has_header
        self.shows_decimal_mark = False  # or else `decimal_comma` is only what is usual with this separator

    def settle_decimal_mark(self, columns: Sequence[int]) -> None:
        samples = (self.sample.column(i)[:SAMPLE_ROWS].drop_null().to_pylist() for i in columns)
        cells = [[cell[:SAMPLE_CELL].strip() for cell in sample] for sample in samples]
        self.decimal_comma, self.shows_decimal_mark = find_decimal_mark(cells, self.layout.separator)

    def without_comments(self, rows: pa.Table, reading: Reading) -> pa.Table:
        is_comment = pc.or_(*(pc.starts_with(rows["0"], mark) for mark in ("# ", "% ")))
        return reading.keep(rows, pc.invert(is_comment.fill_null(False)), "comment")

    def read(
        self, columns: Sequence[int], reading: Reading, numeric: Collection[int] = ()
    ) -> Iterator[pa.Table]:
        numeric = () if self.decimal_comma else numeric  # Arrow would take 1.234 for a little over one
        with reading.open(self.path) as stream:
            yield from read_delimited(stream, self.layout, columns, reading, numeric)

    def check_numbers(self, rows: pa.Table, columns: Sequence[int]) -> None:
        for position in () if self.shows_decimal_mark else columns:
            values = rows[str(position)]
            if (row := first_doubtful(values, self.decimal_comma)) >= 0:
                raise TgnError(
                    f"{self.path} line {rows['line'][row]}: the mark in {values[row].as_py()!r} could part "
                    "thousands or decimals. Save the file with commas between the columns, decimal points "
                    "and no thousands separators."
                )


class JsonFile(TableFile):
    def __init__(self, path: Path, stream: Stream) -> None:
        super().__init__(path)
        self.types: dict[str, pa.DataType] = {}
        self.numbers: set[str] = set()  # the fields that are written as such
        for _, record in read_json_objects(islice(json_blocks(stream, SAMPLE_BYTES), 1), Reading()):
            for name, value in record.items():
                if self.types.get(name, pa.null()) == pa.null():
                    self.types[name] = _json_type(value)
                    if type(value) in (int, float):
                        self.numbers.add(name)
        check_width(len(self.types), str(path))
        self.names = [name for name, kind in self.types.items() if kind is not None]
        if not self.names:
            raise TgnError(f"{path} has no rows. Save it as JSON Lines, with one object for each event.")

    def read(
        self, columns: Sequence[int], reading: Reading, numeric: Collection[int] = ()
    ) -> Iterator[pa.Table]:
        positions = {self.names[i]: str(i) for i in columns}
        types = {
            name: pa.string() if self.types[name] == pa.null() else self.types[name] for name in positions
        }
        floats = {self.names[i]: pa.float64() for i in numeric if self.names[i] in self.numbers}

        def parse(schema: pa.Schema, block: Block) -> tuple[pa.Table, list[Fault]]:
            rows, faults = parse_block(pa.schema(types | floats), block)
            return parse_block(schema, block) if faults and floats else (rows, faults)

        with reading.open(self.path) as stream:
            for rows in read_json_lines(stream, pa.schema(types), reading, parse):
                yield rows.rename_columns([*positions.values(), "line"])


def _json_type(value: Any) -> pa.DataType | None:
    """None for a nested value that no event has a use for."""
    if isinstance(value, list):
        return pa.list_(pa.float64()) if value and isinstance(value[0], int | float) else None
    return {type(None): pa.null(), bool: pa.bool_(), dict: None}.get(type(value), pa.string())


class ParquetFile(TableFile):
    BATCH_ROWS, BATCH_VALUES = 2**13, 2**23

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        with self._opened() as file:
            self.names = file.schema_arrow.names
        check_width(len(self.names), str(path))

    @contextmanager
    def _opened(self) -> Iterator[pq.ParquetFile]:
        try:
            with pq.ParquetFile(self.path, pre_buffer=False, buffer_size=2**16) as file:
                yield file
        except (pa.ArrowInvalid, OSError) as error:
            raise TgnError(
                f"{self.path} is packed, cut short or damaged. Give the whole Parquet file."
            ) from error

    def read(
        self, columns: Sequence[int], reading: Reading, numeric: Collection[int] = ()
    ) -> Iterator[pa.Table]:
        positions = {self.names[i]: str(i) for i in columns}
        line, size = 1, self.path.stat().st_size
        with self._opened() as file:
            height = max(1, min(self.BATCH_ROWS, self.BATCH_VALUES // _values_in_a_row(file.metadata)))
            for batch in file.iter_batches(height, columns=list(positions)):
                rows = {position: _plain(batch[name]) for name, position in positions.items()}
                yield pa.table(rows | {"line": line + np.arange(len(batch))})
                line += len(batch)
                reading.advance(size * len(batch) // file.metadata.num_rows)


def _values_in_a_row(metadata: pq.FileMetaData) -> int:
    """On average, counting each item of a list."""
    if not metadata.num_row_groups:
        return 1
    group = metadata.row_group(0)
    return sum(group.column(i).num_values for i in range(group.num_columns)) // max(group.num_rows, 1) or 1


def _plain(values: pa.Array) -> pa.Array:
    if pa.types.is_string_view(values.type):  # few of Arrow's functions take one
        return values.cast(pa.string())
    return values.dictionary_decode() if pa.types.is_dictionary(values.type) else values
