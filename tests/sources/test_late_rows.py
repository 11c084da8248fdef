"""A row far down that contradicts a column's reading changes the reading, is counted, or stops the file."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from tgn_core import TgnError

T = 1_600_000_000
ROWS = 301


@pytest.fixture(autouse=True)
def small_samples(monkeypatch):
    """So that a short file is many times as long as anything that a reader samples."""
    monkeypatch.setattr("pipeline.readers.files.line_blocks.__defaults__", (512,))
    monkeypatch.setattr("pipeline.readers.json_fields.BLOCK_BYTES", 512)
    monkeypatch.setattr("pipeline.readers.time_column.SPREAD_ROWS", 16)


def column(name, cells, separator=","):
    rows = [{"src": "a", "dst": "b", "t": T + i} | {name: cell} for i, cell in enumerate(cells)]
    return "".join(separator.join(map(str, row)) + "\n" for row in [rows[0], *map(dict.values, rows)])


SECONDS = [T + 3601 * i for i in range(ROWS)]
MILLISECONDS = [1000 * t for t in SECONDS]


@pytest.mark.parametrize(
    ("times", "late"), [(SECONDS, T * 1000), (MILLISECONDS, T), (MILLISECONDS, T * 10**9)]
)
def test_a_time_in_another_unit(load, times, late):
    assert load(column("t", [*times, late])).t == [*SECONDS, T]
    with pytest.raises(TgnError, match=f"{late} is not in m?s, as others are. Leave out --time-unit"):
        load(column("t", [*times, late]), time_unit="s" if times is SECONDS else "ms")


def test_a_part_in_another_unit(load):
    assert load(column("t", SECONDS[:100] + MILLISECONDS[100:])).t == SECONDS


def test_a_few_old_times_keep_the_columns_unit(load):
    old = [-86_400 * 200, 86_400 * 20, 86_400 * 400]  # the second, in milliseconds, looks like 2024
    assert load(column("t", MILLISECONDS + [1000 * t for t in old])).t == SECONDS + old


@pytest.mark.parametrize(("times", "late"), [(SECONDS, 20240131), (SECONDS, 450_000), (list(range(ROWS)), T)])
def test_a_number_of_another_kind_is_counted(load, caplog, times, late):
    found = load(column("t", [*times, late]))
    assert (found.t, found.dropped) == (times, {"unreadable": 1})
    assert f"line {ROWS + 2}: no readable time, such as '{late}'" in caplog.text


def test_two_clocks_in_a_column(load):
    content = column("t", [*range(200), *SECONDS[:50]])
    with pytest.raises(TgnError, match="--time-unit"):
        load(content)
    assert load(content, time_unit="s").t == [*range(200), *SECONDS[:50]]


def test_a_long_recording_keeps_its_last_years(load):
    years = [31_536_000 * (i // 20) for i in range(ROWS)]
    assert load(column("t", years)).t == years


@pytest.mark.parametrize("late", ["1.60001E+12", "1.60001e+09"])
def test_a_rounded_time(load, late):
    with pytest.raises(TgnError, match="rounded the times"):
        load(column("t", [*SECONDS, late]))


def test_a_round_time_as_r_writes_it(load):
    assert load(column("t", [*SECONDS, "1.6e+09"])).t == [*SECONDS, T]


def test_a_date_in_the_other_order_is_counted(load):
    days = [datetime(2020, 1, 13, tzinfo=UTC) + timedelta(i) for i in range(ROWS)]
    found = load(column("t", [*(f"{day:%d/%m/%Y}" for day in days), "01/31/2021"]))
    assert (found.t, found.dropped) == ([day.timestamp() for day in days], {"unreadable": 1})


@pytest.mark.parametrize(
    ("separator", "early", "late", "numbers"),
    [
        (";", "1,234", "1,234.5", [1234, 1234.5]),
        (";", "1.234", "0.5", [1.234, 0.5]),
        ("\t", "1.234", "2,5", [1234, 2.5]),
        (",", "1.234", "1.234.567", [1234, 1234567]),
    ],
)
def test_one_number_settles_the_decimal_mark(load, separator, early, late, numbers):
    cells, expected = [early] * ROWS + [late], numbers[:1] * ROWS + numbers[1:]
    assert load(column("label", cells, separator)).label == expected
    assert load(column("t", cells, separator), time_unit="s").t == expected
    assert [x for (x,) in load(column("f0", cells, separator)).features] == pytest.approx(expected)


@pytest.mark.parametrize(("early", "late"), [("2,5", "0.5"), ("0.5", "2,5")])
def test_the_other_decimal_mark_stops_the_file(load, early, late):
    with pytest.raises(TgnError, match=r"line \d+: the feature 'f0'"):
        load(column("f0", [early] * ROWS + [late] * ROWS, ";"))


def test_labels(load):
    assert load(column("label", [""] * ROWS + ["spam"])).label == [None] * ROWS + ["spam"]
    with pytest.raises(TgnError, match=f"line {ROWS + 2}: the label 'spam'.*--label"):
        load(column("label", [1] * ROWS + ["spam"]))


def test_one_negative_id_makes_an_id_of_minus_one(load):
    ids = ["-1", *map(str, range(100, 100 + ROWS)), "-2"]
    assert load(column("src", ids)).src == ids


def test_a_field_that_takes_the_place_of_another(load):
    rows = [{"src": "a", "dst": "b", "t": t, "text" if t == SECONDS[250] else "note": "hi"} for t in SECONDS]
    assert load("".join(json.dumps(row) + "\n" for row in rows)).text == [None] * 250 + ["hi"] + [None] * 50


def test_two_numberings_that_the_first_rows_hide(load):
    start = [(7 * i % 50 + 1, 11 * i % 50 + 1) for i in range(0, 50, 5)] * 20
    rows = start + [(1 + i, 1 + i % 50) for i in range(200)]
    content = "".join(f"{src},{dst},{T + i}\n" for i, (src, dst) in enumerate(rows))
    for options in ({}, {"until": str(T + 100)}):
        with pytest.raises(TgnError, match=r"1 to 200 and 1 to 50.*--bipartite"):
            load(content, **options)


def test_a_recording_of_decades_keeps_its_start(load):
    times = [0, 10**6, *range(40_000_000, 10**9, 5_000_000)]
    assert load(column("t", times)).t == times
