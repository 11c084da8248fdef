"""A spreadsheet's sheets as CSV, so that every source reads them as it reads any table."""

import csv
import io
from collections.abc import Generator
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook

EXACT_BELOW = 1e15  # a spreadsheet keeps 15 digits


def sheets(path: Path) -> Generator[tuple[str, io.BytesIO, float]]:
    """Each sheet's name and content, and the bytes on disk for each of its bytes. Damage raises EOFError."""
    try:
        with path.open("rb") as file:
            workbook = CalamineWorkbook.from_filelike(file)
        for name in workbook.sheet_names:
            if rows := workbook.get_sheet_by_name(name, load_merged_cells=False).to_python():
                text = io.StringIO()
                csv.writer(text).writerows(map(_cell, row) for row in rows)
                content = text.getvalue().encode()
                yield f"sheet {name}", io.BytesIO(content), path.stat().st_size / len(content)
    except CalamineError as error:
        raise EOFError(error) from error


def _cell(value: object) -> object:
    """A long number is written as 1.2E+18, which shows that it cannot be an id."""
    if isinstance(value, float) and value.is_integer():
        return int(value) if abs(value) < EXACT_BELOW else f"{value:.15E}"
    return value
