"""CSV for people to open in a spreadsheet."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

FORMULA = r"^(\s*[=+\-@]|[\t\r])"  # a spreadsheet would run a cell that starts like this


def write_csv(table: pa.Table, path: Path) -> None:
    """Text that looks like a formula gets an apostrophe in front."""
    columns = [
        pc.replace_substring_regex(column, FORMULA, r"'\1") if column.type == pa.string() else column
        for column in table.columns
    ]
    pyarrow.csv.write_csv(pa.table(columns, names=table.column_names), path)
