"""Telling ids from placeholders, and undoing what a program did that took ids for numbers."""

from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.readers.columns import may_contain
from pipeline.readers.reading import Reading
from pipeline.readers.tabular import TableFile
from tgn_core.support.ids import rounded_ids, to_keys

ROUNDED_ID = (
    r"^\d[.,](\d+[eE]\+[1-9]\d|\d{4,5}[eE]\+0[6-9])$"  # a spreadsheet's 1.23457E+18, awk's 1.23457e+06
)
AS_FLOAT = (
    r"^-?\d+(\.0+|(\.\d+)?e\+0\d)$"  # pandas saves an integer beside a gap as 19.0, and R 100000 as 1e+05
)
# No id among numbers, but names elsewhere
GAP_WORDS = (
    "NA",
    "N/A",
    "NaN",
    "NaT",
    "null",
    "none",
    "nil",
    "undefined",
    "unknown",
    "missing",
    "-",
    "?",
    ".",
)
GAPS = sorted({case(word) for word in GAP_WORDS for case in (str, str.lower, str.upper, str.title)})
# No id in any column. A spreadsheet takes an id that starts with - or = for a formula, and saves its error.
SPREADSHEET_ERRORS = [
    "#NAME?",
    "#N/A",
    "#REF!",
    "#VALUE!",
    "#DIV/0!",
    "#NUM!",
    "#NULL!",
    "#ERROR!",
    "#SPILL!",
]
PLACEHOLDERS = ["", "\\N", "<NA>", "[deleted]", "[removed]"]
DAMAGED = "id lost to a spreadsheet's error, such as #NAME?"


class IdColumn:
    """Among numbers, `19.0` is `19`, and `NA` is a gap, as is -1 if no other is negative."""

    def __init__(self, file: TableFile, position: int, other_end: int) -> None:
        self.file, self.position, self.other_end = file, position, other_end

    def keys(self, rows: pa.Table) -> pa.Array:
        keys = to_keys(rows[str(self.position)])
        if pc.all(pc.ascii_is_decimal(keys)).as_py():
            return keys
        if may_contain(keys, b"+") and len(rounded := _matching(keys, ROUNDED_ID)):
            raise rounded_ids(rounded[0])
        # Most blocks have nothing odd, and then the whole column need not be looked at.
        has_floats = may_contain(keys, b".+") and len(_matching(keys, AS_FLOAT))
        if not (has_floats or pc.any(pc.is_in(keys, pa.array([*GAPS, "-1"]))).as_py()) or not self._gaps:
            return keys
        keys = _as_integers(keys) if has_floats else keys
        return pc.if_else(pc.is_in(keys, pa.array(self._gaps)), None, keys)

    @cached_property
    def _gaps(self) -> list[str]:
        """There are none among names. A column with nothing but gaps goes by the other end."""
        no_ids = pa.array([*GAPS, *PLACEHOLDERS, *SPREADSHEET_ERRORS, "-1", "-1.0", None])
        ids = names = negatives = 0
        for position in (self.position, self.other_end):
            for rows in self.file.blocks([position]):
                keys = to_keys(rows[str(position)])
                keys = keys.filter(pc.invert(pc.is_in(keys, no_ids)))
                others = keys.filter(pc.invert(pc.ascii_is_decimal(keys)))
                numbers = _matching(others, rf"^-\d+$|{AS_FLOAT}")
                ids += len(keys)
                names += len(others) - len(numbers)
                negatives += len(numbers.filter(pc.starts_with(numbers, "-")))
            if ids:
                break
        return [] if ids < 2 or names >= ids / 2 else GAPS if negatives else [*GAPS, "-1"]


def _matching(keys: pa.Array, pattern: str) -> pa.Array:
    return keys.filter(pc.match_substring_regex(keys, pattern))


def _as_integers(keys: pa.Array) -> pa.Array:
    if may_contain(keys, b"+"):
        numbers = pc.if_else(pc.match_substring_regex(keys, r"^-?\d(\.\d+)?e\+0\d$"), keys, None).cast(
            pa.float64()
        )
        keys = pc.coalesce(to_keys(numbers), keys)
    return pc.replace_substring_regex(keys, r"^(-?\d+)\.0+$", r"\1")


def with_ids(events: pa.Table, reading: Reading) -> pa.Table:
    """The events that have a real id at both ends. The others are counted."""
    for end, noun in (("src", "source"), ("dst", "destination")):
        has_gaps = not pc.min(pc.binary_length(events[end]), skip_nulls=False).as_py()
        if has_gaps or may_contain(events[end], b"#\\<["):
            kind = pc.index_in(events[end], pa.array([*SPREADSHEET_ERRORS, *PLACEHOLDERS, None]))
            if kind.null_count < len(kind):
                reading.drop(DAMAGED, damaged := pc.sum(pc.less(kind, len(SPREADSHEET_ERRORS))).as_py())
                reading.drop(f"no {noun}", len(kind) - kind.null_count - damaged)
                events = events.filter(kind.is_null())
    return events
