"""Any edge list. Columns that the user does not name are guessed only where there is no doubt."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.readers.columns import to_numbers
from pipeline.readers.edgelist import EdgeList, agree
from pipeline.readers.exported import companions, exported_shape, exported_tables, with_edge_features
from pipeline.readers.headers import matching, usual_columns
from pipeline.readers.names import REQUIRED, USUAL_FEATURES, USUAL_NAMES, simple
from pipeline.readers.reading import Reading
from pipeline.readers.tabular import TableFile, open_table
from pipeline.readers.times import TimeFormat
from pipeline.sources.base import Plan, Source
from tgn_core.support.errors import TgnError
from tgn_core.support.progress import log
from tgn_core.support.settings import flag, setting
from tgn_core.support.times import DATE_ORDERS, SPREADSHEET, TICKS_PER_SECOND

LIKELY_SERIALS = 29_221, 54_789  # 1980 to 2050, as a spreadsheet counts days


@dataclass(frozen=True)
class Table(Source):
    """Any edge list in CSV, JSON Lines or Parquet. Give a column by its name or its position from 0."""

    src: str | None = setting(None, "The column of sources.")
    dst: str | None = setting(None, "The column of destinations.")
    time: str | None = setting(None, "The column of times.")
    label: str | None = setting(None, "A column of edge labels.")
    text: str | None = setting(None, "A column of text to featurize.")
    feature_columns: tuple[str, ...] = setting(
        (), "Numeric columns to use as features: names, patterns such as 'f*' or ranges such as 4-9."
    )
    bipartite: bool | None = setting(
        None, "Sources and destinations are different nodes, even with the same id."
    )
    undirected: bool | None = setting(None, "An edge has no direction.")
    time_unit: str | None = setting(
        None, "The unit of numeric times.  [default: by their size]", choices=[*TICKS_PER_SECOND, SPREADSHEET]
    )
    date_order: str | None = setting(None, "How to read a date such as 01/02/2024.", choices=DATE_ORDERS)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.bipartite and self.undirected:
            raise TgnError(
                "A bipartite graph's edges run from one side to the other. Leave out --undirected."
            )

    def files_in(self, folder: Path) -> list[Path]:
        return exported_tables(folder) or super().files_in(folder)

    def plan(self, files: Sequence[Path]) -> Plan:
        edge_lists = [self._edges(path) for path in files]
        clock, columns = agree(edge_lists)
        first = edge_lists[0]
        chosen = (
            f"{flag(part)} {first.file.names[i]!r}"
            for part in USUAL_NAMES
            if (i := getattr(first, part)) is not None
        )
        log.info(f"Columns: {' '.join(chosen)}")
        shape = bool(self.bipartite), not self.undirected
        if self.bipartite is None and self.undirected is None:
            shape = exported_shape(files[0]) or shape
        bipartite, directed = shape
        kinds = ("source", "destination") if bipartite else ("node", "node")
        if not self.time_unit:
            _check_not_serials(edge_lists)
        return Plan(bipartite, directed, kinds, clock, columns, companions=companions(files))

    def read(self, path: Path, reading: Reading) -> Iterator[pa.Table]:
        return self._edges(path).events(reading)

    def _edges(self, path: Path) -> EdgeList:
        file = with_edge_features(open_table(path))
        parts = {
            part: _find(file, str(given), part)
            for part in USUAL_NAMES
            if (given := getattr(self, part)) is not None
        }
        specs = [self.feature_columns] if isinstance(self.feature_columns, str) else self.feature_columns
        features = [i for spec in specs for i in _find_many(file, str(spec))]
        if file.has_header:
            _guess_by_name(file, parts)
            features = features or matching(file, USUAL_FEATURES)
        else:
            _guess_by_position(file, parts, features)
        if len({parts[part] for part in REQUIRED}) < len(REQUIRED):
            raise TgnError("--src, --dst and --time must be three different columns.")
        given_format = TimeFormat(unit=self.time_unit, date_order=self.date_order)
        return EdgeList(file, features=list(dict.fromkeys(features)), given_format=given_format, **parts)


def _check_not_serials(edge_lists: Sequence[EdgeList]) -> None:
    samples = (to_numbers(each.file.sample.column(each.time), each.file.decimal_comma) for each in edge_lists)
    times = np.concatenate([sample.drop_null().to_numpy() for sample in samples])
    low, high = LIKELY_SERIALS
    first = edge_lists[0]
    if len(times) and low <= times.min() and times.max() < high and first.time_format().clock == "relative":
        raise TgnError(
            f"Times such as {times[0]:.15g} in {first.file.path} could be seconds or a spreadsheet's dates. "
            f"Pass --time-unit s or --time-unit {SPREADSHEET}."
        )


def _find(file: TableFile, given: str, option: str) -> int:
    for spelling in (str, simple):
        found = [i for i, name in enumerate(file.names) if spelling(name) == spelling(given) != ""]
        if len(found) > 1:
            raise TgnError(
                f"{file.path} has several columns named {given!r}. Give {flag(option)} a position."
            )
        if found and not (given.startswith("-") and spelling is simple):
            return found[0]
    if given.isdecimal() and int(given) < len(file.names):
        return int(given)
    raise TgnError(
        f"{file.path} has no column {given!r}; {file.listing()}. Pass one of those to {flag(option)}."
    )


def _find_many(file: TableFile, given: str) -> list[int]:
    if given not in file.names:
        if "," in given:
            return [i for part in given.split(",") for i in _find_many(file, part.strip())]
        if span := re.fullmatch(r"(\d+)-(\d*)", given):
            first, last = int(span[1]), int(span[2] or len(file.names) - 1)
            if first <= last < len(file.names):
                return list(range(first, last + 1))
        elif found := [i for i, name in enumerate(file.names) if fnmatchcase(name.lower(), given.lower())]:
            return found
    return [_find(file, given, "feature_columns")]


def _guess_by_name(file: TableFile, parts: dict[str, int]) -> None:
    parts |= usual_columns(file, parts)
    for part in REQUIRED:
        if part not in parts:
            raise TgnError(
                f"Cannot tell which column of {file.path} is the {part}; {file.listing()}. Pass {flag(part)}."
            )


def _guess_by_position(file: TableFile, parts: dict[str, int], features: list[int]) -> None:
    """The time is the one column of dates, or else the last of three. The two ends come first."""
    free = [i for i in range(len(file.names)) if i not in [*parts.values(), *features]]
    if "time" not in parts:
        dated = [i for i in free if _holds_dates(file.sample.column(i))]
        last_of_three = len(free) == 3 - len(parts.keys() & {"src", "dst"})
        if len(dated) == 1 and dated != [1]:
            parts["time"] = dated[0]
        elif last_of_three and _could_be_times(file, free):
            parts["time"] = free[-1]
        else:
            raise TgnError(
                f"Cannot tell which column of {file.path} is the time; {file.listing()}. "
                "Pass --time, and --src and --dst unless they come first."
            )
        free.remove(parts["time"])
    for part in ("src", "dst"):
        if part not in parts:
            if not free:
                raise TgnError(
                    f"No column of {file.path} is left for {flag(part)}. Check the other columns' options."
                )
            parts[part] = free.pop(0)


def _holds_dates(values: pa.Array) -> bool:
    time_format = TimeFormat(date_order="dmy").fitted(values := values[:50])
    if time_format.clock != "unix":
        return False
    as_month_first = TimeFormat("unix", date_order="mdy", compact=time_format.compact)
    return (
        pc.coalesce(time_format.seconds(values), as_month_first.seconds(values)).null_count < len(values) / 2
    )


def _could_be_times(file: TableFile, columns: list[int]) -> bool:
    """Whether the last column is the time beyond doubt: it holds dates, or it ascends."""

    def ascends(position: int) -> bool:
        t = TimeFormat().seconds(file.sample.column(position)).drop_null().to_numpy()
        return len(t) > 0 and bool((t[1:] >= t[:-1]).all())

    return _holds_dates(file.sample.column(columns[-1])) or ascends(columns[-1])
