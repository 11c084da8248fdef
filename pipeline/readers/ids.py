"""Telling ids from placeholders, and undoing what a program did that took ids for numbers."""

from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.readers.columns import GAP, may_contain, share_matching
from pipeline.readers.reading import Reading
from pipeline.readers.tabular import TableFile
from tgn_core.support.ids import rounded_ids, to_keys

ROUNDED_ID = r"^\d[.,]\d+[eE]\+[1-9]\d$"  # 1.23457E+18
WHOLE_NUMBER = r"^(-?\d+)(\.0+)?$"  # pandas saves integers with a gap as 1.0, 2.0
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
SHORT = 5  # a gap has fewer characters
DAMAGED = "id lost to a spreadsheet's error, such as #NAME?"


class IdColumn:
    """Among numbers, `19.0` is `19` and `NA` is a gap. Among names, each is a name."""

    def __init__(self, file: TableFile, position: int) -> None:
        self.file, self.position = file, position

    def keys(self, rows: pa.Table) -> pa.Array:
        keys = to_keys(cells := rows[str(self.position)])
        if pa.types.is_integer(cells.type) or pc.all(pc.ascii_is_decimal(keys)).as_py():
            return keys
        # Most blocks have nothing odd, and then the whole column need not be looked at.
        odd = keys if may_contain(keys, b".+") else keys.filter(pc.less(pc.binary_length(keys), SHORT))
        odd = odd.filter(pc.match_substring_regex(odd, rf"{GAP}|^-?\d+\.0+$|{ROUNDED_ID}"))
        if len(rounded := odd.filter(pc.match_substring_regex(odd, ROUNDED_ID))):
            raise rounded_ids(rounded[0])
        if not (len(odd) and self._holds_numbers):
            return keys
        keys = pc.if_else(pc.match_substring_regex(keys, GAP), None, keys)
        return pc.replace_substring_regex(keys, WHOLE_NUMBER, r"\1")

    @cached_property
    def _holds_numbers(self) -> bool:
        keys = to_keys(self.file.spread([self.position]).column(0))
        keys = keys.filter(pc.invert(pc.match_substring_regex(keys, GAP)))
        return len(keys) > 1 and share_matching(keys, WHOLE_NUMBER) > 0.5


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
