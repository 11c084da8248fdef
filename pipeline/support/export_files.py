"""What writing an export and reading it back have in common."""

RECORD = "export.json"
BLOCK_VALUES = 2**21


def row_blocks(rows: int, width: int) -> list[slice]:
    step = max(1, BLOCK_VALUES // width)
    return [slice(start, min(start + step, rows)) for start in range(0, rows, step)]
