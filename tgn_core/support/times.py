"""Times as people write and hold them, to seconds. A time without a zone is UTC."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone
from functools import cache, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tgn_core.support.errors import TgnError
from tgn_core.support.ids import as_list, is_text

TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
SPREADSHEET, YEAR = "spreadsheet", "year"  # days since the end of 1899; the number of a year
UNITS = (*TICKS_PER_SECOND, SPREADSHEET, YEAR)
DATE_ORDERS = ("dmy", "mdy", "ymd")
MAX_UNIX_SECONDS = 1e11  # the year 5138, or 1973 in milliseconds
UNIX_EPOCH_SERIAL = 25_569
EPOCH = datetime(1970, 1, 1)

YEAR_LAST = re.compile(r"(?<![\d:/.-])(\d\d?)[/.-] ?(\d\d?)[/.-] ?(\d{2,4})")
CLOCK = re.compile(r"^([^:]{6,}\d)[ T_](\d\d?)([.-])(\d\d)(?:\3(\d\d))?$")  # 10.30 or 10-30-15, after a date
SPACED_DATE = re.compile(r"^(\d\d?)[ ,]+(\d\d?)[ ,]+(\d{2,4})\b(?!:)")  # 31 01 2024
TIME_AFTER_COLON = re.compile(r"^([^:]+\d{4}):(?=\d\d:)")  # 31/Jan/2024:10:30:15, as in a server's log
SHORT_DATE = re.compile(r"(\d{4})(?:-?(0[1-9]|1[0-2])([0-3]\d)?)?")  # 2020, 2020-01 or 20200131
# 20240131, perhaps with hours, minutes, seconds and milliseconds
COMPACT_DATE = r"^((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)(?:([0-2]\d(?:[0-5]\d){0,2})|(\d{6})(\d{3}))?$"
# dateutil reads GMT+1 as POSIX does, an hour behind. JavaScript adds the zone's name in brackets.
NAMED_OFFSET = re.compile(r"(?:GMT|UTC) ?([+-][\d:]+)(?: \(.*\))?", re.IGNORECASE)


def as_seconds(
    values: Any, clock: str, name: str = "at", *, unit: str | None = None, date_order: str | None = None
) -> np.ndarray:
    """[values] float64 seconds on a dataset's `clock`, "unix" or "relative", for one time or many.

    Numbers are seconds, unless they come with a `unit` or are too large to be Unix seconds. Text may also
    be a date, or a year or month such as "2020" or "2020-01". `name` is what a message calls the values.
    """
    if (column := _typed_column(values)) is None:  # of several types, so each is read by itself
        each = [as_seconds(item, clock, name, unit=unit, date_order=date_order) for item in as_list(values)]
        return np.concatenate(each)
    if is_text(column):
        seconds = _from_text(pc.utf8_trim_whitespace(column), clock, unit, date_order)
    elif pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        seconds = from_temporal(column) if clock == "unix" else None
    elif pa.types.is_duration(column.type):
        seconds = from_temporal(column) if clock == "relative" else None
    elif pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        if column.type == pa.float32() and (pc.max(pc.abs(column)).as_py() or 0) > 2**24:
            raise TgnError(f"{name} is float32, which has rounded its times. Give float64 or integers.")
        seconds = from_numbers(column, unit or (None if clock == "unix" else "s"))
    else:
        seconds = None
    if len(column) and (seconds is None or seconds.null_count):
        raise _no_time(
            column[0 if seconds is None else pc.index(seconds.is_null(), True).as_py()], clock, name
        )
    return np.empty(0) if seconds is None else np.array(seconds, np.float64)


def _no_time(value: pa.Scalar, clock: str, name: str) -> TgnError:
    if not value.is_valid:
        return TgnError(f"{name} has a missing time. Give one for every row.")
    if clock == "relative":
        return TgnError(f"These times have no dates, so give {name} in seconds, not {str(value)!r}.")
    return TgnError(f"{name} {value} is not a time. Write it as 2020-01-31 or 2020-01-31T12:00.")


def _typed_column(values: Any) -> pa.Array | None:
    """None where the values are of several types."""
    if isinstance(values, np.generic | np.ndarray):
        values = np.ravel(values)
    if isinstance(values, np.ndarray) and values.dtype.kind in "mM":
        if np.datetime_data(values.dtype)[0] not in TICKS_PER_SECOND:  # Arrow lacks hours, months and so on
            values = values.astype(f"{values.dtype.kind}8[s]")
    elif getattr(values, "dtype", None) == np.dtype(object) or not hasattr(values, "__array__"):
        values = as_list(values)
        if len(set(map(type, values))) > 1 and not set(map(type, values)) <= {int, float, type(None)}:
            return None
        if values and isinstance(values[0], np.datetime64 | np.timedelta64):
            return _typed_column(np.array(values))
    try:
        column = (
            values if isinstance(values, pa.Array | pa.ChunkedArray) else pa.array(values, from_pandas=True)
        )
    except (pa.ArrowException, OverflowError, TypeError):
        column = pa.array(map(str, as_list(values)))
    if isinstance(column, pa.ChunkedArray):
        column = column.combine_chunks()
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if pa.types.is_decimal(column.type):
        return column.cast(pa.float64())
    return column.cast(pa.string()) if pa.types.is_string_view(column.type) else column


def _from_text(texts: pa.Array, clock: str, unit: str | None, date_order: str | None) -> pa.Array:
    if clock == "unix" and not unit:
        if (seconds := from_iso(texts)) is not None:
            return seconds
        texts = pa.array([text and _whole_date(text) for text in texts.to_pylist()], pa.string())
    is_number = pc.match_substring_regex(texts, r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$")
    numbers = pc.if_else(is_number, texts, None).cast(pa.float64())
    if clock == "relative":
        return from_numbers(numbers, unit or "s")
    dates = from_dates(pc.if_else(is_number, None, texts), date_order)
    return pc.coalesce(from_numbers(numbers, unit), dates)


def _whole_date(text: str) -> str:
    if short := SHORT_DATE.fullmatch(text):
        return f"{short[1]}-{short[2] or '01'}-{short[3] or '01'}"
    return re.sub(COMPACT_DATE, r"\1-\2-\3T\4", text) if len(text) in (12, 14) else text


def from_numbers(numbers: pa.Array, unit: str | None = None) -> pa.Array:
    """Seconds, or null. Without a `unit`, each number's size says which it has."""
    is_whole = pa.types.is_integer(numbers.type)  # nanoseconds have more digits than a float
    ticks = (numbers.fill_null(0) if is_whole else numbers.cast(pa.float64())).to_numpy(zero_copy_only=False)
    missing = numbers.is_null().to_numpy(zero_copy_only=False) | ~np.isfinite(ticks)
    if unit is None or unit in TICKS_PER_SECOND:
        rate = ticks_by_size(ticks) if unit is None else TICKS_PER_SECOND[unit]
        if is_whole and np.any(rate != 1):
            whole, rest = np.divmod(ticks.astype(np.int64), rate)
            return pa.array(whole + rest / rate, mask=missing)
        return pa.array(ticks / rate, mask=missing)
    if unit == SPREADSHEET:
        return pa.array(np.round((ticks - float(UNIX_EPOCH_SERIAL)) * 86_400, 3), mask=missing)
    missing |= (ticks < 1) | (ticks > 9999)
    years, fractions = np.divmod(np.where(missing, 0, ticks), 1)
    starts = ((years.astype(np.int64) - 1970 + step).astype("datetime64[Y]") for step in (0, 1))
    start, end = (each.astype("datetime64[s]").astype(np.float64) for each in starts)
    return pa.array(start + fractions * (end - start), mask=missing)


def ticks_by_size(ticks: Any) -> np.ndarray:
    """The ticks in a second that make each number a plausible Unix time."""
    rates = np.array(list(TICKS_PER_SECOND.values()))
    return rates[np.searchsorted(MAX_UNIX_SECONDS * rates[:-1], np.abs(ticks))]


def from_temporal(values: pa.Array) -> pa.Array:
    """Seconds from Arrow's dates, timestamps or durations."""
    if pa.types.is_date(values.type):
        values = values.cast(pa.timestamp("s"))
    return from_numbers(values.cast(pa.int64()), values.type.unit)


def from_iso(texts: pa.Array) -> pa.Array | None:
    """The quick way, if every text is an ISO 8601 date."""
    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            texts[:8].cast(pa.timestamp("us", zone))  # failing on the whole column is slow
            return from_temporal(texts.cast(pa.timestamp("us", zone)))
    return None


def from_dates(texts: pa.Array, order: str | None = None) -> pa.Array:
    """Seconds, or null. Without an `order`, a date such as 01/02/2024 needs another that settles it."""
    if (seconds := from_iso(texts)) is not None:
        return seconds
    distinct = pc.unique(texts).drop_null()
    dates = distinct.to_pylist()
    parse = partial(parse_date, order=order or find_date_order(dates))
    return pa.array(map(parse, dates), pa.float64()).take(pc.index_in(texts, distinct))


def find_date_order(dates: Iterable[str]) -> str | None:
    """Whether days or months come first, if any of the dates ends with its year."""
    matches = [match for date in dates if (match := YEAR_LAST.search(_with_usual_marks(date)))]
    if not matches:
        return None
    firsts, seconds, lasts = ({match[part] for match in matches} for part in (1, 2, 3))
    day_first, month_first = (max(map(int, part)) > 12 for part in (firsts, seconds))
    could_end_with_day = max(map(len, lasts)) == 2 and max(map(int, lasts)) <= 31 and not month_first
    if day_first and could_end_with_day and (len(firsts) < len(lasts) or max(map(int, firsts)) > 31):
        raise TgnError(
            f"The date {matches[0].string!r} could have its year first. "
            "Write dates as 2024-01-31 or, for a table, pass --date-order ymd or dmy."
        )
    if day_first == month_first:
        raise TgnError(
            f"The date {matches[0].string!r} could have its day or its month first. "
            "Write dates as 2024-01-31 or, for a table, pass --date-order dmy or mdy."
        )
    return "dmy" if day_first else "mdy"


def _with_usual_marks(text: str) -> str:
    """Or the minutes would be taken for a fraction or a zone, and the month be guessed."""
    text = SPACED_DATE.sub(r"\1/\2/\3", text.strip())
    clock = CLOCK.match(text := TIME_AFTER_COLON.sub(r"\1 ", text))
    return f"{clock[1]} {clock[2]:0>2}:{clock[4]}:{clock[5] or '00'}" if clock else text


@cache
def _parser() -> Callable[..., datetime]:
    from dateutil.parser import parser, parserinfo

    class PastYears(parserinfo):
        def convertyear(self, year: int, century_specified: bool = False) -> int:
            """Events have happened, so a year of two digits is no later than next year."""
            latest = datetime.now(UTC).year + 1
            return year if century_specified or year >= 100 else latest - (latest - year) % 100

    return parser(PastYears()).parse


def parse_date(text: str, order: str | None = None) -> float | None:
    """Unix seconds for one whole date in any common spelling."""
    text = _with_usual_marks(text)
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        numeric = YEAR_LAST.search(text)
        first = order[0] if numeric and order else None
        text = NAMED_OFFSET.sub(r"\1", text)
        parse = partial(_parser(), text, dayfirst=first == "d", yearfirst=first == "y", tzinfos=_zone)
        try:
            moment = parse(default=datetime(1600, 1, 1))
            if moment.year == 1600 or (moment.day == 1 and moment != parse(default=datetime(1600, 3, 3))):
                return None  # part of the date is missing
        except (ValueError, OverflowError):
            return None
        if numeric and not (order and moment.day == int(numeric[order.index("d") + 1])):
            return None  # dateutil swaps day and month when the order asked for does not fit
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _zone(name: str | None, offset: int | None) -> timezone:
    if name and offset is None:
        raise ValueError(f"{name} means different zones in different countries")
    return timezone(timedelta(seconds=offset or 0))


def format_time(seconds: float, clock: str) -> str:
    """A date and time in UTC, or on a relative clock the seconds."""
    if clock == "unix" and -MAX_UNIX_SECONDS / 2 < seconds < MAX_UNIX_SECONDS:
        return (EPOCH + timedelta(seconds=float(seconds))).isoformat(" ", "seconds")
    return f"{seconds:.15g}"
