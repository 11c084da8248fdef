"""The conversions of times and ids that the commands and every Python method share."""

from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from tgn_core import TgnError
from tgn_core.support.ids import as_keys
from tgn_core.support.times import as_seconds, format_time

T = 1_577_836_800  # 2020-01-01
DAY = pd.Timestamp("2020-01-01")
ONE_TIME = [
    *(T * 1000**k for k in range(4)),
    *(float(T), np.int32(T), np.float64(T), Decimal(T), str(T), f"{T}000", np.array(T)),
    *(
        "2020",
        "2020-01",
        "20200101",
        "20200101000000",
        " 2020-01-01 ",
        "2020-01-01T01:00+01:00",
        "1 Jan 2020",
    ),
    *(date(2020, 1, 1), datetime(2020, 1, 1), datetime(2020, 1, 1, 2, tzinfo=timezone(timedelta(hours=2)))),
    *(DAY, DAY.tz_localize(UTC).tz_convert("Asia/Tokyo")),
    *(np.datetime64("2020", unit) for unit in ("Y", "M", "D", "h", "m", "s", "ms", "us", "ns")),
]


@pytest.mark.parametrize("time", ONE_TIME, ids=repr)
def test_one_time_or_many(time):
    assert as_seconds(time, "unix").tolist() == [T]
    for many in ([time] * 2, iter([time] * 2), np.array([time] * 2), pd.Series([time] * 2), [time, T]):
        assert as_seconds(many, "unix").tolist() == [T, T]


def test_columns_of_pandas_and_arrow():
    index = pd.DatetimeIndex([DAY])
    arrow = pa.array([DAY])
    zoned = index.tz_localize(UTC).tz_convert("America/Lima")
    for column in (
        index,
        zoned,
        zoned.to_series(),
        index.astype("category"),
        arrow,
        pa.chunked_array([arrow]),
    ):
        assert as_seconds(column, "unix").tolist() == [T]
    assert as_seconds(arrow[0], "unix").tolist() == [T]
    assert as_seconds([], "unix").shape == (0,)


def test_seconds_stay_exactly_as_they_are():
    seconds = np.random.default_rng(0).uniform(-5e9, 5e9, 1000)
    for clock in ("unix", "relative"):
        assert np.array_equal(as_seconds(seconds, clock), seconds)
        assert as_seconds([0, 2020], clock).tolist() == [0, 2020]
    for span in ("90", timedelta(seconds=90), pd.Series([pd.Timedelta("90s")]), np.timedelta64(90_000, "ms")):
        assert as_seconds(span, "relative").tolist() == [90]
    assert as_seconds(1500, "relative", unit="ms").tolist() == [1.5]


def test_every_unit_gives_the_same_float():
    """Else an event could seem to lie just before its own time."""
    ms = np.random.default_rng(0).integers(1e12, 2e12, 1000)
    for values in (ms, ms * 10**6, ms.astype("M8[ms]").astype("M8[ns]"), ms.astype("M8[ms]").astype(str)):
        assert np.array_equal(as_seconds(values, "unix"), ms / 1000)


@pytest.mark.parametrize(
    ("values", "clock"),
    [
        *(
            (gap, "unix")
            for gap in (None, np.nan, np.inf, pd.NaT, pd.NA, np.datetime64("NaT", "s"), [T, None], "")
        ),
        *(
            (odd, "unix")
            for odd in ("soon", True, object(), timedelta(1), np.float32(T), pd.Series([DAY, None]))
        ),
        *((dated, "relative") for dated in ("2020-01-01", DAY)),
    ],
)
def test_what_is_no_time_is_refused_by_name(values, clock):
    with pytest.raises(TgnError, match="--when"):
        as_seconds(values, clock, "--when")


def test_dates_in_doubt():
    with pytest.raises(TgnError, match="day or its month"):
        as_seconds("01/02/2020", "unix")
    assert format_time(as_seconds("01/02/60", "unix", date_order="dmy")[0], "unix") == "1960-02-01 00:00:00"


def test_ids():
    for one in (1, 1.0, "1", np.int8(1), np.float32(1), np.str_("1"), pa.scalar(1), np.array([1.0]), {1}):
        assert as_keys(one) == ["1"]
    assert as_keys(pd.Series([1, None, 2]).dropna()) == as_keys(pd.Categorical([1, 2])) == ["1", "2"]
    assert as_keys(["007", 7.0, 2**70, "1.0", 1.5, 2**60 + 1]) == f"007 7 {2**70} 1.0 1.5 {2**60 + 1}".split()
    assert as_keys([]) == []
    for gap in (None, np.nan, pd.NA, "", ["a", None], pd.Series(["a", None]), pd.array([1, None])):
        with pytest.raises(TgnError, match="is missing"):
            as_keys(gap)
    with pytest.raises(TgnError, match="has rounded"):
        as_keys(1.2e18)
