"""Reading CSV and its relatives, once their `Layout` is known."""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import partial, reduce
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from pipeline.readers.files import MAX_RECORD_BYTES, Block, Stream, line_blocks, parse_blocks, read_line
from pipeline.readers.layout import (
    COMMENT,
    DATA_CELL,
    MIN_COLUMNS,
    Layout,
    not_text,
    single_spaces,
)
from pipeline.readers.reading import Reading
from tgn_core.support.errors import TgnError
from tgn_core.support.ids import is_text

MARKED_LINE = re.compile(rb"(?m)^[#%] ")
TEXT_NAME = re.compile(r"(?i).*(text|body|title|content)")


class Parsed(NamedTuple):
    rows: pa.Table
    faults: list[tuple[int, str]]
    comments: int  # those that are not among the rows
    marked: np.ndarray  # the lines that start as comments do
    records: int  # all but the empty ones


def read_delimited(
    stream: Stream, layout: Layout, columns: Sequence[int], reading: Reading, numeric: Collection[int] = ()
) -> Iterator[pa.Table]:
    """Yield the given columns as text, named by position, and each row's `line`.

    `numeric` columns come as float64 instead wherever they parse as such, which is quicker.
    """
    for _ in range(layout.skipped_lines):
        read_line(stream)
    parse = partial(_parse_block, layout, list(dict.fromkeys(columns)), numeric, stream.name)
    doubtful: list[str] = []  # whole rows that may be commented out, or have an id such as `# 1 Nails`
    for parsed in parse_blocks(parse, _record_blocks(stream, layout)):
        reading.count(parsed.records)
        reading.drop("comment", parsed.comments)
        for fault in parsed.faults:
            reading.unreadable(*fault)
        rows = (
            _without_headers(parsed.rows, layout, stream.name, reading) if layout.has_header else parsed.rows
        )
        if len(parsed.marked):
            is_comment = np.isin(rows["line"], parsed.marked)
            if "0" in rows.column_names and is_text(rows["0"]):
                cells = rows["0"].filter(is_comment).to_pylist()
                doubtful += [cell for cell in cells if not DATA_CELL.match(cell[2:])]
            rows = reading.keep(rows, pa.array(~is_comment), "comment")
        if len(rows):
            yield rows
    if len(doubtful) > 1:
        raise TgnError(
            f"{stream.name} has {len(doubtful):,} whole rows that start as comments do, such as "
            f"{doubtful[0][:40]!r}. Put those ids in quotation marks, or remove the rows."
        )


def _without_headers(rows: pa.Table, layout: Layout, name: str, reading: Reading) -> pa.Table:
    """Files that were joined end to end each bring their header."""
    is_header = is_same = pa.scalar(True)
    for position in (compared := rows.drop_columns("line").column_names[:MIN_COLUMNS]):
        if not is_text(rows[position]):
            return rows
        cells = pc.utf8_trim(rows[position], "\ufeff#% ").fill_null("")
        own = layout.names[int(position)]
        is_header = pc.and_(is_header, pc.is_in(cells, pa.array([*filter(None, layout.names), own])))
        if not pc.any(is_header).as_py():
            return rows
        is_same = pc.and_(is_same, pc.equal(cells, own))
    if len(compared) == MIN_COLUMNS and len(lines := rows["line"].filter(pc.and_not(is_header, is_same))):
        raise TgnError(
            f"{name} line {lines[0]}: the header comes again, in another order. Give the parts of "
            "this file as files of their own."
        )
    return reading.keep(rows, pc.invert(is_same), "repeated header")


def _record_blocks(stream: Stream, layout: Layout) -> Iterator[Block]:
    """Blocks that never end inside a quoted value."""
    separator = re.escape(layout.delimiter.encode())
    # A value of several lines ends at a separator. Else a stray mark would swallow the rows up to the next.
    quoted = rb'"(?:[^"]++|"")*+"(?= *[%s\r\n])|"(?:[^"\r\n]++|"")*+"' % separator
    closed = re.compile(rb'(?:[^"]++|(?<=[^%s\r\n])"|%s)*+' % (separator, quoted))
    held = Block(b"", layout.skipped_lines + 1, 0)
    for block in line_blocks(stream):
        data = held.data + block.data
        if layout.separator != layout.delimiter:
            data = data.replace(layout.separator.encode(), layout.delimiter.encode())
        end = closed.match(data).end() if b'"' in data else len(data)  # type: ignore[union-attr]
        held = Block(data, held.first_line, held.lines + block.lines)
        if end == len(data):
            yield held
            held = Block(b"", held.first_line + held.lines, 0)
        elif len(data) - end > MAX_RECORD_BYTES:
            break
    if held.data:
        line = held.first_line + held.data.count(b"\n", 0, end)
        raise TgnError(f"{stream.name} line {line}: a quotation mark is never closed. Close or remove it.")


def _tidy(data: bytes, layout: Layout) -> bytes:
    """The same lines, as Arrow's parser takes them."""
    if layout.separator == " ":
        data = single_spaces(data)
        if b"#" in data or b"%" in data:  # a comment may have as many words as there are columns
            data = re.sub(rb"(?m)^[#%] [^\r\n]*", b"#", data)
    elif layout.spaced_quotes:
        separator = re.escape(layout.delimiter.encode())
        data = re.sub(rb'(?<![^%s\r\n]) *("(?:[^"]++|"")*+")' % separator, rb"\1", data)
    return data


def _parse_block(
    layout: Layout, columns: list[int], numeric: Collection[int], name: str, block: Block
) -> Parsed:
    data = _tidy(block.data, layout)
    invalid: list[pyarrow.csv.InvalidRow] = []

    def skip(row: pyarrow.csv.InvalidRow) -> str:
        invalid.append(row)
        return "skip"

    try:
        data.isascii() or data.decode()
        rows = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(
                use_threads=False,
                block_size=len(data) + 1,
                column_names=list(map(str, range(len(layout.names)))),
            ),
            pyarrow.csv.ParseOptions(
                delimiter=layout.delimiter,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=skip,
            ),
            pyarrow.csv.ConvertOptions(
                include_columns=list(map(str, columns)),
                column_types={str(i): pa.float64() if i in numeric else pa.string() for i in columns},
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    except (UnicodeDecodeError, pa.ArrowInvalid) as error:
        if numeric:
            return _parse_block(layout, columns, (), name, block)
        raise not_text(name) from error

    lines = _first_lines(data, layout, len(rows) + len(invalid), block)
    if layout.separator in "\t|" and len(lines) < block.lines:  # such files often have no quoting at all
        _check_no_rows_in_quotes(data, lines, layout, name)
    filled = [row for row in invalid if row.text.strip(f"\t;|, {layout.delimiter}")]
    faults = [
        (int(lines[row.number - 1]), f"{row.actual_columns} columns, not {row.expected_columns}")
        for row in filled
        if not COMMENT.match(row.text)
    ]
    cells = rows.columns
    rows = rows.append_column("line", pa.array(np.delete(lines, [row.number - 1 for row in invalid])))
    if all(column.null_count for column in cells):  # there may be empty rows
        rows = rows.filter(reduce(pc.or_, (column.is_valid() for column in cells)))
    marked = _marked_lines(data, block.first_line) if not TEXT_NAME.fullmatch(layout.names[0]) else []
    return Parsed(rows, faults, len(filled) - len(faults), np.array(marked), len(rows) + len(filled))


def _marked_lines(data: bytes, first_line: int) -> list[int]:
    """Those that start with `#` or `%` and a space. A quoted id such as "# 1 Nails" does not."""
    if not (b"#" in data or b"%" in data) or not (MARKED_LINE.match(data) or re.search(rb"\n[#%] ", data)):
        return []
    return [line for line, text in enumerate(data.splitlines(), first_line) if MARKED_LINE.match(text)]


def _check_no_rows_in_quotes(data: bytes, starts: np.ndarray, layout: Layout, name: str) -> None:
    def is_row(line: bytes) -> bool:
        cells = line.decode().split(layout.delimiter)
        return len(cells) == len(layout.names) and any(map(DATA_CELL.match, cells))

    lines = dict(enumerate(data.splitlines(), starts[0]))
    for start, end in pairwise([*starts.tolist(), starts[0] + len(lines)]):
        if end - start > 1 and all(is_row(lines[line]) for line in range(start, end) if lines[line]):
            raise TgnError(
                f"{name} line {start}: a quotation mark takes the next rows into one "
                "value. Remove the mark, or save the file with its texts quoted."
            )


def _first_lines(data: bytes, layout: Layout, records: int, block: Block) -> np.ndarray:
    """The line on which each record starts."""
    if records == block.lines:
        return block.first_line + np.arange(records)
    separator = re.escape(layout.delimiter.encode())
    record = rb'(?:[^"\r\n]++|(?<=[^%s\r\n])"|"(?:[^"]++|"")*+")*+(?:\r\n|\r|\n)' % separator
    heights = [len(text.splitlines()) for text in re.findall(record, data)]
    return block.first_line + np.cumsum([0, *np.resize(heights, records)])[:-1]
