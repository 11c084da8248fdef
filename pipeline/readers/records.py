"""A site's records by field name: as published in JSON Lines, or saved again as CSV, JSON or Parquet."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.readers.columns import GAP, decimal_mark, may_contain, to_numbers
from pipeline.readers.dated_lines import parse_inside
from pipeline.readers.delimited import read_delimited
from pipeline.readers.files import Stream
from pipeline.readers.ids import SPREADSHEET_ERRORS
from pipeline.readers.jsonlines import find_json, read_json_lines
from pipeline.readers.layout import Layout, find_layout
from pipeline.readers.reading import Reading
from pipeline.readers.tabular import PARQUET_MAGIC, TableFile, open_table
from pipeline.readers.times import SiteTimes
from tgn_core.support.errors import TgnError
from tgn_core.support.ids import is_text, to_keys, to_text

JSON_KEY = re.compile(rb'"([\w ]+)"\s*:')
QUOTED_FIELD = re.compile(rb'"(\w+)"\s*:\s*"')
LIST_FIELD = re.compile(rb'"(\w+)"\s*:\s*\[')

# How to read a field
KEY, TEXT, TIME, NUMBER, ITEMS = "key", "text", "time", "number", "items"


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

    def read(self, reading: Reading, **wanted: str) -> Iterator[pa.Table]:
        """Yield each row's `line`, and the wanted fields as KEY, TEXT and so on; null if absent."""
        types = {field: pa.float64() if kind == NUMBER else pa.string() for field, kind in wanted.items()}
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
            lists = {name.decode() for name in LIST_FIELD.findall(self.start)} - quoted
            types |= {field: pa.list_(pa.string()) for field in lists if wanted.get(field) == ITEMS}
            schema = pa.schema(
                (name, pa.string() if name in quoted else types[field]) for field, name in names.items()
            )
            batches = read_json_lines(self.stream, schema, reading, partial(parse_inside, reading.window))
        ways: dict[str, Callable[[pa.Array], pa.Array]] = {
            KEY: to_keys,
            TEXT: partial(_undamaged_texts, reading) if self.layout else to_text,
            TIME: SiteTimes().seconds,
            ITEMS: _items,
        }
        for rows in batches:
            found = {}
            for field, kind in wanted.items():
                cells = rows[names[field]] if field in names else pa.nulls(len(rows), types[field])
                found[field] = _numbers(reading, field, cells) if kind == NUMBER else ways[kind](cells)
            yield pa.table(found | {"line": rows["line"]})


def _undamaged_texts(reading: Reading, cells: pa.Array) -> pa.Array:
    is_lost = pc.is_in(texts := to_text(cells), pa.array(SPREADSHEET_ERRORS))
    reading.note("Took a spreadsheet's error, such as #NAME?, for no text", lost := pc.sum(is_lost).as_py())
    return pc.if_else(is_lost, None, texts) if lost else texts


def _items(cells: pa.Array) -> pa.Array:
    """As `Bars, Pizza`, whether they are saved so, as a list, or as a list's text."""
    if pa.types.is_nested(cells.type):
        return pc.binary_join(cells.cast(pa.list_(pa.string())), ", ")
    return pc.replace_substring_regex(to_text(cells), r"""^\[['"]?|['"]?\]$|['"](, ?)['"]""", r"\1")


def _numbers(reading: Reading, field: str, cells: pa.Array) -> pa.Array:
    # These are too small to have thousands, so the mark in 4,500 or 4.500 parts decimals.
    has_comma = is_text(cells) and may_contain(cells, b",") and decimal_mark(cells) != "."
    numbers = to_numbers(cells, has_comma)
    if numbers.null_count > cells.null_count and is_text(cells):
        is_gap = pc.match_substring_regex(to_keys(cells.filter(numbers.is_null())), GAP)
        reading.note(f"Left {field!r} empty where it is no number", pc.sum(pc.invert(is_gap)).as_py())
    return numbers


def lacking(fields: Collection[str], needed: Iterable[str]) -> str:
    """All the `needed` fields that are not there, for a message. Empty if none is."""
    return ", ".join(repr(field) for field in needed if field not in fields)
