"""Times as people write them, to seconds. A time without a zone is UTC."""

import re
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta, timezone
from functools import partial
from typing import Literal, Self

import dateutil.parser
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.readers.columns import is_text, to_keys, to_numbers
from tgn_core.support.errors import TgnError

TICKS_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
DATE_ORDERS = ("dmy", "mdy")
MIN_UNIX_SECONDS = 3e8  # 1979; smaller numbers count from the start of a recording
MAX_UNIX_SECONDS = 1e11  # the year 5138, or 1973 in milliseconds
YEAR_LAST = re.compile(r"(?<![\d:/.-])(\d\d?)[/.-] ?(\d\d?)[/.-] ?(\d{2,4})")
CLOCK = re.compile(r"^([^:]{6,}\d)[ T_](\d\d?)([.-])(\d\d)(?:\3(\d\d))?$")  # 10.30 or 10-30-15, after a date
# 20240131, perhaps with hours, minutes, seconds and milliseconds
COMPACT_DATE = r"^((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)(?:([0-2]\d(?:[0-5]\d){0,2})|(\d{6})(\d{3}))?$"
SMALL_NUMBER = r"^\s*-?\d{1,8}([.,]\d*)?\s*$"
ROUNDED = re.compile(r"\d(?:[.,]\d{1,5})?[eE]\+(?:09|1\d)")  # 1.70415E+12
# dateutil reads GMT+1 as POSIX does, an hour behind. JavaScript adds the zone's name in brackets.
NAMED_OFFSET = re.compile(r"(?:GMT|UTC) ?([+-][\d:]+)(?: \(.*\))?", re.IGNORECASE)
SPREADSHEET = "spreadsheet"  # as a unit: days since the end of 1899
UNIX_EPOCH_SERIAL, MAX_SERIAL = 25_569, 100_000
FIRST_ROWS = 100


@dataclass(frozen=True)
class TimeFormat:
    """How one column writes its times."""

    clock: Literal["unix", "relative"] = "relative"
    unit: str | None = None
    date_order: str | None = None
    compact: bool = False
    decimal_comma: bool = False
    spelt_out: bool = False  # mostly dates rather than numbers

    def fitted(self, sample: pa.Array) -> Self:
        """Settle what the user left open."""
        numbers = to_numbers(sample, self.decimal_comma).drop_null().to_numpy()
        if pa.types.is_duration(sample.type):
            return self
        if pa.types.is_temporal(sample.type) or len(numbers) < (len(sample) - sample.null_count) / 2:
            order = self.date_order or (find_date_order(pc.unique(sample)) if is_text(sample) else None)
            return replace(self, clock="unix", date_order=order, spelt_out=is_text(sample))
        if not len(numbers):
            return self
        if self.unit == SPREADSHEET:
            return replace(self, clock="unix")
        if not self.unit and _are_compact(sample):
            return replace(self, clock="unix", compact=True)
        if self.unit:
            _check_one_unit(numbers, self.unit)
        typical = np.median(numbers)
        unit = self.unit or list(TICKS_PER_SECOND)[int(unit_steps(typical))]
        if typical / TICKS_PER_SECOND[unit] < MIN_UNIX_SECONDS:
            return replace(self, unit=self.unit or "s")
        return replace(self, clock="unix")

    def seconds(self, values: pa.Array) -> pa.Array:
        if self.unit == SPREADSHEET:
            days = pc.subtract(to_numbers(values, self.decimal_comma), UNIX_EPOCH_SERIAL)
            seconds = pc.round(pc.multiply(days, 86_400), 3)
            return pc.coalesce(seconds, to_seconds(values, None, self.date_order))
        if self.compact:
            values = _spell_out_compact(values)
        elif self.clock == "relative" and is_text(values):
            values = to_numbers(values, self.decimal_comma)
        if self.spelt_out and not self.unit:  # among dates, 2024 or 45292 is no second of 1970
            values = pc.if_else(pc.match_substring_regex(values, SMALL_NUMBER), None, values)
        return to_seconds(values, self.unit, self.date_order, self.decimal_comma)


def to_unix_seconds(values: pa.Array) -> pa.Array:
    """For a site's records, whose times all have dates."""
    if _are_compact(values[:FIRST_ROWS]):
        values = _spell_out_compact(values)
    seconds = to_seconds(values, decimal_comma=True)
    if 0 < (last := pc.max(seconds).as_py() or 0) < MAX_SERIAL:
        raise TgnError(f"Times such as {last:g} are a spreadsheet's counts of days. Save them as dates.")
    return seconds


def _check_one_unit(ticks: np.ndarray, unit: str) -> None:
    """Some numbers are Unix times in the unit given, and others only in another."""
    steps = unit_steps(ticks)
    is_unix = np.abs(ticks / 1000.0**steps - 2e9) < 1.5e9  # 1985 to 2080, in the unit that its size suggests
    fits = steps == list(TICKS_PER_SECOND).index(unit)
    if (is_unix & fits).any() and len(odd := ticks[is_unix & ~fits]):
        raise TgnError(f"The time {odd[0]:.0f} is not in {unit}, as others are. Leave out --time-unit.")


def _are_compact(values: pa.Array) -> bool:
    return (pc.mean(pc.match_substring_regex(to_keys(values), COMPACT_DATE)).as_py() or 0) > 0.99


def _spell_out_compact(values: pa.Array) -> pa.Array:
    spelt = pc.replace_substring_regex(to_keys(values), COMPACT_DATE, r"\1-\2-\3T\4\5.\6")
    return pc.ascii_rtrim(spelt, "T.")


def to_seconds(
    values: pa.Array, unit: str | None = None, date_order: str | None = None, decimal_comma: bool = False
) -> pa.Array:
    """float64 seconds from numbers, timestamps or text; null where a value is no time.

    Without a `unit`, numbers are Unix times in whichever unit fits their size. Without a `date_order`,
    dates such as 01/02/2024 need another among `values` that settles it.
    """
    if pa.types.is_dictionary(values.type):
        values = values.cast(values.type.value_type)
    if pa.types.is_date(values.type):
        values = values.cast(pa.timestamp("s"))
    if pa.types.is_timestamp(values.type) or pa.types.is_duration(values.type):
        return to_seconds(values.cast(pa.int64()), values.type.unit)
    if is_text(values) and (seconds := _from_iso(values)) is not None:
        return seconds
    if is_text(values) or values.type == pa.float32():
        _check_not_rounded(values[:FIRST_ROWS].drop_null().to_pylist())
    numbers = to_numbers(values, decimal_comma)
    seconds = _from_numbers(numbers, unit)
    if is_text(values) and numbers.null_count > values.null_count:
        dates = pc.unique(values.filter(numbers.is_null())).drop_null()
        parse = partial(parse_date, order=date_order or find_date_order(dates))
        parsed = pa.array(map(parse, dates.to_pylist()), pa.float64())
        seconds = pc.coalesce(seconds, parsed.take(pc.index_in(values, dates)))
    return seconds


def _check_not_rounded(times: list[str | float]) -> None:
    """As a spreadsheet shows them, or as float32 holds them. R writes a few round times in that way too."""
    rounded = [t for t in times if (ROUNDED.fullmatch(t) if isinstance(t, str) else t >= MIN_UNIX_SECONDS)]
    if len(rounded) > max(len(times) / 2, 1):
        raise TgnError(
            f"A program has rounded the times to a few digits, as in {rounded[0]}. "
            "Save the file again from its origin, with the times as dates or as text."
        )


def _from_iso(values: pa.Array) -> pa.Array | None:
    for zone in (None, "UTC"):
        try:
            values[:8].cast(pa.timestamp("us", zone))  # failing on the whole column is slow
            return to_seconds(values.cast(pa.timestamp("us", zone)))
        except pa.ArrowInvalid:
            continue
    return None


def _from_numbers(numbers: pa.Array, unit: str | None) -> pa.Array:
    ticks = numbers.to_numpy(zero_copy_only=False)
    seconds = ticks / (TICKS_PER_SECOND[unit] if unit else 1000.0 ** unit_steps(ticks))
    return pa.array(seconds, mask=~np.isfinite(seconds))


def unit_steps(ticks: np.ndarray) -> np.ndarray:
    """The position in TICKS_PER_SECOND of the unit in which each number is a plausible Unix time."""
    return np.searchsorted(MAX_UNIX_SECONDS * np.array([1, 1e3, 1e6]), np.abs(ticks))


def find_date_order(dates: pa.Array) -> str | None:
    """Whether days or months come first, if any of the dates ends with its year."""
    matches = [match for date in dates.to_pylist() if (match := YEAR_LAST.search(_with_colons(date or "")))]
    if not matches:
        return None
    day_first, month_first = (any(int(match[part]) > 12 for match in matches) for part in (1, 2))
    firsts, lasts = ({match[part] for match in matches} for part in (1, 3))
    if day_first and max(map(len, lasts)) == 2 and len(firsts) < len(lasts):
        raise TgnError(f"The date {matches[0].string!r} could have its year first. Write it as 2024-01-31.")
    if day_first == month_first:
        raise TgnError(
            f"The date {matches[0].string!r} could have its day or its month first. "
            "Write dates as 2024-01-31 or, for a table, pass --date-order dmy or mdy."
        )
    return "dmy" if day_first else "mdy"


def _with_colons(text: str) -> str:
    """Or the minutes would be taken for a fraction or a zone."""
    clock = CLOCK.match(text.strip())
    return f"{clock[1]} {clock[2]:0>2}:{clock[4]}:{clock[5] or '00'}" if clock else text


def parse_date(text: str, order: str | None = None) -> float | None:
    """Unix seconds for one whole date in any common spelling."""
    text = _with_colons(text)
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        year_last = YEAR_LAST.search(text)
        text = NAMED_OFFSET.sub(r"\1", text)
        parse = partial(
            dateutil.parser.parse, text, dayfirst=bool(year_last) and order == "dmy", tzinfos=_zone
        )
        try:
            moment = parse(default=datetime(1600, 1, 1))
            if moment.year == 1600 or (moment.day == 1 and moment != parse(default=datetime(1600, 3, 3))):
                return None  # part of the date is missing
        except (ValueError, OverflowError):
            return None
        if year_last and not (order and moment.day == int(year_last[order.index("d") + 1])):
            return None  # dateutil swaps day and month when the order asked for does not fit
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _zone(name: str | None, offset: int | None) -> timezone:
    if name and offset is None:
        raise ValueError(f"{name} means different zones in different countries")
    return timezone(timedelta(seconds=offset or 0))


def parse_moment(given: object, clock: str, option: str) -> float:
    """The seconds that a user means by the value of an option such as --since."""
    text = str(given).strip()
    if clock == "relative":
        try:
            return float(text)
        except ValueError:
            raise TgnError(f"These times have no dates, so give {option} in seconds, not {text!r}.") from None
    if short := re.fullmatch(r"(\d{4})(?:-?(\d\d)(\d\d)?)?", text):
        text = f"{short[1]}-{short[2] or '01'}-{short[3] or '01'}"
    if (seconds := to_seconds(pa.array([text]))[0].as_py()) is None:
        raise TgnError(f"{option} {given} is not a time. Write it as 2020-01-31 or 2020-01-31T12:00.")
    return seconds


def format_time(seconds: float, clock: str) -> str:
    if clock == "unix" and 0 <= seconds < MAX_UNIX_SECONDS:
        return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M:%S}"
    return f"{seconds:.15g}"
