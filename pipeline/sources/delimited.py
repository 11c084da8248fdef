"""Reading CSV and its relatives, with any common separator and whatever stands above the table."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from pipeline.parallel import map_on_threads
from pipeline.sources.columns import decimal_marks, hints_at_thousands, is_text
from pipeline.sources.files import MAX_RECORD_BYTES, Block, Stream, line_blocks, read_line
from pipeline.sources.reading import Reading
from tgn_core.data.dataset import MAX_FEATURES
from tgn_core.errors import TgnError

SEPARATORS = "\t;|, "  # of two that fit equally well, the earlier is less likely to be part of a value
SAMPLE_BYTES = 2**18
SAMPLE_ROWS = 200
SAMPLE_CELL = 1_000  # characters
MIN_COLUMNS = 3  # a source, a destination and a time
MAX_COLUMNS = 2 * MAX_FEATURES
COMMENT = re.compile(r"[#%]+(\s|$|\w+:)")  # but #tag may be an id
MONTH = r"\b(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\b"
# A number, a time or a date, so no column's name
DATA_CELL = re.compile(rf"[+-]?\.?\d[\d.,:/\sTZeE+-]*$|.*\d:\d\d|(?=.*{MONTH})\D*\d+\D+\d\d")
NO_VALUE = re.compile(r"(?i)#?n/?a|nan|nat|null|none|#[\w/]+[!?]|[-?]")
TIME_NAME = re.compile(r"(?i)ts?|.*(time|date|created|when).*")
DATE_THEN_TIME = re.compile(r"(?m)(^| )\d+([-/.]\d+){2} \d\d?:\d\d")

Rows = list[tuple[int, list[str]]]  # the cells of each, after the count of lines above it


@dataclass(frozen=True)
class Layout:
    separator: str
    names: list[str]  # "0", "1", ... where the file has no header
    has_header: bool
    skipped_lines: int  # before the first row of data
    spaced_quotes: bool  # as in "a", "b"
    decimal_comma: bool
    shows_decimal_mark: bool  # or else `decimal_comma` is only what is usual with this separator


def find_layout(start: bytes, name: str, min_columns: int = MIN_COLUMNS) -> Layout:
    """Work out a table's layout from its first lines."""
    text = start.decode("utf-8-sig", errors="replace")
    if "\0" in text and ("\0" in text[:8] or "\N{REPLACEMENT CHARACTER}" in text):  # UTF-16, or binary
        raise _not_text(name)
    samples = {separator: _sample(text, separator) for separator in SEPARATORS}
    widths = {separator: _usual_width(rows, min_columns) for separator, rows in samples.items()}
    # Spaces also part words, and dates from times, so they must fit clearly better to be chosen.
    separator = max(SEPARATORS, key=lambda each: widths[each][1] * (0.5 if each == " " else 1))
    rows, (width, share) = samples[separator], widths[separator]
    if not share:
        parts = ", ".join(["a source", "a destination", "a time"][:min_columns])
        raise TgnError(f"{name} has no rows of {min_columns} or more columns. Each row needs {parts}.")

    check_width(width, name)

    lines, cells = zip(*rows, strict=True)
    first = _first_data_row(cells, width, min_columns)
    if first >= len(rows):
        raise TgnError(f"{name} has a header but no rows. Give a file with events in it.")
    spaced_quotes = f'{separator} "' in text and rows != _sample(text, separator, skip_spaces=False)
    data = [row for row in cells[first:] if len(row) == width]
    spelling = spaced_quotes, *_decimal_mark(data, separator)
    for i in reversed(range(first)):
        is_prose = separator == " " and cells[i][0] in ("#", "%")  # its words may be as many as the columns
        names = _with_each_feature([cell.lstrip("#% ") for cell in cells[i]], cells[first])
        if (
            len(names) == width
            and _filled(names) >= min_columns
            and not (is_prose or _resembles(names, data))
        ):
            return Layout(separator, names, True, lines[i + 1], *spelling)
    if separator == " " and DATE_THEN_TIME.search(" ".join(cells[first])) and '"' not in text:
        raise TgnError(
            f"{name} has spaces both inside its times and between its columns. Use commas or tabs."
        )
    while first and (_is_broken_row(cells[first - 1], min_columns) or _resembles(cells[first - 1], data)):
        first -= 1  # so that it is counted
    return Layout(separator, list(map(str, range(width))), False, lines[first], *spelling)


def check_width(columns: int, name: str) -> None:
    if columns > MAX_COLUMNS:
        raise TgnError(
            f"{name} has {columns:,} columns, over the limit of {MAX_COLUMNS:,}. "
            "Save it with a row for each event, and only the columns that you need."
        )


def _decimal_mark(rows: Sequence[list[str]], separator: str) -> tuple[bool, bool]:
    """Whether it is a comma, and whether the rows show that beyond doubt."""
    columns = [list(filter(None, column)) for column in zip(*rows, strict=True)]
    marks = decimal_marks(columns)
    if marks == {"."}:
        return False, True
    if marks == {","}:
        return True, separator != ","  # there "1,2" may be a list
    return separator == ";" or (
        separator != "," and not marks and any(map(hints_at_thousands, columns))
    ), False


def _resembles(cells: list[str], data: Sequence[list[str]]) -> bool:
    """Tells a row of data that has a word for its time from a header: its ids are like those below it."""
    if not data or len(cells) != len(data[0]) or any(map(TIME_NAME.fullmatch, cells)):
        return False
    if re.fullmatch(r"(\D+)1 (?:\1)2", " ".join(cells[:2])):  # as in user1, user2
        return False
    shape = partial(re.sub, r"\d+", "0")
    below = {shape(cell) for row in data if _is_data(row) for cell in row[:MIN_COLUMNS]}
    first = cells[:MIN_COLUMNS]
    return sum(shape(cell) in below for cell in first if cell) > 1 or any(
        NO_VALUE.fullmatch(cell) and DATA_CELL.match(value)
        for cell, value in zip(first, data[0], strict=False)
    )


def _first_data_row(rows: Sequence[list[str]], width: int, min_columns: int) -> int:
    full = [i for i, row in enumerate(rows) if len(row) == width and _filled(row) >= min_columns]
    first = next((i for i in full if _is_data(rows[i])), None)
    if first is None or first > full[0] + 1 + sum(bool(COMMENT.match(rows[i][0])) for i in full):
        return full[0] + 1  # no number or time marks it
    # A header may have numbers for some names, as pandas gives to the columns of a matrix.
    if first == full[0] and _is_numbered_header(rows[first]):
        return first + 1
    # A title may have a date in it, and as many words as there are columns.
    if len(following := [i for i in full if i > first][:2]) == 2:
        title, header, data = ([bool(DATA_CELL.match(cell)) for cell in rows[i]] for i in (first, *following))
        if not any(header) and any(data) and title != data:
            return following[0] + 1
    return first


def _filled(cells: list[str]) -> int:
    return sum(map(bool, cells))


def _is_data(cells: list[str]) -> bool:
    return not COMMENT.match(cells[0]) and any(map(DATA_CELL.match, cells))


def _is_broken_row(cells: list[str], min_columns: int) -> bool:
    """Tells what is left of a row of data from a title."""
    return _is_data(cells) or (1 < _filled(cells) < min_columns and not COMMENT.match(cells[0]))


def _with_each_feature(names: list[str], row: list[str]) -> list[str]:
    """In JODIE's header, the last name stands for all the columns that are left."""
    last, end = (max((i for i, cell in enumerate(each) if cell), default=0) for each in (names, row))
    if last < MIN_COLUMNS or end <= last or not names[last].lower().endswith("features"):
        return names
    return [*names[:last], *(f"feature_{i}" for i in range(end + 1 - last)), *row[end + 1 :]]


def _is_numbered_header(cells: list[str]) -> bool:
    numbers = [cell for cell in cells if DATA_CELL.match(cell)]
    return (
        len(cells) - len(numbers) >= MIN_COLUMNS
        and len(numbers) > 1
        and numbers == list(map(str, range(len(numbers))))
    )


def _sample(text: str, separator: str, skip_spaces: bool = True) -> Rows:
    """The first rows that are not empty."""
    if separator == " ":
        text = _single_spaces(text.encode()).decode()
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=skip_spaces)
    rows, above = [], 0
    usual_limit = csv.field_size_limit(MAX_RECORD_BYTES)
    try:
        for cells in islice(reader, SAMPLE_ROWS):
            if any(cells := [cell[:SAMPLE_CELL].strip() for cell in cells]):
                rows.append((above, cells))
            above = reader.line_num
    except csv.Error:
        pass  # an overlong cell ends the sample
    finally:
        csv.field_size_limit(usual_limit)
    return rows


def _usual_width(rows: Rows, min_columns: int) -> tuple[int, float]:
    """The commonest count of columns (of equals, the one furthest down), and its share of the rows."""
    widths = Counter(len(cells) for _, cells in reversed(rows) if _filled(cells) >= min_columns)
    width, count = widths.most_common(1)[0] if widths else (0, 0)
    return width, count / max(len(rows), 1)


def _single_spaces(data: bytes) -> bytes:
    if data.startswith(b" ") or any(run in data for run in (b"\t", b"  ", b" \n", b" \r", b"\n ")):
        return b"".join(b" ".join(line.split()) + b"\n" for line in data.splitlines())
    return data


def _not_text(name: str) -> TgnError:
    return TgnError(f"{name} is not UTF-8 text. Save it as CSV in UTF-8.")


def read_delimited(
    stream: Stream, layout: Layout, columns: Sequence[int], reading: Reading, numeric: Collection[int] = ()
) -> Iterator[pa.Table]:
    """Yield the given columns as text, named by position, and each row's `line`.

    `numeric` columns come as float64 instead wherever they parse as such, which is quicker.
    """
    for _ in range(layout.skipped_lines):
        read_line(stream)
    numeric = () if layout.decimal_comma else numeric  # Arrow would take 1.234 for a little over one
    parse = partial(_parse_block, layout, list(dict.fromkeys(columns)), numeric, stream.name)
    for rows, faults in map_on_threads(parse, _record_blocks(stream, layout)):
        for fault in faults:
            reading.unreadable(*fault)
        if layout.has_header:
            rows = _without_headers(rows, layout, reading)
        if len(rows):
            yield rows


def _without_headers(rows: pa.Table, layout: Layout, reading: Reading) -> pa.Table:
    """Files that were joined end to end each bring their header."""
    is_header = pa.scalar(True)
    for position in rows.drop_columns("line").column_names[:MIN_COLUMNS]:
        if not is_text(rows[position]):
            return rows
        cells = pc.utf8_trim(rows[position], "\ufeff#% ").fill_null("")
        is_header = pc.and_(is_header, pc.equal(cells, layout.names[int(position)]))
        if not pc.any(is_header).as_py():
            return rows
    return reading.keep(rows, pc.invert(is_header), "repeated header")


def _record_blocks(stream: Stream, layout: Layout) -> Iterator[Block]:
    """Blocks that never end inside a quoted value."""
    separator = re.escape(layout.separator.encode())
    # A value of several lines ends at a separator. Else a stray mark would swallow the rows up to the next.
    quoted = rb'"(?:[^"]++|"")*+"(?= *[%s\r\n])|"(?:[^"\r\n]++|"")*+"' % separator
    closed = re.compile(rb'(?:[^"]++|(?<=[^%s\r\n])"|%s)*+' % (separator, quoted))
    held = Block(b"", layout.skipped_lines + 1, 0)
    for block in line_blocks(stream):
        data = held.data + block.data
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
        data = _single_spaces(data)
        if b"#" in data or b"%" in data:  # a comment may have as many words as there are columns
            data = re.sub(rb"(?m)^[#%] [^\r\n]*", b"", data)
    elif layout.spaced_quotes:
        separator = re.escape(layout.separator.encode())
        data = re.sub(rb'(?<![^%s\r\n]) *("(?:[^"]++|"")*+")' % separator, rb"\1", data)
    return data


def _parse_block(
    layout: Layout, columns: list[int], numeric: Collection[int], name: str, block: Block
) -> tuple[pa.Table, list[tuple[int, str]]]:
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
                delimiter=layout.separator,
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
        raise _not_text(name) from error

    lines = _first_lines(data, layout, len(rows) + len(invalid), block)
    faults = [
        (int(lines[row.number - 1]), f"{row.actual_columns} columns, not {row.expected_columns}")
        for row in invalid
        if row.text.strip(SEPARATORS) and not COMMENT.match(row.text)
    ]
    cells = rows.columns
    rows = rows.append_column("line", pa.array(np.delete(lines, [row.number - 1 for row in invalid])))
    if all(column.null_count for column in cells):  # there may be empty rows
        rows = rows.filter(reduce(pc.or_, (column.is_valid() for column in cells)))
    return rows, faults


def _first_lines(data: bytes, layout: Layout, records: int, block: Block) -> np.ndarray:
    """The line on which each record starts."""
    if records == block.lines:
        return block.first_line + np.arange(records)
    separator = re.escape(layout.separator.encode())
    record = rb'(?:[^"\r\n]++|(?<=[^%s\r\n])"|"(?:[^"]++|"")*+")*+(?:\r\n|\r|\n)' % separator
    heights = [len(text.splitlines()) for text in re.findall(record, data)]
    return block.first_line + np.cumsum([0, *np.resize(heights, records)])[:-1]
