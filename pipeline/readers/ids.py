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
    """Among numbers, `19.0` is `19`, and `NA` is a gap, as is -1 if no other is negative."""

    def __init__(self, file: TableFile, position: int, other_end: int) -> None:
        self.file, self.position, self.other_end = file, position, other_end

    def keys(self, rows: pa.Table) -> pa.Array:
        keys = to_keys(rows[str(self.position)])
        if pc.all(pc.ascii_is_decimal(keys)).as_py():
            return keys
        # Most blocks have nothing odd, and then the whole column need not be looked at.
        odd = keys if may_contain(keys, b".+") else keys.filter(pc.less(pc.binary_length(keys), SHORT))
        odd = odd.filter(pc.match_substring_regex(odd, rf"{GAP}|^-1$|^-?\d+\.0+$|{ROUNDED_ID}"))
        if len(rounded := odd.filter(pc.match_substring_regex(odd, ROUNDED_ID))):
            raise rounded_ids(rounded[0])
        if not (len(odd) and self._gaps):
            return keys
        keys = pc.replace_substring_regex(keys, WHOLE_NUMBER, r"\1")
        return pc.if_else(pc.match_substring_regex(keys, self._gaps), None, keys)

    @cached_property
    def _gaps(self) -> str | None:
        """Their pattern, or None among names. A column with nothing else goes by the other end."""
        for cells in self.file.spread([self.position, self.other_end]).columns:
            keys = to_keys(cells)
            if len(keys := keys.filter(pc.invert(pc.match_substring_regex(keys, rf"{GAP}|^-1(\.0+)?$")))):
                break
        if len(keys) < 2 or share_matching(keys, WHOLE_NUMBER) <= 0.5:
            return None
        return GAP if share_matching(keys, r"^-\d") else f"{GAP}|^-1$"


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
