"""A table's times. One reading serves the whole column, and a value that does not fit it is never kept."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.readers.columns import NumberFormat, with_points
from pipeline.readers.exported import exported_shape
from pipeline.readers.reading import Reading
from pipeline.readers.tabular import TableFile
from pipeline.readers.times import (
    DAY,
    MODERN,
    NO_DATE,
    TimeFormat,
    check_not_rounded,
    could_be_placeholders,
    join_date_and_time,
    modern_seconds,
)
from tgn_core.support.errors import TgnError
from tgn_core.support.ids import to_text
from tgn_core.support.times import TICKS_PER_SECOND

PLACEHOLDER = "placeholder for a time"
SPREAD_ROWS = 2**16
SMALL = 3e7  # seconds. Among Unix times, 20240131 and a time in a coarser unit come out below it, in 1970.


class TimeColumn:
    """`positions` is one column, or a date's and a time of day's."""

    def __init__(
        self, file: TableFile, positions: Sequence[int], given: TimeFormat, number_format: NumberFormat
    ) -> None:
        self.file, self.positions, self.given, self.number_format = file, positions, given, number_format
        self.seen = Spread()

    def cells(self, rows: pa.Table) -> pa.Array:
        cells, *time_of_day = (rows[str(position)].combine_chunks() for position in self.positions)
        if time_of_day:
            return join_date_and_time(cells, time_of_day[0], self.file.sample.column(self.positions[1]))
        has_comma = self.number_format.has_decimal_comma(cells, rows["line"])
        return with_points(cells) if has_comma else cells

    @cached_property
    def format(self) -> TimeFormat:
        """The first block settles it, unless it leaves doubt. `check` holds it against the whole column."""
        first = self.cells(self.file.sample)
        with suppress(TgnError):
            time_format, some = self.given.fitted(first), first[:: len(first) // 100 + 1]
            # Negative seconds may be the start of Unix times that pass 1970.
            is_negative = (pc.min(time_format.seconds(some)).as_py() or 0) < 0
            if len(pc.unique(some)) > 1 and not (is_negative and time_format.clock == "relative"):
                return time_format
        (spread := Spread()).add(first[:0])
        for rows in self.file.blocks(self.positions):
            spread.add(self.cells(rows))
        return self.given.fitted(spread.cells())

    def with_seconds(self, rows: pa.Table, reading: Reading) -> pa.Table:
        """The rows that have a time, with it as `t`. The others are counted."""
        self.seen.add(cells := self.cells(rows))
        if self.format.unit:
            check_not_rounded(cells)
        seconds, is_placeholder = self._seconds(cells, self.format)
        rows = rows.append_column("t", pa.array(seconds, from_pandas=True))
        rows = reading.keep(rows, pa.array(~is_placeholder), PLACEHOLDER)
        if not rows["t"].null_count:
            return rows
        example = cells.filter(np.isnan(seconds) & ~is_placeholder)[0].as_py()
        problem = f"no readable time, such as {str(example)[:40]!r}" if example else "no time"
        if self.format.clock == "relative" and self.given.has_options and not self.given.unit:
            problem += ", among seconds from a start (see --time-unit)"
        return reading.keep_readable(rows, rows["t"].is_valid(), problem)

    def check(self) -> None:
        """Once all is read, stop if the whole column asks for another reading than its start did."""
        if self.seen.rows <= len(self.file.sample):
            return
        whole = self.given.fitted(cells := self.seen.cells())
        if whole != self.format and not np.array_equal(
            self._seconds(cells, whole)[0], self._seconds(cells, self.format)[0], equal_nan=True
        ):
            raise TgnError(
                f"The times at the start of {self.file.path} suggest another reading than the rest do. "
                "Pass --time-unit or --date-order, or write them all in one way."
            )

    def _seconds(self, cells: pa.Array, time_format: TimeFormat) -> tuple[np.ndarray, np.ndarray]:
        """NaN where a cell has no time, and which of those are placeholders."""
        seconds = np.array(time_format.seconds(cells))
        is_placeholder = np.zeros(len(cells), bool)
        if np.isnan(seconds).any() and not pa.types.is_temporal(cells.type):
            is_no_date = pc.match_substring_regex(to_text(cells), NO_DATE).fill_null(False)
            is_placeholder = np.isnan(seconds) & np.asarray(is_no_date)
        if len(strays := self._strays(seconds, time_format)):
            # Dumps that were joined may differ in their unit.
            converted = np.asarray(modern_seconds(cells.take(strays)))
            is_converted = ~np.isnan(converted) & (time_format.clock == "unix")
            is_real = is_converted & ~could_be_placeholders(converted)
            if self.given.unit and is_real.any():
                raise TgnError(
                    f"The time {cells[strays[is_real][0]]} is not in {self.given.unit}, as others are. "
                    "Leave out --time-unit."
                )
            is_placeholder[strays] = could_be_placeholders(np.where(is_converted, converted, seconds[strays]))
            seconds[strays] = np.where(is_real, converted, np.nan)
        return seconds, is_placeholder

    def _strays(self, seconds: np.ndarray, time_format: TimeFormat) -> np.ndarray:
        """The rows whose time could be a placeholder or another kind of number, and far from the rest."""
        are_ticks = time_format.unit in TICKS_PER_SECOND
        if time_format.clock == "relative":
            rows = np.flatnonzero((seconds >= MODERN[0]) & (are_ticks and not self.given.unit))
        else:
            rows = np.flatnonzero(could_be_placeholders(seconds) | ((np.abs(seconds) < SMALL) & are_ticks))
        if not len(rows) or exported_shape(self.file.path):  # an export's first event is at 0
            return rows[:0]
        days = self._days
        if time_format.clock == "relative":
            return rows[seconds[rows] > 10 * days[days < MODERN[0]].max(initial=0)]
        if are_ticks and not ((np.abs(days) >= SMALL) & (days < MODERN[0])).any():
            days = days[days >= MODERN[0]]  # without other old times, those in 1970 vouch for nothing
        reach = max(366 * DAY, 3 * np.median(np.diff(days)) if len(days) > 10 else 0)
        before, after = (np.searchsorted(days, seconds[rows] + step) for step in (-reach, reach))
        return rows[before == after] if len(days) else rows[:0]

    @cached_property
    def _days(self) -> np.ndarray:
        """The start of each day on which the column has a time that can be no placeholder, in order."""
        days = np.empty(0)
        for rows in self.file.blocks(self.positions):
            seconds = np.asarray(self.format.seconds(self.cells(rows)))
            seconds = seconds[np.isfinite(seconds) & ~could_be_placeholders(seconds)]
            days = np.union1d(days, np.floor(seconds / DAY) * DAY)
        return days


class Spread:
    """Evenly spaced cells of any number of blocks, in bounded memory."""

    def __init__(self) -> None:
        self.blocks: list[pa.Array] = []
        self.rows, self.step = 0, 1

    def add(self, cells: pa.Array) -> None:
        self.blocks.append(cells.take(np.arange(-self.rows % self.step, len(cells), self.step)))
        self.rows += len(cells)
        while self.rows > self.step * SPREAD_ROWS:
            self.blocks, self.step = [self.cells()[::2]], 2 * self.step

    def cells(self) -> pa.Array:
        return pa.concat_arrays(self.blocks)
