"""Deciding how a column writes its times. A column has one reading, and where two fit, the user is asked."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.readers.columns import decimal_mark, may_contain, share_matching, to_numbers, with_points
from tgn_core.support.errors import TgnError
from tgn_core.support.ids import is_text, to_keys
from tgn_core.support.times import (
    COMPACT_DATE,
    SPREADSHEET,
    TICKS_PER_SECOND,
    YEAR,
    YEAR_LAST,
    find_date_order,
    from_dates,
    from_iso,
    from_numbers,
    from_temporal,
    ticks_by_size,
)

DAY = 86_400
MODERN = 3e8, 4.3e9  # Unix seconds from 1979 to 2106. Smaller numbers count from the start of a recording.
PLAIN_SECONDS = 1.9e9  # from here on, ten digits could be a date and an hour, or a placeholder
MOST = 0.9  # of a column's values
FIRST_ROWS = 100
MAX_SERIAL = 100_000
ROUNDED = r"^\d([.,]\d{1,5})?[eE]\+(09|1\d)$"  # 1.70415E+12
TIME_OF_DAY = r"(?i)^\s*\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([ap]m)? ?(z|utc|[+-]\d\d:?\d\d)?\s*$"

# Dates that are all digits, and months: a pattern, and how to write them out
DD, MM, YYYY = r"(0?[1-9]|[12]\d|3[01])", r"(0[1-9]|1[0-2])", r"((?:1[6-9]|20)\d\d)"
SPELLINGS = (
    (COMPACT_DATE, r"\1-\2-\3T\4\5.\6"),
    (rf"^{DD}([0-3]\d){YYYY}(?:([0-2]\d)([0-5]\d)([0-5]\d)?)?$", r"\1/\2/\3 \4:\5:\6"),
    (rf"^((?:19|20)\d\d){MM}$", r"\1-\2-01"),
    (rf"^{YYYY}(?:[-/M](0?[1-9]|1[0-2]))$", r"\1-\2-01"),
    (rf"^(0?[1-9]|1[0-2])[-/.]{YYYY}$", r"\2-\1-01"),
    (rf"^([A-Za-z]{{3,9}})[ ,.-]+{YYYY}$", r"1 \1 \2"),
)
SIX_DIGITS = r"^(\d?\d)(\d\d)(\d\d)$", r"\1/\2/\3"
# Numbers that are more likely dates, if their range is more than that of a short run of seconds
DIGIT_DATES = {
    rf"^\d?\d{MM}[0-3]\d$": 200,
    rf"^{DD}{MM}\d\d$": 20_000,
    r"^(0?[1-9]|1[0-2])[0-3]\d\d\d$": 40_000,
    rf"^{YYYY}([0-2]\d\d|3[0-6]\d)$": 1_000,  # the day of the year
    rf"^{YYYY}([0-3]\d{MM}|{MM}[0-3]\d)$": 100,
    rf"^\d\d?{MM}[0-3]\d[0-2]\d[0-5]\d$": 20_000,
    rf"^\d\d{MM}[0-3]\d[0-2]\d[0-5]\d[0-5]\d$": 2_000_000,
}
# Counts that would also be seconds on a relative clock, by the range in which they are likely
OTHER_COUNTS = {SPREADSHEET: ("a spreadsheet's dates", 29_221, 54_789), YEAR: ("years", 1400, 2100)}

# What programs write for "unknown" or "for ever": the start or the end of their calendar
PLACEHOLDERS = np.array(
    [
        *("1601-01-01", "1677-09-21", "1753-01-01", "1800-01-01", "1899-12-30", "1900-01-01"),
        *("1901-01-01", "1901-12-13", "1904-01-01", "1970-01-01", "2038-01-19", "2099-01-01"),
        *("2100-01-01", "2106-02-07", "2200-01-01", "2262-04-12", "2286-11-21"),
    ],
    "datetime64[s]",
).astype(float)
NO_DATE = r"^(0[0 :/.-]*|-1|9999[\d :/.-]*)$"  # those that no calendar has, such as 0000-00-00
CREDIBLE = -3e10, 2e10  # the years 1019 to 2603


@dataclass(frozen=True)
class TimeFormat:
    """How one column writes its times."""

    unit: str | None = None  # of its numbers. Among dates there is none.
    date_order: str | None = None
    has_options: bool = True  # if not, the file's format says that small numbers are seconds
    clock: Literal["unix", "relative"] = "relative"
    spelling: tuple[str, str] | None = None

    def fitted(self, values: pa.Array) -> Self:
        """Settle what the user left open."""
        if pa.types.is_temporal(values.type):
            return replace(self, clock="relative" if pa.types.is_duration(values.type) else "unix")
        values = values.drop_null()
        check_not_rounded(values[:FIRST_ROWS])
        if self.unit in OTHER_COUNTS or (is_text(values) and len(values) and from_iso(values) is not None):
            return replace(self, clock="unix")
        known = (*SPELLINGS, SIX_DIGITS) if self.date_order else SPELLINGS
        spelling = None if self.unit else _find_spelling(values, known)
        values = _spelt_out(values, spelling) if spelling else values
        numbers = to_numbers(values).drop_null().to_numpy()
        if len(numbers) < len(values) / 2:
            dates = pc.unique(values).to_pylist() if is_text(values) and not self.date_order else ()
            order = self.date_order or find_date_order(dates)
            return replace(self, clock="unix", date_order=order, spelling=spelling)
        return self._fitted_to_numbers(numbers[np.isfinite(numbers)])

    def _fitted_to_numbers(self, numbers: np.ndarray) -> Self:
        numbers = numbers[:: len(numbers) // 20_000 + 1]
        sizes = np.abs(numbers[np.abs(numbers) > 1])  # 0 and -1 fit every unit
        typical = float(np.sort(sizes)[len(sizes) // 2]) if len(sizes) else 0
        rate = TICKS_PER_SECOND[self.unit] if self.unit else ticks_by_size(typical)
        unit = next(name for name, each in TICKS_PER_SECOND.items() if each == rate)
        if not self.unit and self.has_options:
            _check_one_reading(numbers, unit, typical / rate)
        is_unix = typical / rate >= MODERN[0] or (rate > 1 and not self.unit)
        return replace(self, unit=unit, clock="unix" if is_unix else "relative")

    def seconds(self, values: pa.Array) -> pa.Array:
        """float64, and null where a value is no time."""
        if pa.types.is_temporal(values.type):
            return from_temporal(values)
        if self.spelling:
            values = _spelt_out(values, self.spelling)
        if is_text(values) and not self.unit and (seconds := from_iso(values)) is not None:
            return seconds
        # Among dates, 2024 or 45292 is no second of 1970.
        seconds = from_numbers(self._ticks(values), self.unit) if self.unit else modern_seconds(values)
        if self.clock == "unix" and is_text(values) and seconds.null_count > values.null_count:
            dates = pc.if_else(to_numbers(values).is_null(), values, None)
            seconds = pc.coalesce(seconds, from_dates(dates, self.date_order))
        return seconds

    def _ticks(self, values: pa.Array) -> pa.Array:
        if self.unit == "ns":  # more digits than a float holds
            with suppress(pa.ArrowInvalid):
                return values.cast(pa.int64())
        return to_numbers(values)


def modern_seconds(values: pa.Array) -> pa.Array:
    """From the numbers that are modern Unix times in some unit. The others become null."""
    ticks = np.asarray(to_numbers(values)) if not pa.types.is_temporal(values.type) else np.zeros(len(values))
    seconds = ticks / ticks_by_size(ticks)
    return pa.array(seconds, mask=~((MODERN[0] <= seconds) & (seconds < MODERN[1])))


def _find_spelling(values: pa.Array, known: Sequence[tuple[str, str]]) -> tuple[str, str] | None:
    texts = _digits(values[:: len(values) // FIRST_ROWS + 1])
    texts = texts.filter(pc.invert(pc.match_substring_regex(texts, NO_DATE)))
    return next((spelling for spelling in known if share_matching(texts, spelling[0]) >= MOST), None)


def _spelt_out(values: pa.Array, spelling: tuple[str, str]) -> pa.Array:
    return pc.ascii_rtrim(pc.replace_substring_regex(_digits(values), *spelling), "T.: ")


def _digits(values: pa.Array) -> pa.Array:
    """As text, without the `.0` that pandas adds."""
    if pa.types.is_floating(values.type):
        is_whole = pc.and_(pc.equal(pc.floor(values), values), pc.less(pc.abs(values), 2.0**63))
        values = pc.if_else(is_whole, values, 0).cast(pa.int64())
    return pc.replace_substring_regex(to_keys(values), r"^(\d+)\.0$", r"\1")


def _check_one_reading(numbers: np.ndarray, unit: str, typical_seconds: float) -> None:
    counts = numbers[~np.isin(numbers, (0, -1, 9999))] if len(numbers) > 3 else numbers
    example = f"Times such as {counts[len(counts) // 2]:.15g}" if len(counts) else ""
    if typical_seconds >= MODERN[1]:
        raise TgnError(f"{example} are no modern Unix times in any unit. Pass --time-unit s, ms, us or ns.")
    for other, (what, low, high) in OTHER_COUNTS.items():
        if np.count_nonzero((low <= counts) & (counts < high)) > MOST * len(counts):
            raise TgnError(
                f"{example} could be seconds or {what}. Pass --time-unit s or --time-unit {other}."
            )
    if typical_seconds > 1e4 and len(distinct := np.unique(np.floor(numbers[numbers > 0]))) >= 10:
        digits = _digits(pa.array(distinct[:: len(distinct) // 300 + 1]))
        for pattern, least_range in DIGIT_DATES.items():
            if np.ptp(distinct) >= least_range and share_matching(digits, pattern) > 0.99:
                fix = "--date-order" if distinct[-1] < 1e6 else "write the dates as 2024-01-31 10:30"
                raise TgnError(f"{example} could be counts or dates. Pass --time-unit {unit}, or {fix}.")


def check_not_rounded(values: pa.Array) -> None:
    """As a spreadsheet shows them, or as float32 holds them. R writes a few round times as 1.7e+09 too."""
    if values.type == pa.float32():
        rounded = values.filter(pc.greater_equal(values, MODERN[0]))
    elif is_text(values) and may_contain(values, b"+"):
        rounded = values.filter(pc.match_substring_regex(values, ROUNDED))
    else:
        return
    is_not_from_r = is_text(values) and share_matching(rounded, r"E|\d{5}e\+09")
    if is_not_from_r or len(rounded) > len(values) / 2:
        raise TgnError(
            f"A program has rounded the times to a few digits, as in {rounded[0]}. "
            "Save the file again from its origin, with the times as dates or as text."
        )


def holds_dates(values: pa.Array) -> bool:
    """Whether most of a column's first values are dates or Unix times."""
    values = values.drop_null()[:FIRST_ROWS]
    if pa.types.is_nested(values.type) or pa.types.is_binary(values.type):
        return False
    for order in ("dmy", "mdy"):
        time_format = TimeFormat(date_order=order, has_options=False).fitted(values)
        is_dated = time_format.clock == "unix" and time_format.spelling != SIX_DIGITS
        if is_dated and time_format.seconds(values).null_count < len(values) / 2:
            return True
    return False


def holds_times_of_day(values: pa.Array) -> bool:
    return pa.types.is_time(values.type) or (is_text(values) and share_matching(values, TIME_OF_DAY) >= MOST)


def join_date_and_time(dates: pa.Array, times_of_day: pa.Array, first_times: pa.Array) -> pa.Array:
    """A date may come with midnight on it, as from a spreadsheet, and 09:30 as the number 930."""
    days = pc.replace_substring_regex(_digits(dates), r"[ T]00:00:00(\.0+)?Z?$", "")
    times, first = _digits(times_of_day), _digits(first_times)
    if len(first := first.filter(pc.ascii_is_decimal(first))):
        width = pc.max(pc.binary_length(first)).as_py()
        padded = pc.ascii_rpad(pc.ascii_lpad(times, width + width % 2, "0"), 6, "0")
        times = pc.if_else(pc.ascii_is_decimal(times), padded, times)
    return pc.binary_join_element_wise(days, times, " ")


def could_be_placeholders(seconds: np.ndarray) -> np.ndarray:
    """A day either way allows for time zones."""
    if len(seconds) and seconds.min() > DAY + 1 and seconds.max() < 2e9:  # as is usual
        return np.zeros(len(seconds), bool)
    bounds = np.ravel([PLACEHOLDERS - DAY, PLACEHOLDERS + DAY + 1], order="F")
    is_near_one = np.searchsorted(bounds, seconds, "right") % 2 == 1
    return is_near_one | (seconds < CREDIBLE[0]) | (seconds >= CREDIBLE[1])


class SiteTimes:
    """A column of a site's times, block by block. The order of day and month, once settled, stays."""

    date_order: str | None = None

    def seconds(self, values: pa.Array) -> pa.Array:
        if (
            not self.date_order
            and is_text(values)
            and any(map(YEAR_LAST.search, values[:FIRST_ROWS].drop_null().to_pylist()))
        ):
            self.date_order = find_date_order(pc.unique(values).drop_null().to_pylist())
        return to_seconds(values, self.date_order)


def to_seconds(values: pa.Array, date_order: str | None = None) -> pa.Array:
    """float64 seconds from a site's times, which are all modern; null where a value is no such time."""
    if is_text(values) and pc.all(pc.ascii_is_decimal(values)).as_py():
        low, high = pc.min_max(seconds := values.cast(pa.float64())).as_py().values()
        if MODERN[0] <= low and high < PLAIN_SECONDS:  # as in Reddit's dumps, and then nothing is in doubt
            return seconds
    seconds = from_iso(values) if is_text(values) else None
    if seconds is None:
        seconds = _from_other_spellings(values, date_order)
    suspects = could_be_placeholders(seconds.to_numpy(zero_copy_only=False))
    return pc.if_else(suspects, None, seconds) if suspects.any() else seconds


def _from_other_spellings(values: pa.Array, date_order: str | None) -> pa.Array:
    if is_text(values) and decimal_mark(values[:FIRST_ROWS]) == ",":
        values = with_points(values)
    check_not_rounded(values)
    spelling = _find_spelling(values[:FIRST_ROWS], SPELLINGS[:1])
    seconds = TimeFormat(date_order=date_order, clock="unix", spelling=spelling).seconds(values)
    if (
        seconds.null_count == len(seconds)
        and 1 < (last := pc.max(to_numbers(values)).as_py() or 0) < MAX_SERIAL
    ):
        raise TgnError(f"Times such as {last:g} are a spreadsheet's counts of days. Save them as dates.")
    return seconds
