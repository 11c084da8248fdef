"""Turning columns as people save them into the columns of an event."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tgn_core.support.errors import TgnError
from tgn_core.support.ids import is_text, to_text

# Numbers as people write them: 1234.5, 1,234.5, 1.234,5 or 1 234,5
SPACES = " '\N{RIGHT SINGLE QUOTATION MARK}\N{NO-BREAK SPACE}\N{THIN SPACE}\N{NARROW NO-BREAK SPACE}"
WITH_POINT, WITH_COMMA = (
    rf"^[+-]?((\d+|[1-9]\d?\d?([{thousands}{SPACES}]\d\d\d)+)([{mark}]\d*)?|[{mark}]\d+)([eE][+-]?\d+)?$"
    for mark, thousands in (".,", ",.")
)
GAP = r"^(?i:#?n/?a|nan|nat|null|none|<na>|\\N|[-?.])?$"  # ways to say that a number is missing
SAMPLE_CELL = 1_000  # characters
TRAILING_ZERO = r"[+-]?[1-9]\d?\d?\.\d\d0"


def share_matching(texts: pa.Array, pattern: str) -> float:
    """Of those that are not null."""
    return pc.mean(pc.match_substring_regex(texts, pattern)).as_py() or 0


def may_contain(texts: pa.Array, characters: bytes) -> bool:
    """Far quicker than a search of each text, and clears most blocks of the need for one."""
    buffers = (chunk.buffers()[2] for chunk in getattr(texts, "chunks", [texts]))
    return any(character in data for data in map(bytes, filter(None, buffers)) for character in characters)


def to_numbers(values: pa.Array, decimal_comma: bool = False) -> pa.Array:
    """float64, and null where a value is no number. `decimal_comma` yields to values that show points."""
    if pa.types.is_nested(values.type):
        return pa.nulls(len(values), pa.float64())
    with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):  # plain numbers go far quicker
        if not (decimal_comma and is_text(values)):
            return values.cast(pa.float64(), safe=False)
        if not pc.any(pc.match_substring(values, ".")).as_py():
            return pc.replace_substring(values, ",", ".").cast(pa.float64())
    text = _tidy(values)
    decimal_comma = decimal_comma and _marks_shown(text) != {"."}
    pattern, thousands = (WITH_COMMA, ".") if decimal_comma else (WITH_POINT, ",")
    truth = pc.index_in(pc.ascii_lower(text), pa.array(["false", "true"])).cast(pa.string())
    text = pc.if_else(pc.match_substring_regex(text, pattern), text, truth)
    text = pc.replace_substring_regex(text, f"[{thousands}{SPACES}]", "")
    return pc.replace_substring(text, ",", ".").cast(pa.float64())


@dataclass(frozen=True)
class NumberFormat:
    """How a file writes its numbers."""

    decimal_comma: bool = False
    is_certain: bool = True  # as after 0.125, 2,5 or 1.234.567; or else only usual with its separator

    def numbers(self, cells: pa.Array, lines: pa.Array, file: object) -> pa.Array:
        self.check(cells, lines, file)
        return to_numbers(cells, self.decimal_comma)

    def check(self, cells: pa.Array, lines: pa.Array, file: object) -> None:
        """Stop at a number such as 1.234 that the others leave in doubt."""
        if self.is_certain or not is_text(cells) or not may_contain(cells, b".,"):
            return
        unexpected, expected = ".," if self.decimal_comma else ",."
        is_doubtful = pc.match_substring_regex(cells, rf"^\s*\D?[1-9]\d?\d?[{unexpected}]\d\d\d\s*$")
        row = pc.index(is_doubtful, True).as_py()
        if row >= 0 and _marks_shown(_tidy(cells)) not in ({"."}, {expected}):
            raise TgnError(
                f"{file} line {lines[row]}: the mark in {cells[row].as_py()!r} could part thousands or "
                "decimals. Save the file with commas between the columns, decimal points and no "
                "thousands separators."
            )


def find_number_format(columns: Sequence[Sequence[str]], separator: str) -> NumberFormat:
    marks = set()
    columns = [[cell[:SAMPLE_CELL].strip() for cell in cells] for cells in columns]
    for cells in columns:
        point, comma = (sum(not re.match(how, cell) for cell in cells) for how in (WITH_POINT, WITH_COMMA))
        if point != comma and min(point, comma) <= len(cells) / 10:
            marks.add("." if point < comma else ",")
    if marks == {"."}:
        return NumberFormat()
    if marks == {","}:
        return NumberFormat(True, separator != ",")  # there "1,2" may be a list
    if separator in ",;" or marks:
        return NumberFormat(separator == ";", False)
    return NumberFormat(any(map(_hints_at_thousands, columns)), False)


def _hints_at_thousands(cells: Sequence[str]) -> bool:
    """A program that writes decimals does not write both 980 and 1.020."""
    return any(map(str.isdigit, cells)) and any(re.fullmatch(TRAILING_ZERO, cell) for cell in cells)


def _tidy(values: pa.Array) -> pa.Array:
    return pc.replace_substring(pc.utf8_trim_whitespace(to_text(values)), "\N{MINUS SIGN}", "-")


def _marks_shown(text: pa.Array) -> set[str]:
    point, comma = (pc.match_substring_regex(text, how) for how in (WITH_POINT, WITH_COMMA))
    only = {".": pc.and_not(point, comma), ",": pc.and_not(comma, point)}
    return {mark for mark, found in only.items() if pc.any(found).as_py()}


def feature_lists(matrix: np.ndarray, names: Sequence[str], lines: pa.Array, file: str) -> pa.Array:
    """The `features` column for a matrix of [rows, names], which must be finite as float32."""
    with np.errstate(over="ignore"):
        matrix = np.ascontiguousarray(matrix, np.float32)
    if not np.isfinite(matrix).all():
        row, column = np.argwhere(~np.isfinite(matrix))[0]
        raise TgnError(
            f"{file} line {lines[row]}: the feature {names[column]!r} is not a finite number. "
            "Write a plain one there, without units or thousands separators, or remove that row or column."
        )
    return pa.FixedSizeListArray.from_arrays(matrix.ravel(), len(names))
