"""What the sources share whose files have a row for each edge."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.readers.columns import GAP, NumberFormat, feature_lists, share_matching, to_numbers
from pipeline.readers.files import NoRows
from pipeline.readers.ids import IdColumn
from pipeline.readers.reading import Reading
from pipeline.readers.tabular import Spread, TableFile
from pipeline.readers.times import (
    NO_DATE,
    TimeFormat,
    are_placeholders,
    could_be_placeholders,
    join_date_and_time,
)
from tgn_core.data.dataset import MAX_FEATURES
from tgn_core.support.errors import TgnError
from tgn_core.support.ids import is_text, to_text

NUMBER = r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?"
PACKINGS = (r"\s*,\s*", r"\s*;\s*", r"\s+")  # between the numbers of a list in one cell
PLACEHOLDER = "placeholder for a time"
BRACKETS = "[](){} \t\r\n"


@dataclass
class EdgeList:
    """A file, and the position of each part of an event among its columns."""

    file: TableFile
    src: int
    dst: int
    time: int | None = None  # pairs to score may have none
    time_of_day: int | None = None  # where `time` is only the date
    label: int | None = None
    text: int | None = None
    features: Sequence[int] = ()
    given_format: TimeFormat = field(default_factory=lambda: TimeFormat(has_options=False))

    def __post_init__(self) -> None:
        self.ends = [self.src, self.dst]
        self._time_columns = [i for i in (self.time, self.time_of_day) if i is not None]
        self._singles = [i for i in (*self.ends, *self._time_columns, self.label, self.text) if i is not None]
        for position in self._singles:
            if isinstance(kind := self.file.sample.column(position).type, pa.BaseExtensionType):
                raise TgnError(f"{self.file.path} has a column of type {kind}. Save that one as text.")
            if pa.types.is_nested(kind):
                raise TgnError(
                    f"The column {self.file.names[position]!r} of {self.file.path} holds several values in "
                    "a row. Give each value a row of its own, or choose another column."
                )

    @cached_property
    def _number_format(self) -> NumberFormat:
        plain = [i for i in self.features if i not in self._packings]
        return self.file.number_format([i for i in (self.time, self.label, *plain) if i is not None])

    @cached_property
    def time_format(self) -> TimeFormat:
        """The first block settles it, unless it leaves doubt. `events` holds it against the whole column."""
        first = self._times(self.file.sample)
        with suppress(TgnError):
            time_format, some = self._fitted(first), first[:: len(first) // 100 + 1]
            # Negative seconds may be the start of Unix times that pass 1970.
            is_unsure = (
                time_format.clock == "relative" and (pc.min(time_format.seconds(some)).as_py() or 0) < 0
            )
            if len(pc.unique(some)) > 1 and not is_unsure:
                return time_format
        return self._fitted(self._all_times)

    def _fitted(self, times: pa.Array) -> TimeFormat:
        return replace(self.given_format, decimal_comma=self._number_format.decimal_comma).fitted(times)

    def _times(self, rows: pa.Table) -> pa.Array:
        columns = [rows[str(position)].combine_chunks() for position in self._time_columns]
        return join_date_and_time(*columns) if len(columns) > 1 else columns[0]

    @cached_property
    def _all_times(self) -> pa.Array:
        return self._times(self.file.spread(self._time_columns))

    @cached_property
    def _all_seconds(self) -> np.ndarray:
        return np.asarray(self.time_format.seconds(self._all_times))

    @cached_property
    def label_type(self) -> pa.DataType | None:
        """Numbers, unless the events at the start of the file have words for labels."""
        if self.label is None:
            return None
        sample = self.file.sample
        times = self._times(sample.filter(self._are_words(sample.column(self.label))))
        # A row of units has words too, but no time.
        has_words = len(times) and self.time_format.seconds(times).null_count < len(times)
        return pa.string() if has_words else pa.float64()

    @cached_property
    def _packings(self) -> dict[int, str]:
        """For each feature column that has several numbers in a cell, what stands between them."""
        found = {}
        for position in self.features:
            if is_text(cells := self.file.sample.column(position)):
                cells = cells[:1000].drop_null()[:20]
                if not len(cells) or re.fullmatch(NUMBER, cells[0].as_py()):
                    continue
                if all(to_numbers(cells, comma).null_count > len(cells) / 2 for comma in (False, True)):
                    for between in PACKINGS:
                        if (
                            share_matching(pc.ascii_trim(cells, BRACKETS), f"^{NUMBER}({between}{NUMBER})*$")
                            > 0.5
                        ):
                            found[position] = between
        return found

    def _feature_cells(self, rows: pa.Table, position: int) -> pa.Array:
        if position not in self._packings:
            return rows[str(position)]
        return pc.split_pattern_regex(pc.ascii_trim(rows[str(position)], BRACKETS), self._packings[position])

    @cached_property
    def _widths(self) -> dict[int, int]:
        """Of the feature columns that hold lists."""
        widths = {}
        for position in self.features:
            if hasattr((lists := self._feature_cells(self.file.sample, position)).type, "value_field"):
                if lists.null_count == len(lists):
                    lists = self.file.spread([position]).column(0)
                widths[position] = pc.max(pc.list_value_length(lists)).as_py() or 0
        return widths

    @cached_property
    def feature_names(self) -> list[str]:
        if sum(self._widths.get(position, 1) for position in self.features) > MAX_FEATURES:
            raise TgnError(
                f"{self.file.path} has more than {MAX_FEATURES:,} features, which is the limit. "
                "Keep fewer, or project them onto fewer dimensions first."
            )
        names = []
        for position in self.features:
            name = f"column_{name}" if (name := self.file.names[position]).isdigit() else name
            names += (
                [f"{name}_{i}" for i in range(self._widths[position])] if position in self._widths else [name]
            )
        return names

    def events(self, reading: Reading) -> Iterator[pa.Table]:
        src, dst = IdColumn(self.file, self.src, self.dst), IdColumn(self.file, self.dst, self.src)
        # Arrow is quicker at numbers, but would take 1.234 for a little over one.
        numeric = set(self.features) - {*self._singles, *self._packings}
        numeric = set() if self._number_format.decimal_comma else numeric
        seen = Spread()
        for rows in self.file.read([*self._singles, *self.features], reading, numeric):
            if self.time is not None:
                seen.add(rows.select(list(map(str, self._time_columns))))
                rows = self._with_seconds(rows, reading)
            events = {"src": src.keys(rows), "dst": dst.keys(rows)}
            if self.time is not None:
                events["t"] = rows["t"]
            if self.label is not None:
                events["label"] = self._labels(rows)
            if self.text is not None:
                events["text"] = to_text(rows[str(self.text)])
            if self.feature_names:
                matrix = np.vstack([self._numbers(rows, position, reading) for position in self.features])
                events["features"] = feature_lists(matrix.T, self.feature_names, rows["line"], reading.file)
            yield pa.table(events | {"line": rows["line"]})
        if seen.rows > len(self.file.sample):
            self._check_one_reading(self._times(seen.table()))

    def _with_seconds(self, rows: pa.Table, reading: Reading) -> pa.Table:
        self._number_format.check(rows[str(self.time)], rows["line"], self.file.path)
        times = self._times(rows)
        rows = rows.append_column("t", seconds := self.time_format.seconds(times))
        if seconds.null_count and not pa.types.is_temporal(times.type):
            is_real = pc.invert(pc.match_substring_regex(to_text(times), NO_DATE).fill_null(False))
            is_real = pc.or_(is_real, seconds.is_valid())
            rows, times = reading.keep(rows, is_real, PLACEHOLDER), times.filter(is_real)
        if (seconds := rows["t"]).null_count:
            example = times.filter(seconds.is_null())[0].as_py()
            problem = f"no readable time, such as {str(example)[:40]!r}" if example else "no time"
            rows = reading.keep_readable(rows, seconds.is_valid(), problem)
        if self.time_format.clock == "unix" and could_be_placeholders(t := rows["t"].to_numpy()).any():
            rows = reading.keep(rows, pa.array(~are_placeholders(t, self._all_seconds)), PLACEHOLDER)
        return rows

    def _check_one_reading(self, times: pa.Array) -> None:
        used, whole = self.time_format, self._fitted(times)
        if used != whole and not used.seconds(times).equals(whole.seconds(times)):
            raise TgnError(
                f"The times at the start of {self.file.path} suggest another reading than the rest do. "
                "Pass --time-unit or --date-order, or write them all in one way."
            )

    def _are_words(self, cells: pa.Array) -> pa.Array:
        """Neither a number nor a way to say that there is none."""
        is_number = to_numbers(cells, self._number_format.decimal_comma).is_valid()
        if pc.all(is_number).as_py():
            return pc.invert(is_number)
        is_gap = pc.match_substring_regex(pc.utf8_trim_whitespace(to_text(cells)), GAP).fill_null(True)
        return pc.invert(pc.or_(is_number, is_gap))

    def _labels(self, rows: pa.Table) -> pa.Array:
        cells = rows[str(self.label)]
        if self.label_type == pa.string():
            return pc.utf8_trim_whitespace(to_text(cells))
        numbers = self._number_format.numbers(cells, rows["line"], self.file.path)
        if numbers.null_count and (row := pc.index(self._are_words(cells), True).as_py()) >= 0:
            raise TgnError(
                f"{self.file.path} line {rows['line'][row]}: the label {cells[row].as_py()!r} is not a "
                "number, as those before it are. Mend it, or leave it empty."
            )
        return numbers

    def _numbers(self, rows: pa.Table, position: int, reading: Reading) -> np.ndarray:
        """[width, rows]. A gap becomes 0, and a word NaN."""
        cells = self._feature_cells(rows, position)
        if (width := self._widths.get(position)) is None:
            numbers = np.asarray(self._number_format.numbers(cells, rows["line"], self.file.path))[None]
            if pa.types.is_nested(cells.type) or not np.isnan(numbers).any():
                return numbers
            gaps = np.isnan(numbers[0]) & ~np.asarray(self._are_words(cells))
        else:
            if (row := pc.index(pc.not_equal(pc.list_value_length(cells), width), True).as_py()) >= 0:
                raise TgnError(
                    f"{self.file.path} line {rows['line'][row]}: {self.file.names[position]!r} does not "
                    f"hold {width} numbers, as others do. Give every row the same features."
                )
            numbers = np.asarray(to_numbers(pc.list_flatten(cells))).reshape(-1, width or 1)
            if not (width and cells.null_count):
                return numbers.reshape(len(rows), width).T
            gaps = np.asarray(cells.is_null())
            numbers = numbers[np.cumsum(~gaps) - 1].T if len(numbers) else np.zeros((width, len(rows)))
        reading.note("Took an empty feature cell for 0", int(gaps.sum()))
        return np.where(gaps, 0, numbers)


def open_edge_lists(files: Sequence[Path], open_one: Callable[[Path], EdgeList]) -> list[EdgeList]:
    """Those that have rows. Programs that save a table in parts leave some without."""
    edge_lists, errors = [], []
    for path in files:
        try:
            edge_lists.append(open_one(path))
        except NoRows as error:
            errors.append(error)
    if not edge_lists:
        raise errors[0]
    return edge_lists


def read_edges(path: Path, open_one: Callable[[Path], EdgeList], reading: Reading) -> Iterator[pa.Table]:
    try:
        return open_one(path).events(reading)
    except NoRows:
        reading.note(f"Left out {path}, which has no rows")
        return iter(())


def agree(edge_lists: Sequence[EdgeList]) -> tuple[Literal["unix", "relative"], list[str]]:
    """The clock and the feature names, which all the files must share."""
    found: dict[Path, tuple] = {
        edges.file.path: (edges.time_format.clock, edges.feature_names, edges.label_type, edges.text is None)
        for edges in edge_lists
    }
    (first, expected), *others = found.items()
    for path, layout in others:
        if layout != expected:
            raise TgnError(f"{first} and {path} differ in their columns or clocks. Build them separately.")
    return expected[:2]
