"""Working out a CSV file's separator and header, whatever stands above the table."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice

from pipeline.readers.files import MAX_RECORD_BYTES, NoRows
from pipeline.readers.names import REQUIRED, TIME_LIKE, named_parts
from tgn_core.data.dataset import MAX_FEATURES
from tgn_core.support.errors import TgnError

# Of two that fit equally well, the earlier is less likely to be part of a value. Spaces also part words, and
# colons addresses, so those must fit clearly better to be chosen.
SEPARATORS = {"\t": 1, ";": 1, "|": 1, ",": 1, " ": 0.5, "::": 0.4}
UNIT_SEPARATOR = "\x1f"  # stands in for a separator of several bytes, which no parser takes
NOT_A_COMMENT = "\N{ZERO WIDTH SPACE}"  # marks a first cell that was quoted
SAMPLE_ROWS, SAMPLE_LINES = 200, 2_000  # a row may have several lines
SAMPLE_CELL = 1_000  # characters
MAX_TITLES = 20  # rows
MIN_COLUMNS = 3  # a source, a destination and a time
MAX_COLUMNS = 2 * MAX_FEATURES
COMMENT = re.compile(r"[#%]+(\s|$|\w+:)")  # but #tag may be an id
MONTH = r"\b(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\b"
# A number, a time or a date, so no column's name
DATA_CELL = re.compile(rf"[+-]?\.?\d[\d.,:/\sTZeE+-]*$|.*\d:\d\d|(?=.*{MONTH})\D*\d+\D+\d\d")
NO_VALUE = re.compile(r"(?i)#?n/?a|nan|nat|null|none|#[\w/]+[!?]|[-?]")
DATE_THEN_TIME = re.compile(r"(?m)(^| )\d+([-/.]\d+){2} \d\d?:\d\d")

type Rows = list[tuple[int, list[str]]]  # the cells of each, after the count of lines above it


@dataclass(frozen=True)
class Layout:
    separator: str
    names: list[str]  # "0", "1", ... where the file has no header
    has_header: bool
    skipped_lines: int  # before the first row of data
    spaced_quotes: bool  # as in "a", "b"

    @property
    def delimiter(self) -> str:
        return _delimiter(self.separator)


def _delimiter(separator: str) -> str:
    return separator if len(separator.encode()) == 1 else UNIT_SEPARATOR


def find_layout(
    start: bytes, name: str, min_columns: int = MIN_COLUMNS, separator: str | None = None
) -> Layout:
    """Work out a table's layout from its first lines."""
    text = start.decode("utf-8-sig", errors="replace")
    if "\0" in text and ("\0" in text[:8] or "\N{REPLACEMENT CHARACTER}" in text):  # UTF-16, or binary
        raise not_text(name)
    if separator and re.search(r'["\r\n]', separator):
        raise TgnError("--separator cannot hold a quotation mark or a line break.")
    text = "\n".join(text.split("\n", SAMPLE_LINES)[:SAMPLE_LINES])
    if '"#' in text or '"%' in text:
        text = re.sub(r'(^|[\r\n])"(?=[#%])', rf'\1"{NOT_A_COMMENT}', text)
    weights = {separator.replace("\\t", "\t"): 1.0} if separator else SEPARATORS
    samples = {each: _sample(text, each) for each in weights}
    widths = {each: _usual_width(rows, min_columns) for each, rows in samples.items()}
    separator = max(weights, key=lambda each: widths[each][1] * weights[each])
    rows, (width, share) = samples[separator], widths[separator]
    if not share:
        if re.search(r'(?m)^"[^"]*[\t;|, ].*"[,;]*\r?$', text):
            raise TgnError(f"{name} has quotation marks round each whole line. Remove them.")
        parts = ", ".join(["a source", "a destination", "a time"][:min_columns])
        raise TgnError(
            f"{name} has no rows of {min_columns} or more columns. Each row needs {parts}. "
            "A table with an unusual separator needs --separator."
        )
    check_width(width, name)

    lines, cells = zip(*rows, strict=True)
    first = max(_first_data_row(cells, width, min_columns), _after_usual_header(cells, separator))
    if first >= len(rows):
        raise NoRows.of(name)
    if cells[first][0].startswith("[") and cells[first][-1].endswith("]") and "]" not in cells[first][0]:
        raise TgnError(f"{name} has an array on each line. Save it with an object on each, or as CSV.")
    data = [row for row in cells[first:] if len(row) == width]
    spaced_quotes = f'{separator} "' in text and rows != _sample(text, separator, skip_spaces=False)
    for i in reversed(range(first)):
        is_prose = separator == " " and cells[i][0] in ("#", "%")  # its words may be as many as the columns
        names = _with_each_feature([cell.lstrip(f"{NOT_A_COMMENT}#% ") for cell in cells[i]], cells[first])
        if len(names) != width and data and not COMMENT.match(cells[i][0]):
            names = _lined_up(names, data, _is_usual_header(names, separator), name)
        fits = len(names) == width and _filled(names) >= min_columns
        if fits and not is_prose and not _resembles(names, data):
            return Layout(separator, names, True, lines[i + 1], spaced_quotes)
    if separator == " " and DATE_THEN_TIME.search(" ".join(cells[first])) and '"' not in text:
        raise TgnError(
            f"{name} has spaces both inside its times and between its columns. Use commas or tabs."
        )
    while first and (_is_broken_row(cells[first - 1], min_columns) or _resembles(cells[first - 1], data)):
        if separator == " " and COMMENT.match(cells[first - 1][0]):
            break
        first -= 1  # so that it is counted
    return Layout(separator, list(map(str, range(width))), False, lines[first], spaced_quotes)


def check_width(columns: int, name: str) -> None:
    if columns > MAX_COLUMNS:
        raise TgnError(
            f"{name} has {columns:,} columns, over the limit of {MAX_COLUMNS:,}. "
            "Save it with a row for each event, and only the columns that you need."
        )


def _is_usual_header(cells: list[str], separator: str) -> bool:
    """Between spaces, a title's words could name two parts of an event."""
    parts = named_parts(cells) if not COMMENT.match(cells[0]) else set()
    return "time" in parts and len(parts) >= len(REQUIRED) - (separator != " ")


def _after_usual_header(rows: Sequence[list[str]], separator: str) -> int:
    """Such a header makes titles of all above it, numbers and all, unless they are like the rows below."""
    for i, cells in enumerate(rows[:MAX_TITLES]):
        if _is_usual_header(cells, separator):
            return 0 if any(_resembles(above, rows[i + 1 :]) for above in rows[:i]) else i + 1
    return 0


def _lined_up(names: list[str], data: Sequence[list[str]], is_header: bool, file: str) -> list[str]:
    """A name for each column, from a header with more or fewer. What is no header stays as it is."""
    width, first_column = len(data[0]), [row[0] for row in data]
    if len(names) == width - 1 and (is_header or not _is_data(names)):
        if not any(row[-1] for row in data):  # a separator ends each row
            return [*names, ""]
        if first_column == [str(row) for row in range(1, len(data) + 1)]:  # as R numbers them
            return ["", *names]
        if is_header and len(set(first_column)) == len(data):
            raise TgnError(
                f"{file} has {len(names)} names over {width} columns, so the first or the last has none. "
                "Add that name to the header."
            )
    return [*names, *[""] * width][:width] if is_header else names


def _resembles(cells: list[str], data: Sequence[list[str]]) -> bool:
    """Tells a row of data that has a word for its time from a header: its ids are like those below it."""
    if not data or len(cells) != len(data[0]) or any(map(TIME_LIKE.fullmatch, cells)):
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
        text = single_spaces(text.encode()).decode()
    lines = io.StringIO(text.replace(separator, _delimiter(separator)), newline="")
    reader = csv.reader(lines, delimiter=_delimiter(separator), skipinitialspace=skip_spaces)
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


def single_spaces(data: bytes) -> bytes:
    if data.startswith(b" ") or any(run in data for run in (b"\t", b"  ", b" \n", b" \r", b"\n ")):
        return b"".join(b" ".join(line.split()) + b"\n" for line in data.splitlines())
    return data


def not_text(name: str) -> TgnError:
    return TgnError(f"{name} is not UTF-8 text. Save it as CSV in UTF-8.")
