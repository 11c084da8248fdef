"""A site's records by field name: as published in JSON Lines, or saved again as CSV, JSON or Parquet."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pyarrow as pa

from pipeline.readers.columns import to_numbers
from pipeline.readers.dated_lines import parse_inside
from pipeline.readers.delimited import read_delimited
from pipeline.readers.files import Stream
from pipeline.readers.jsonlines import find_json, read_json_lines
from pipeline.readers.layout import Layout, find_layout
from pipeline.readers.reading import Reading
from pipeline.readers.tabular import PARQUET_MAGIC, TableFile, open_table
from pipeline.readers.times import to_seconds
from tgn_core.support.errors import TgnError
from tgn_core.support.ids import to_keys, to_text

JSON_KEY = re.compile(rb'"([\w ]+)"\s*:')
QUOTED_FIELD = re.compile(rb'"(\w+)"\s*:\s*"')

# How to read a field: its type in JSON, and its conversion.
KEY = pa.string(), to_keys
TEXT = pa.string(), to_text
TIME = pa.string(), to_seconds
NUMBER = pa.float64(), partial(to_numbers, decimal_comma=True)  # too small to have thousands


def field_name(header: str) -> str:
    return header.lower().replace(" ", "_")


def csv_layout(start: bytes, name: str) -> Layout:
    """From the first bytes of a file, whose last line may be cut."""
    return find_layout(start[: max(start.rfind(b"\n"), start.rfind(b"\r")) + 1], name)


class Records:
    """A file, or one member of an archive. `fields` is empty if it holds no records, as with a PDF."""

    def __init__(self, path: Path, stream: Stream) -> None:
        self.stream = stream
        self.table: TableFile | None = None
        self.layout: Layout | None = None
        self.names: list[str] = []
        self.refusal: TgnError | None = None  # why there are no fields
        self.start = start = stream.peek()
        if start.startswith(PARQUET_MAGIC):
            self.table = open_table(path)
            self.names = self.table.names
        elif find_json(stream):
            self.names = [name.decode() for name in dict.fromkeys(JSON_KEY.findall(start))]
        else:
            try:
                self.layout = csv_layout(start, stream.name)
                self.names = self.layout.names
            except TgnError as error:
                self.refusal = error
        self.fields: dict[str, str] = {}  # to the file's own spelling
        for name in self.names:
            self.fields.setdefault(field_name(name), name)

    def read(self, reading: Reading, **wanted: tuple) -> Iterator[pa.Table]:
        """Yield each row's `line`, and the wanted fields as KEY, TEXT, TIME or NUMBER; null if absent."""
        if self.table or self.layout:
            positions = {
                field: self.names.index(self.fields[field]) for field in wanted if field in self.fields
            }
            names = {field: str(position) for field, position in positions.items()}
            columns = list(positions.values())
            if self.table:
                batches = self.table.read(columns, reading)
            elif self.layout:
                batches = read_delimited(self.stream, self.layout, columns, reading)
        else:
            names = {field: self.fields.get(field, field) for field in wanted}
            quoted = {name.decode() for name in QUOTED_FIELD.findall(self.start)}
            schema = pa.schema(
                (names[field], pa.string() if names[field] in quoted else kind)
                for field, (kind, _) in wanted.items()
            )
            batches = read_json_lines(self.stream, schema, reading, partial(parse_inside, reading.window))
        for rows in batches:
            found = {
                field: convert(rows[names[field]] if field in names else pa.nulls(len(rows), kind))
                for field, (kind, convert) in wanted.items()
            }
            yield pa.table(found | {"line": rows["line"]})
