"""Times as people write them, to seconds. A time without a zone is UTC."""

import re
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.readers.columns import to_numbers
from tgn_core.support.errors import TgnError
from tgn_core.support.ids import is_text, to_keys
from tgn_core.support.times import (
    COMPACT_DATE,
    SPREADSHEET,
    TICKS_PER_SECOND,
    find_date_order,
    from_dates,
    from_iso,
    from_numbers,
    from_temporal,
    ticks_by_size,
)

MIN_UNIX_SECONDS = 3e8  # 1979; smaller numbers count from the start of a recording
SMALL_NUMBER = r"^\s*-?\d{1,8}([.,]\d*)?\s*$"
ROUNDED = re.compile(r"\d(?:[.,]\d{1,5})?[eE]\+(?:09|1\d)")  # 1.70415E+12
MAX_SERIAL = 100_000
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
            order = self.date_order or (
                find_date_order(pc.unique(sample).drop_null().to_pylist()) if is_text(sample) else None
            )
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
        unit = self.unit or next(u for u, rate in TICKS_PER_SECOND.items() if rate == ticks_by_size(typical))
        if typical / TICKS_PER_SECOND[unit] < MIN_UNIX_SECONDS:
            return replace(self, unit=self.unit or "s")
        return replace(self, clock="unix")

    def seconds(self, values: pa.Array) -> pa.Array:
        if self.unit == SPREADSHEET:
            seconds = from_numbers(to_numbers(values, self.decimal_comma), SPREADSHEET)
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
    rates = ticks_by_size(ticks)
    is_unix = np.abs(ticks / rates - 2e9) < 1.5e9  # 1985 to 2080, in the unit that its size suggests
    fits = rates == TICKS_PER_SECOND[unit]
    if (is_unix & fits).any() and len(odd := ticks[is_unix & ~fits]):
        raise TgnError(f"The time {odd[0]:.0f} is not in {unit}, as others are. Leave out --time-unit.")


def _are_compact(values: pa.Array) -> bool:
    return (pc.mean(pc.match_substring_regex(_digits(values), COMPACT_DATE)).as_py() or 0) > 0.99


def _spell_out_compact(values: pa.Array) -> pa.Array:
    spelt = pc.replace_substring_regex(_digits(values), COMPACT_DATE, r"\1-\2-\3T\4\5.\6")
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
    if pa.types.is_temporal(values.type):
        return from_temporal(values)
    if is_text(values) and (seconds := from_iso(values)) is not None:
        return seconds
    if is_text(values) or values.type == pa.float32():
        _check_not_rounded(values[:FIRST_ROWS].drop_null().to_pylist())
    numbers = to_numbers(values, decimal_comma)
    seconds = from_numbers(numbers, unit)
    if is_text(values) and numbers.null_count > values.null_count:
        seconds = pc.coalesce(seconds, from_dates(pc.if_else(numbers.is_null(), values, None), date_order))
    return seconds


def _check_not_rounded(times: list[str | float]) -> None:
    """As a spreadsheet shows them, or as float32 holds them. R writes a few round times in that way too."""
    rounded = [t for t in times if (ROUNDED.fullmatch(t) if isinstance(t, str) else t >= MIN_UNIX_SECONDS)]
    if len(rounded) > max(len(times) / 2, 1):
        raise TgnError(
            f"A program has rounded the times to a few digits, as in {rounded[0]}. "
            "Save the file again from its origin, with the times as dates or as text."
        )


def _digits(values: pa.Array) -> pa.Array:
    return to_keys(values.cast(pa.int64(), safe=False) if pa.types.is_floating(values.type) else values)
