"""One way to read a table, whether it is saved as CSV, JSON or Parquet."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from pipeline.readers.columns import NumberFormat
from pipeline.readers.delimited import read_delimited
from pipeline.readers.files import Block, NoRows, open_input, read_line
from pipeline.readers.json_fields import WORDS, find_fields, flattened
from pipeline.readers.jsonlines import Fault, find_json, parse_block, read_json_lines
from pipeline.readers.layout import MIN_COLUMNS, check_width, find_layout
from pipeline.readers.reading import Reading
from tgn_core.support.errors import TgnError

LISTED_NAMES = 20
SAMPLE_BYTES = 2**18
SAMPLE_LINES = 4  # even of long ones
PARQUET_MAGIC = b"PAR1"
PARTITION = re.compile(r"(\w+)=(.*)")


class TableFile(ABC):
    """Columns are known by position, since their names may be missing or repeated."""

    path: Path
    names: list[str]
    has_header = True
    derived: Collection[int] = ()  # nested fields, and the columns in folder names
    separator = ""  # of CSV
    konect_shape = ""  # `bip`, `sym` or `asym`, from the first line of a file in KONECT's layout

    @abstractmethod
    def read(
        self, columns: Sequence[int], reading: Reading, numeric: Collection[int] = ()
    ) -> Iterator[pa.Table]:
        """Yield `columns`, named by position, and each row's `line`. `numeric` is a hint for speed."""

    @cached_property
    def sample(self) -> pa.Table:
        """The first rows, with every column."""
        reading = Reading(file=str(self.path))
        for rows in self.read(range(len(self.names)), reading):
            return rows
        reading.check(0)
        raise NoRows.of(self.path)

    def blocks(self, columns: Sequence[int]) -> Iterator[pa.Table]:
        """A look at whole columns, for what the first rows cannot settle."""
        return self.read(columns, Reading())

    def number_format(self, columns: Sequence[int]) -> NumberFormat:
        """By the given columns alone, since others may hold lists or addresses."""
        first_block = [self.sample.column(i) for i in columns]
        return NumberFormat(self.path, self.separator, first_block, partial(self.blocks, columns))

    def listing(self) -> str:
        """The columns, for a message."""
        if not self.has_header:
            return f"it has no header, and columns 0 to {len(self.names) - 1}"
        more = ", ..." * (len(self.names) > LISTED_NAMES)
        return f"it has {', '.join(map(repr, self.names[:LISTED_NAMES]))}{more}"


def open_table(path: Path, min_columns: int = MIN_COLUMNS, separator: str | None = None) -> TableFile:
    folders = list(takewhile(bool, (PARTITION.fullmatch(folder.name) for folder in path.absolute().parents)))
    file: TableFile
    with open_input(path) as stream:
        if stream.peek().startswith(PARQUET_MAGIC):
            file = ParquetFile(path)
        elif find_json(stream):
            file = JsonFile(path)
        else:
            start = stream.read(SAMPLE_BYTES) + read_line(stream)
            start += b"".join(read_line(stream) for _ in range(SAMPLE_LINES - len(start.splitlines())))
            file = DelimitedFile(path, start, 2 if folders else min_columns, separator)
    values = {match[1]: unquote(match[2]) for match in folders if match and match[1] not in file.names}
    return Partition(file, values) if values and file.has_header else file


class DelimitedFile(TableFile):
    def __init__(self, path: Path, start: bytes, min_columns: int, separator: str | None) -> None:
        self.layout = layout = find_layout(start, str(path), min_columns, separator)
        self.path, self.names = path, layout.names
        self.has_header, self.separator = layout.has_header, layout.separator
        if konect := re.match(rb"\W*% ?(bip|sym|asym)\b", start):
            self.konect_shape = konect[1].decode()

    def read(
        self, columns: Sequence[int], reading: Reading, numeric: Collection[int] = ()
    ) -> Iterator[pa.Table]:
        with reading.open(self.path) as stream:
            yield from read_delimited(stream, self.layout, columns, reading, numeric)


class JsonFile(TableFile):
    def __init__(self, path: Path, with_word_lists: bool = False) -> None:
        """No event has a use for a list of words, but a node may."""
        self.path = path
        self.fields = {
            name: field for name, field in find_fields(path).items() if with_word_lists or field.type != WORDS
        }
        if not self.fields:
            raise TgnError(f"{path} has no rows. Save it as JSON Lines, with one object for each event.")
        self.names = list(self.fields)
        self.derived = {i for i, field in enumerate(self.fields.values()) if len(field.keys) > 1}

    def read(
        self, columns: Sequence[int], reading: Reading, numeric: Collection[int] = ()
    ) -> Iterator[pa.Table]:
        positions = {self.names[i]: str(i) for i in columns}
        fields = {name: self.fields[name] for name in positions}
        types = {name: field.type for name, field in fields.items()}
        floats = {self.names[i]: pa.float64() for i in numeric if fields[self.names[i]].is_number}
        is_nested = any(i in self.derived for i in columns)

        def parse(schema: pa.Schema, block: Block) -> tuple[pa.Table, list[Fault]]:
            block = flattened(block, fields) if is_nested else block
            rows, faults = parse_block(pa.schema(types | floats), block)
            return parse_block(schema, block) if faults and floats else (rows, faults)

        with reading.open(self.path) as stream:
            for rows in read_json_lines(stream, pa.schema(types), reading, parse):
                yield rows.rename_columns([*positions.values(), "line"])


class ParquetFile(TableFile):
    BATCH_ROWS, BATCH_VALUES = 2**13, 2**23

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._opened() as file:
            own = list(file.schema_arrow)
        self.keys = [(field.name,) for field in own] + [keys for field in own for keys in _nested(field)]
        self.names, self.derived = list(map(".".join, self.keys)), range(len(own), len(self.keys))
        self.has_header = self.names != list(map(str, range(len(self.names))))
        check_width(len(self.names), str(path))
        if len({field.name for field in own}) < len(own):
            raise TgnError(f"{path} has several columns of one name. Rename or remove all but one.")
        if not own:
            raise NoRows.of(path)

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
        line, size = 1, self.path.stat().st_size
        with self._opened() as file:
            height = max(1, min(self.BATCH_ROWS, self.BATCH_VALUES // _values_in_a_row(file.metadata)))
            for batch in file.iter_batches(height, columns=list({self.keys[i][0] for i in columns})):
                rows = {str(i): _column(batch, *self.keys[i]) for i in columns}
                reading.count(len(batch))
                yield pa.table(rows | {"line": line + np.arange(len(batch))})
                line += len(batch)
                reading.advance(size * len(batch) // file.metadata.num_rows)


def _nested(field: pa.Field) -> Iterator[tuple[str, ...]]:
    for child in field.type if pa.types.is_struct(field.type) else ():
        yield from ((field.name, *keys) for keys in [*_nested(child)] or [(child.name,)])


def _values_in_a_row(metadata: pq.FileMetaData) -> int:
    """On average, counting each item of a list."""
    if not metadata.num_row_groups:
        return 1
    group = metadata.row_group(0)
    return sum(group.column(i).num_values for i in range(group.num_columns)) // max(group.num_rows, 1) or 1


def _column(batch: pa.RecordBatch, name: str, *inner: str) -> pa.Array:
    values = pc.struct_field(batch[name], list(inner)) if inner else batch[name]
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    is_view = pa.types.is_string_view(values.type)  # few of Arrow's functions take one
    return values.cast(pa.string()) if is_view else values


class Partition(TableFile):
    """A file under folders such as `year=2024`, as Spark, Arrow and DuckDB write them, has those columns."""

    def __init__(self, file: TableFile, values: dict[str, str]) -> None:
        self.file, self.path, self.separator = file, file.path, file.separator
        self.names = [*file.names, *values]
        self.values = {
            i: pa.scalar(None if value == "__HIVE_DEFAULT_PARTITION__" else value, pa.string())
            for i, value in enumerate(values.values(), len(file.names))
        }
        self.derived = {*file.derived, *self.values}

    def read(
        self, columns: Sequence[int], reading: Reading, numeric: Collection[int] = ()
    ) -> Iterator[pa.Table]:
        for rows in self.file.read([i for i in columns if i not in self.values] or [0], reading, numeric):
            found = {
                str(i): pa.repeat(self.values[i], len(rows)) if i in self.values else rows[str(i)]
                for i in columns
            }
            yield pa.table(found | {"line": rows["line"]})
