"""A user's table of pairs to score."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.readers.columns import to_numbers
from pipeline.readers.edgelist import EdgeList
from pipeline.readers.headers import (
    Parts,
    columns_by_content,
    data_columns,
    find_columns,
    matching,
    usual_columns,
)
from pipeline.readers.inputs import InputData, as_paths, data_files, in_order
from pipeline.readers.names import TIME_LIKE, USUAL_FEATURES
from pipeline.readers.reading import Reading
from pipeline.readers.tabular import TableFile, open_table
from pipeline.readers.times import TimeFormat, holds_dates
from tgn_core.data.manifest import Manifest
from tgn_core.support.errors import TgnError

NO_TIME = "none"


def read_pairs(
    source: InputData, manifest: Manifest, time_column: str | None = None, ask: bool = True
) -> pa.Table:
    """`src`, `dst` and, if there are times, `t`, from paths, a DataFrame or an Arrow table.

    The times are in `time_column` ("none" for none), or else in the column that the dataset was built with
    or one with a usual name. With `ask`, another column that could hold them stops the reading.
    Each row wants a score, so none is skipped.
    """
    with as_paths(source) as paths:
        files = [file for path in paths for file in in_order(data_files(path) if path.is_dir() else [path])]
        tables = [_read(path, manifest, time_column, ask) for path in files]
    if len({table.num_columns for table in tables}) != 1:
        raise TgnError("Give one or more files of pairs, which all have times or all have none.")
    return pa.concat_tables(tables)


def _read(path: Path, manifest: Manifest, time_column: str | None, ask: bool) -> pa.Table:
    settings = manifest.stages["ingest"].settings  # pairs are read as the dataset's input was
    file, reading = open_table(path, min_columns=2), Reading(file=str(path))
    parts = _parts(file, settings, time_column)
    if "time" not in parts and time_column is None and ask:
        _check_no_times(file, parts, manifest.clock)
    parts = {part: i for part, i in parts.items() if part not in ("label", "text")}
    unit = settings.get("time_unit") or ("s" if manifest.clock == "relative" else None)
    edges = EdgeList(
        file, given_format=TimeFormat(unit, settings.get("date_order"), has_options=False), **parts
    )
    # Numbers in a known unit are on the dataset's clock, whatever their size.
    has_unit = settings.get("time_unit") and _is_numeric(file.sample.column(parts.get("time", 0)))
    if "time" in parts and not has_unit and edges.times.format.clock != manifest.clock:
        raise TgnError(f"The times in {path} are not on the dataset's clock. Write them as its input did.")
    pairs = pa.concat_tables(edges.events(reading))
    for end in ("src", "dst"):
        reading.keep_readable(pairs, pc.not_equal(pairs[end], ""), f"no readable {end}")
    if reading.faults:
        raise TgnError(f"{reading.faults[0]}. Mend or remove that row.")
    if lost := [reason for reason in reading.dropped if reason not in ("comment", "repeated header")]:
        raise TgnError(f"{path} has a row with a {lost[0]}. Mend or remove it.")
    return pairs.drop_columns("line")


def _parts(file: TableFile, settings: dict, time_column: str | None) -> Parts:
    names = {part: str(settings.get(part) or "") for part in ("src", "dst", "time")}
    # A position in the dataset's input says nothing of this file.
    names = {part: name for part, name in names.items() if not name.replace(",", "").isdecimal()}
    if time_column is not None:
        names["time"] = "" if time_column == NO_TIME else str(time_column)
    given: Parts = {}
    for part, name in names.items():
        found = find_columns(file, name) if name else None
        if part == "time" and name and time_column is not None and not found:
            raise TgnError(
                f"{file.path} has no column {name!r}; {file.listing()}. Pass one of those to --time."
            )
        given |= zip((part, "time_of_day"), found or (), strict=False)
    if file.has_header:
        parts = usual_columns(file, given)
    elif len(file.names) == 2 or time_column == NO_TIME:
        parts = {"src": 0, "dst": 1}
    else:
        parts = columns_by_content(file, given)
        if not (given or ("time" in parts and holds_dates(file.sample.column(parts["time"])))):
            parts = {}  # a last column that ascends may be a label
    if not parts.keys() >= {"src", "dst"}:
        raise TgnError(
            f"Cannot tell which columns of {file.path} hold the pairs. Add a header with src and dst."
        )
    return {part: i for part, i in parts.items() if time_column != NO_TIME or not part.startswith("time")}


def _is_numeric(values: pa.Array) -> bool:
    return pa.types.is_duration(values.type) or to_numbers(values).null_count < len(values) / 2


def _check_no_times(file: TableFile, parts: Parts, clock: str) -> None:
    """Scored after the last event instead, a pair from the past would see its own future."""
    known = [*parts.values(), *matching(file, f"{USUAL_FEATURES}|score|rank")]
    for position in sorted({*data_columns(file), *file.derived}.difference(known)):
        values, name = file.sample.column(position), file.names[position]
        if TIME_LIKE.fullmatch(name) or holds_dates(values) or (clock == "relative" and _is_numeric(values)):
            raise TgnError(
                f"The column {name!r} of {file.path} could hold the pairs' times. "
                f"Pass --time {name}, or --time {NO_TIME} to score them after the last event."
            )
