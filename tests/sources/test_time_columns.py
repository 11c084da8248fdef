"""A column of times has one reading, and order survives it."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from tgn_core import TgnError
from tgn_core.support.times import TICKS_PER_SECOND

T = 1_600_000_000


def table(times, header="time"):
    return f"src,dst,{header}\n" + "".join(f"a,b,{t}\n" for t in times)


def days(year, count, step=1):
    return [datetime(year, 1, 1, tzinfo=UTC) + timedelta(step * i) for i in range(count)]


def seconds(moments):
    return [moment.timestamp() for moment in moments]


@pytest.fixture(params=[2**22, 2**9], ids=["one block", "many blocks"])
def blocks(request, monkeypatch):
    monkeypatch.setattr("pipeline.readers.files.line_blocks.__defaults__", (request.param,))
    return request.param


@pytest.mark.parametrize("unit", TICKS_PER_SECOND)
@pytest.mark.parametrize("order", [1, -1])
def test_one_unit_serves_a_column_that_passes_1970(load, blocks, unit, order):
    times = seconds(days(1965, 600, 33))[::order]
    try:
        found = load(table(int(t) * TICKS_PER_SECOND[unit] for t in times))
    except TgnError as error:  # the first block was of modern times, which may mix their units
        assert "--time-unit" in str(error) and (order, blocks) == (-1, 2**9)
        found = load(table(int(t) * TICKS_PER_SECOND[unit] for t in times), time_unit=unit)
    assert (found.t, found.manifest.clock) == (times, "unix")


@pytest.mark.parametrize(
    ("year", "spelling"),
    [
        (2019, "%d%m%Y"),
        (2019, "%m%d%Y"),
        (2019, "%d%m%Y%H%M"),
        (2019, "%Y%m%d"),
        (1960, "%m/%d/%y"),
        (1960, "%d-%b-%y"),
    ],
)
def test_dates_without_marks_or_centuries(load, blocks, year, spelling):
    moments = [day for day in days(year, 90, 4) for _ in range(10)]
    for strip in ("", "0"):  # as a number loses its first 0
        assert load(table(f"{moment:{spelling}}".lstrip(strip) for moment in moments)).t == seconds(moments)


@pytest.mark.parametrize("spelling", ["%Y-%m", "%Y/%m", "%m/%Y", "%m.%Y", "%Y%m", "%b %Y", "%B %Y"])
def test_months(load, spelling):
    months = [datetime(2018 + i // 12, 1 + i % 12, 1, tzinfo=UTC) for i in range(30)]
    assert load(table(f"{month:{spelling}}" for month in months)).t == seconds(months)


YEARS = [datetime(year, 1, 1, tzinfo=UTC) for year in range(1860, 1990, 10)]


@pytest.mark.parametrize(
    ("moments", "spelling", "option"),
    [
        (YEARS, "%Y", {"time_unit": "year"}),
        (days(2019, 200), "%d%m%y", {"date_order": "dmy"}),
        (days(2019, 200), "%m%d%y", {"date_order": "mdy"}),
        (days(2019, 200), "%y%m%d", {"date_order": "ymd"}),
        (days(2019, 200), "%y/%m/%d", {"date_order": "ymd"}),
        (days(2019, 12), "%d%m%Y", {"date_order": "dmy"}),
    ],
)
def test_two_readings_ask_for_the_option_that_settles_them(load, moments, spelling, option):
    content = table(f"{moment:{spelling}}" for moment in moments)
    with pytest.raises(TgnError, match="--" + next(iter(option)).replace("_", "-")):
        load(content)
    assert load(content, **option).t == seconds(moments)


def test_milliseconds_since_the_start_are_no_far_future(load):
    with pytest.raises(TgnError, match="--time-unit"):
        load(table(range(0, 3 * 10**10, 10**9)))


@pytest.mark.parametrize(
    ("spell", "placeholder"),
    [
        *(
            (str, each)
            for each in ("9999-12-31", "1900-01-01", "0001-01-01", "1970-01-01T01:00", "2099-12-31")
        ),
        *((lambda day: int(day.timestamp()), each) for each in (0, -1, 2**31 - 1, 9999999999, 253402300799)),
        (lambda day: int(day.timestamp()) * 1000, 0),
        (lambda day: f"{day:%Y%m%d}", 99999999),
        (str, "0000-00-00 00:00:00"),
    ],
)
def test_a_placeholder_is_counted(load, blocks, spell, placeholder):
    moments = days(2019, 200)
    found = load(table([placeholder] * 60 + list(map(spell, moments))))
    assert (found.t, found.dropped) == (seconds(moments), {"placeholder for a time": 60})


def test_a_real_first_of_january_stays(load, blocks):
    assert load(table(days(1969, 800))).t == seconds(days(1969, 800))
    assert load(table(range(0, 900_000, 1000))).t == list(range(0, 900_000, 1000))


def test_a_sites_placeholder_is_counted(load):
    rows = "".join(f"a,s,{t}\n" for t in (T, 0, "9999-12-31", T + 1))
    found = load("author,subreddit,created_utc\n" + rows, "reddit")
    assert (found.t, found.dropped) == ([T, T + 1], {"unreadable": 2})


def test_a_date_and_a_time_are_joined(load):
    moments = [datetime.fromtimestamp(T + 90_007 * i, UTC) for i in range(24)]
    for header, spelling, options in [
        ("date,time", "%Y-%m-%d,%H:%M:%S", {}),
        ("Time,Date", "%I:%M:%S %p,%d/%m/%Y", {}),
        ("sent_on,sent_at", "%Y%m%d,%H:%M:%S", {"time": "sent_on,sent_at"}),
    ]:
        assert load(table((f"{moment:{spelling}}" for moment in moments), header), **options).t == seconds(
            moments
        )
    assert load("".join(f"a,b,{moment:%Y-%m-%d,%H:%M:%S}\n" for moment in moments)).t == seconds(moments)


@pytest.mark.parametrize(("start", "cause"), [("% asym posweighted\n", "has no times"), ("", "Pass --time")])
def test_a_weight_is_no_time(load, start, cause):
    with pytest.raises(TgnError, match=cause):
        load(start + "1 2 1\n2 3 1\n3 1 1\n")


def test_nanoseconds_give_the_seconds_that_milliseconds_do(load):
    ms = np.random.default_rng(0).integers(1e12, 2e12, 200)
    assert load(table(ms * 10**6)).t == load(table(ms)).t == list(ms / 1000)


def test_a_column_without_times_is_refused(load):
    with pytest.raises(TgnError, match="no time"):
        load(table([""] * 5))


def test_a_single_rounded_time_is_refused(load):
    with pytest.raises(TgnError, match="rounded the times"):
        load(table(["1.70415E+12"]))


MOMENTS = [datetime(2019, 1, 1, tzinfo=UTC) + timedelta(3 * i, 780 * i) for i in range(150)]


@pytest.mark.parametrize("spelling", ["%d %m %Y %H:%M", "%d/%b/%Y:%H:%M:%S %z", "%d%b%Y:%H:%M:%S"])
def test_dates_of_logs_and_statistics_programs(load, spelling):
    assert load(table(f"{moment:{spelling}}" for moment in MOMENTS)).t == seconds(MOMENTS)


@pytest.mark.parametrize("spelling", ["%Y%j", "%Y%d%m", "%y%m%d%H%M", "%y%m%d%H%M%S", "%Y%m%d.%H%M"])
def test_digits_that_fit_a_calendar_are_not_taken_for_counts(load, spelling):
    with pytest.raises(TgnError, match=r"could be counts or dates\. Pass --time-unit"):
        load(table(f"{moment:{spelling}}" for moment in MOMENTS))


@pytest.mark.parametrize(("spelling", "step"), [("%H", 3600), ("%H%M", 60), ("%H%M%S", 1)])
def test_a_time_of_day_that_is_a_number(load, spelling, step):
    cells = (f"{moment:%Y-%m-%d},{int(f'{moment:{spelling}}')}" for moment in MOMENTS)
    assert load(table(cells, "day,hour"), time="day,hour").t == [t - t % step for t in seconds(MOMENTS)]


def test_years_with_a_fraction(load):
    assert load(table([1970.5, 1971]), time_unit="year").t == [365 * 43_200, 365 * 86_400]
