"""Turning columns as people save them into the columns of an event."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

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
MARKED = rf"^\s*\D?[\d{SPACES}]*([.,]\d\d\d)*[.,]\d*([eE][+-]?\d+)?\s*$"  # a number with either mark
FIRST_ROWS = 200


def share_matching(texts: pa.Array, pattern: str) -> float:
    """Of those that are not null."""
    return pc.mean(pc.match_substring_regex(texts, pattern)).as_py() or 0


def may_contain(texts: pa.Array, characters: bytes) -> bool:
    """Far quicker than a search of each text, and clears most blocks of the need for one."""
    buffers = (chunk.buffers()[2] for chunk in getattr(texts, "chunks", [texts]))
    return any(character in data for data in map(bytes, filter(None, buffers)) for character in characters)


def to_numbers(values: pa.Array, decimal_comma: bool = False) -> pa.Array:
    """float64, and null where a value is no number."""
    if pa.types.is_nested(values.type):
        return pa.nulls(len(values), pa.float64())
    if decimal_comma and is_text(values):
        values = _swap_marks(values)
    with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):  # plain numbers go far quicker
        return values.cast(pa.float64(), safe=False)
    text = _tidy(values)
    truth = pc.index_in(pc.ascii_lower(text), pa.array(["false", "true"])).cast(pa.string())
    text = pc.if_else(pc.match_substring_regex(text, WITH_POINT), text, truth)
    return pc.replace_substring_regex(text, f"[,{SPACES}]", "").cast(pa.float64())


def with_points(texts: pa.Array) -> pa.Array:
    """Numbers with a decimal comma get a point instead. Other texts, such as dates, stay."""
    return pc.if_else(pc.match_substring_regex(_tidy(texts), WITH_COMMA), _swap_marks(texts), texts)


def decimal_mark(*columns: pa.Array) -> str:
    """The one that most numbers show, as 0.125, 2,5 and 1.234.567 do and 1.234 does not. Else empty."""
    texts = [pa.table([to_text(cells)], ["cells"]) for cells in columns if is_text(cells)]
    if not texts or not may_contain(cells := pa.concat_tables(texts)[0].combine_chunks(), b".,"):
        return ""
    cells = _tidy(cells)
    point, comma = (pc.match_substring_regex(cells, how) for how in (WITH_POINT, WITH_COMMA))
    shown = cells.filter(pc.xor(point, comma))
    return "" if not len(shown) else "." if share_matching(shown, WITH_POINT) > 0.5 else ","


@dataclass
class NumberFormat:
    """How a table writes its numbers. The first rows that show a decimal mark settle it for all."""

    path: Path
    separator: str  # only CSV has one, and only there may a comma part decimals
    first_block: Sequence[pa.Array]  # the columns of numbers
    blocks: Callable[[], Iterable[pa.Table]]  # the same columns, to the end of the file

    def numbers(self, cells: pa.Array, lines: pa.Array) -> pa.Array:
        return to_numbers(cells, self.has_decimal_comma(cells, lines))

    def has_decimal_comma(self, cells: pa.Array, lines: pa.Array) -> bool:
        """Stops at a number such as 1.234 that the whole file leaves in doubt."""
        if self.first_mark == "." or not is_text(cells) or not may_contain(cells, b".,"):
            return False
        if not self.first_mark and not share_matching(cells, MARKED):
            return False
        if self._mark:
            return self._mark == ","
        is_usual = self.separator == ";" or (self.separator != "," and self._hints_at_thousands)
        has_other = pc.match_substring(cells, "." if is_usual else ",")
        if (row := pc.index(pc.and_(has_other, pc.match_substring_regex(cells, MARKED)), True).as_py()) >= 0:
            raise TgnError(
                f"{self.path} line {lines[row]}: the mark in {cells[row].as_py()!r} could part thousands or "
                "decimals. Save the file with commas between the columns, decimal points and no "
                "thousands separators."
            )
        return is_usual

    @cached_property
    def first_mark(self) -> str:
        return decimal_mark(*(cells[:FIRST_ROWS] for cells in self.first_block)) if self.separator else "."

    @cached_property
    def _mark(self) -> str:
        marks = (decimal_mark(*rows.columns) for rows in self.blocks())
        return self.first_mark or next(filter(None, marks), "")

    @cached_property
    def _hints_at_thousands(self) -> bool:
        """A program that writes decimals does not write both 980 and 1.020."""
        return any(
            share_matching(cells, r"^\d+$") and share_matching(cells, r"^[+-]?[1-9]\d?\d?\.\d\d0$")
            for cells in filter(is_text, self.first_block)
        )


def _tidy(values: pa.Array) -> pa.Array:
    return pc.replace_substring(pc.utf8_trim_whitespace(to_text(values)), "\N{MINUS SIGN}", "-")


def _swap_marks(texts: pa.Array) -> pa.Array:
    for old, new in (",\0", ".,", "\0."):
        texts = pc.replace_substring(texts, old, new)
    return texts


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
