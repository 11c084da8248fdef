"""Telling ids from placeholders, and undoing what a program did that took ids for numbers."""

from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.readers.columns import may_contain
from pipeline.readers.reading import Reading
from pipeline.readers.tabular import TableFile
from tgn_core.support.ids import rounded_ids, to_keys

# A spreadsheet's 1.23457E+18, awk's 1.23457e+06, or a float of more digits than it can hold
ROUNDED_ID = r"^(\d[.,](\d+[eE]\+[1-9]\d|\d{4,5}[eE]\+0[6-9])|\d{17,}\.0+)$"
# pandas saves an integer beside a gap as 19.0, and R saves 100000 as 1e+05.
WITH_ZEROS, WITH_EXPONENT = r"^(-?\d+)(\.0+|,0)$", r"^-?\d(\.\d+)?e\+0\d$"
AS_FLOAT = f"{WITH_ZEROS}|{WITH_EXPONENT}"

# No id in any column. A spreadsheet takes an id that starts with - or = for a formula, and saves its error.
SPREADSHEET_ERRORS = [
    *("#NAME?", "#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NUM!", "#NULL!", "#ERROR!", "#SPILL!"),
    *("#NOM?", "#NOME?", "#¿NOMBRE?", "#NAAM?", "#NAZWA?", "#WERT!", "#VALEUR!"),
]
PLACEHOLDERS = ["", "\\N", "<NA>", "[deleted]", "[removed]"]
DAMAGED = "id lost to a spreadsheet's error, such as #NAME?"
# No id among numbers or codes, but a name among names
GAP_WORDS = (
    *("NA", "N/A", "#n/a", "NaN", "NaT", "null", "(null)", "<null>", "none", "nil", "-", "--", "?", "."),
    *("undefined", "unknown", "missing", "deleted", "[Deleted]", "anonymous"),
)
GAPS = sorted({case(word) for word in GAP_WORDS for case in (str, str.lower, str.upper, str.title)})
NEGATIVE_GAPS = ["-1", "-9", "-99", "-999", "-9999"]  # unless other ids are negative too
CODE_LENGTH = 8  # ids that all have one length, and at least this, are codes such as hashes


class IdColumn:
    """Among numbers or codes, `19.0` is `19`, and `NA` is a gap."""

    def __init__(self, file: TableFile, position: int, other_end: int) -> None:
        self.file, self.position, self.other_end = file, position, other_end

    def keys(self, rows: pa.Table) -> pa.Array:
        keys = to_keys(rows[str(self.position)])
        if pc.all(pc.ascii_is_decimal(keys)).as_py():
            return keys
        floats = _matching(keys, f"{AS_FLOAT}|{ROUNDED_ID}") if may_contain(keys, b".,+") else keys[:0]
        if len(rounded := _matching(floats, ROUNDED_ID)):
            raise rounded_ids(rounded[0])
        # Most blocks have nothing odd, and then the whole column need not be looked at.
        is_odd = len(floats) or pc.any(pc.is_in(keys, pa.array(GAPS + NEGATIVE_GAPS))).as_py()
        if not (is_odd and self._gaps):
            return keys
        keys = _as_integers(keys)
        return pc.if_else(pc.is_in(keys, pa.array(self._gaps)), None, keys)

    @cached_property
    def _gaps(self) -> list[str]:
        """There are none among names. A column with nothing but gaps goes by the other end."""
        no_ids = pa.array([*GAPS, *NEGATIVE_GAPS, *PLACEHOLDERS, *SPREADSHEET_ERRORS, None])
        ids = numbers = negatives = 0
        lengths = set()
        for position in (self.position, self.other_end):
            for rows in self.file.blocks([position]):
                keys = _as_integers(to_keys(rows[str(position)]))
                keys = keys.filter(pc.invert(pc.is_in(keys, no_ids)))
                ids += len(keys)
                numbers += len(keys.filter(pc.ascii_is_decimal(keys)))
                negatives += len(_matching(keys, r"^-\d+$")) if may_contain(keys, b"-") else 0
                lengths.update(pc.unique(pc.binary_length(keys)).to_pylist())
            if ids:
                break
        are_codes = len(lengths) == 1 and min(lengths) >= CODE_LENGTH
        if ids < 2 or not (numbers + negatives > ids / 2 or are_codes):
            return []
        return GAPS if negatives else GAPS + NEGATIVE_GAPS


def _matching(keys: pa.Array, pattern: str) -> pa.Array:
    return keys.filter(pc.match_substring_regex(keys, pattern))


def _as_integers(keys: pa.Array) -> pa.Array:
    if may_contain(keys, b"+"):
        numbers = pc.if_else(pc.match_substring_regex(keys, WITH_EXPONENT), keys, None).cast(pa.float64())
        keys = pc.coalesce(to_keys(numbers), keys)
    return pc.replace_substring_regex(keys, WITH_ZEROS, r"\1") if may_contain(keys, b".,") else keys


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
