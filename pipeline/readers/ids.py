"""Undoing what a program did that took a table's ids for numbers."""

from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.readers.tabular import TableFile
from tgn_core.support.errors import TgnError
from tgn_core.support.ids import to_keys

ROUNDED_ID = r"^\d[.,]\d+[eE]\+[1-9]\d$"  # 1.23457E+18
WHOLE_NUMBER = r"^(-?\d+)(\.0)?$"  # pandas saves integers with a gap as 1.0, 2.0
GAP = r"^(?i:n/?a|nan|null|none)?$"  # still an id, but no sign that the others are words
SAMPLE_ROWS = 10_000


def id_reader(file: TableFile, position: int) -> Callable[[pa.Array], pa.Array]:
    """The function from a block of that column to its keys. It stops if digits were lost."""
    sample = to_keys(file.sample.column(position)[:SAMPLE_ROWS])
    are_numbers = pc.all(pc.match_substring_regex(sample, f"{WHOLE_NUMBER}|{GAP}")).as_py()

    def read(values: pa.Array) -> pa.Array:
        keys = to_keys(values)
        has_marks = not pc.all(pc.ascii_is_alnum(keys)).as_py()  # seldom, so the searches are seldom needed
        if has_marks or pa.types.is_floating(values.type):
            _check_not_rounded(values, keys, file)
        if are_numbers and has_marks:
            keys = pc.replace_substring_regex(keys, WHOLE_NUMBER, r"\1")
        return keys

    return read


def _check_not_rounded(values: pa.Array, keys: pa.Array, file: TableFile) -> None:
    if pa.types.is_floating(values.type):
        is_rounded = pc.greater(pc.abs(values), 2.0 ** (53 if values.type == pa.float64() else 24))
    else:
        is_rounded = pc.match_substring_regex(keys, ROUNDED_ID)
    if len(rounded := values.filter(is_rounded)):
        raise TgnError(
            f"{file.path} has ids such as {rounded[0]}, which a program has rounded, so different "
            "nodes may share one. Save the file again from its origin, with the ids as text."
        )
