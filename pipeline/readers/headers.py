"""What a table's header says about the parts of an event."""

import re
from collections.abc import Sequence

from pipeline.readers.names import REQUIRED, ROW_NUMBERS, USUAL_NAMES, USUAL_PAIRS, simple
from pipeline.readers.tabular import TableFile
from tgn_core.support.errors import TgnError


def matching(file: TableFile, pattern: str) -> list[int]:
    return [i for i, name in enumerate(file.names) if re.fullmatch(pattern, simple(name))]


def usual_columns(file: TableFile, given: dict[str, int]) -> dict[str, int]:
    """The `given` positions of the parts of an event, and those that the header leaves in no doubt."""
    parts = dict(given)
    for pair in USUAL_PAIRS:
        ends = [matching(file, name) for name in pair]
        if not parts.keys() & {"src", "dst"} and list(map(len, ends)) == [1, 1]:
            parts.update(src=ends[0][0], dst=ends[1][0])
    for part in [part for part in USUAL_NAMES if part not in parts]:
        found = [i for i in matching(file, USUAL_NAMES[part]) if i not in parts.values()]
        if len(found) == 1:
            parts[part] = found[0]
    return parts


def data_columns(file: TableFile) -> list[int]:
    """All but the row numbers that pandas adds, and the empty column after a trailing separator."""
    idle, last = matching(file, ROW_NUMBERS), len(file.names) - 1
    if not file.names[0]:
        idle.append(0)
    if file.names[last] in ("", str(last)) and file.sample.column(last).null_count == len(file.sample):
        idle.append(last)
    return [i for i in range(len(file.names)) if i not in idle]


def columns_in_order(file: TableFile, order: Sequence[str]) -> dict[str, int]:
    """The parts of an event in a format that gives them an `order`, unless the header says otherwise."""
    parts = dict(zip(order, data_columns(file), strict=False))
    named = {part: i for part, i in usual_columns(file, {}).items() if part in order}
    if not named.items() <= parts.items():
        parts = named
    if not parts.keys() >= set(REQUIRED):
        raise TgnError(
            f"{file.path} does not have the columns {', '.join(order)}; {file.listing()}. "
            "Read it with the `table` source, which takes --src, --dst and --time."
        )
    return parts
