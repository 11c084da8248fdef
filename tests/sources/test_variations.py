"""Each source's file, saved in other ways, gives the same values or a message that names the cause."""

import csv
import io
import json
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import pipeline
from tgn_core import TgnError

pytestmark = pytest.mark.usefixtures("tgn")  # runs each test in a scratch folder

# Source, destination, time, number, text
EVENTS = [
    ("11", "21", 1_704_189_600, 1234.5, 'Zoë said "fine; 1,5"'),
    ("12", "22", 1_706_706_000, -0.125, "two\nlines, of text"),
    ("11", "23", 1_707_134_400, 28_820.0, "plain"),
]
# Which of those each source reads, under which names
FIELDS = {
    "table": ("src", "dst", "time", "f0", "text"),
    "jodie": ("user_id", "item_id", "timestamp", "state_label", None),
    "contacts": ("i", "j", "t", None, None),
    "yelp": ("user_id", "business_id", "date", "stars", "text"),
    "reddit": ("author", "subreddit", "created_utc", None, "body"),
    "twitter": ("author_id", "in_reply_to_user_id", "created_at", None, "text"),
}
each_source = pytest.mark.parametrize("source", FIELDS)


def records(source, time=int, number=float):
    rows = [(src, dst, time(t), number(x), text) for src, dst, t, x, text in EVENTS]
    named = [{name: cell for name, cell in zip(FIELDS[source], row, strict=True) if name} for row in rows]
    return [row | {"id": str(n)} if source == "twitter" else row for n, row in enumerate(named, 1)]


def as_csv(rows, header=str, **dialect):
    text = io.StringIO()
    writer = csv.writer(text, **{"lineterminator": "\n"} | dialect)
    writer.writerows([map(header, rows[0]), *map(dict.values, rows)])
    return text.getvalue()


def as_lines(rows, end="\n", **style):
    return "".join(json.dumps(row, **style) + end for row in rows)


def as_parquet(rows):
    pq.write_table(pa.Table.from_pylist(rows), file := io.BytesIO())
    return file.getvalue()


def read(source, *contents, **options):
    paths = [Path(f"input-{n}") for n in range(len(contents))]
    for path, content in zip(paths, contents, strict=True):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    pipeline.ingest(source, paths, "data", **options | ({"area": "all"} if source == "yelp" else {}))
    return [
        (row["src"], row["dst"], row["t"], row.get("features", [row.get("label")])[0], row.get("text"))
        for row in pq.read_table("data/events").to_pylist()
    ]


def expected(source):
    return [tuple(name and cell for name, cell in zip(FIELDS[source], row, strict=True)) for row in EVENTS]


LAYOUTS = {
    "commas": as_csv,
    "semicolons": lambda rows: as_csv(rows, delimiter=";"),
    "tabs": lambda rows: as_csv(rows, delimiter="\t"),
    "bars, all quoted": lambda rows: as_csv(rows, delimiter="|", quoting=csv.QUOTE_ALL),
    "Windows": lambda rows: "\ufeff" + as_csv(rows, lineterminator="\r\n"),
    "capitals": lambda rows: as_csv(rows, str.upper),
    "titles": lambda rows: "sep=,\nMy data, saved 2024-03-01\n\n" + as_csv(rows) + ",,,\n\n",
    "other order": lambda rows: as_csv([dict(reversed(row.items())) for row in rows]),
    "lines": as_lines,
    "lines on Windows": lambda rows: "\ufeff" + as_lines(rows, "\r\n\r\n", ensure_ascii=False),
    "lines on an old Mac": lambda rows: as_lines(rows, "\r"),
    "array": json.dumps,
    "array on Windows": lambda rows: "\ufeff" + json.dumps(rows, indent=2).replace("\n", "\r\n"),
    "indented objects": lambda rows: as_lines(rows, indent=2, ensure_ascii=False),
    "Parquet": as_parquet,
}


@pytest.mark.parametrize(
    ("source", "layout"),
    [(s, name) for s in FIELDS for name in LAYOUTS if (s, name) != ("twitter", "Parquet")],
)
def test_layouts(source, layout):
    assert read(source, LAYOUTS[layout](records(source))) == expected(source)


def spelt(pattern, hours=0):
    return lambda t: datetime.fromtimestamp(t, timezone(timedelta(hours=hours))).strftime(pattern)


TIMES = {
    "milliseconds": lambda t: t * 1000,
    "nanoseconds": lambda t: t * 10**9,
    "seconds and milliseconds": lambda t: t * 1000 if t == EVENTS[1][2] else t,
    "floats": float,
    "decimal commas": lambda t: f"{t},0",
    "thousands": lambda t: f"{t:,}".replace(",", "."),
    "ISO": lambda t: datetime.fromtimestamp(t, UTC).isoformat(timespec="milliseconds"),
    "offset": spelt("%Y-%m-%d %H:%M:%S%z", 5.5),
    "day first": spelt("%d.%m.%Y %H:%M"),
    "month first": spelt("%m/%d/%y %I:%M %p"),
    "compact": spelt("%Y%m%d%H%M%S"),
    "mail": spelt("%a, %d %b %Y %H:%M:%S %z", -8),
    "API v1.1": spelt("%a %b %d %H:%M:%S %z %Y", 2),
    "JavaScript": spelt("%a %b %d %Y %H:%M:%S GMT%z (Central European Standard Time)", 1),
    "named offset": spelt("%Y-%m-%d %H:%M UTC-3", -3),
}


@each_source
@pytest.mark.parametrize("spelling", TIMES)
def test_times(source, spelling):
    rows = records(source, time=TIMES[spelling])
    assert read(source, as_csv(rows, delimiter=";")) == expected(source)
    if spelling not in ("decimal commas", "thousands"):
        assert read(source, as_lines(rows)) == expected(source)


@each_source
def test_one_file_of_several_in_milliseconds(source):
    seconds, milliseconds = records(source), records(source, time=TIMES["milliseconds"])
    assert read(source, as_csv(seconds[:1]), as_csv(milliseconds[1:])) == expected(source)


@each_source
@pytest.mark.parametrize(
    ("time", "cause"),
    [
        (spelt("%m/05/%Y"), "its day or its month first"),
        (lambda t: f"{t * 1000:.5E}", "rounded the times to a few digits"),
        (spelt("%Y-%m-%d %H:%M IST"), "no (readable )?time"),
    ],
)
def test_times_in_doubt_are_refused(source, time, cause):
    with pytest.raises(TgnError, match=cause):
        read(source, as_csv(records(source, time=time)))


@pytest.mark.parametrize("source", ["table", "yelp", "reddit", "twitter"])
def test_counts_of_days_are_not_taken_for_seconds(source):
    with pytest.raises(TgnError, match="spreadsheet"):
        read(source, as_csv(records(source, time=lambda t: t / 86_400 + 25_569)))


def test_a_unit_that_fits_only_some_times_is_refused():
    with pytest.raises(TgnError, match="1706706000000 is not in s"):
        read("table", as_csv(records("table", time=TIMES["seconds and milliseconds"])), time_unit="s")


@pytest.mark.parametrize("source", ["table", "jodie", "yelp"])
@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize(
    ("thousands", "decimal"), [("", ","), (".", ","), ("\N{NO-BREAK SPACE}", ","), (",", "."), ("'", ".")]
)
def test_numbers(source, separator, thousands, decimal):
    rows = records(source, number=lambda x: f"{x:,g}".translate({ord(","): thousands, ord("."): decimal}))
    assert read(source, as_csv(rows, delimiter=separator)) == expected(source)


@pytest.mark.parametrize(
    ("rows", "times"),
    [
        ("28.820,1,2\n28.840,1,2", [28.82, 28.84]),
        ("28.820\t1\t2\n28.840\t1\t2", [28.82, 28.84]),
        ("28,820;1;2\n28,840;1;2", [28.82, 28.84]),
        ("0.500;1;2\n28.820;1;2", [0.5, 28.82]),
        ("28.820;1;2\n28.840,5;1;2", [28_820, 28_840.5]),
        ("28.820\t1\t2\n1.028.840\t1\t2", [28_820, 1_028_840]),
        ('"28,820",1,2\n"28,840.5",1,2', [28_820, 28_840.5]),
        ("28.820;1;2;0,5\n28.840;1;2;1,5", None),  # an unused column may hold lists
        ("28.820;1;2\n28.840;1;2", None),
        ("980\t1\t2\n1.020\t1\t2", None),
        ('"28,820",1,2\n"28,840",1,2', None),
    ],
)
def test_three_digits_after_a_mark(rows, times):
    if times:
        assert [event[2] for event in read("contacts", rows)] == times
    else:
        with pytest.raises(
            TgnError, match=r"line \d: the mark in '\d+.\d20' could part thousands or decimals"
        ):
            read("contacts", rows)


@pytest.mark.parametrize("column", ["f0", "label"])
def test_a_number_in_doubt_is_found_far_down(column):
    with pytest.raises(TgnError, match=r"line 502: the mark in '1\.234'"):
        read("table", f"src;dst;t;{column}\n" + "a;b;1;7\n" * 500 + "a;b;1;1.234\n")


@pytest.mark.parametrize("stars", ["4,500", "4.500"])
def test_stars_have_no_thousands(stars):
    assert read("yelp", f"user_id;business_id;date;stars\nu;b;2021-01-01;{stars}\n")[0][3] == 4.5


def test_an_unavailable_author_is_no_user():
    rows = records("reddit")
    assert read("reddit", as_lines([*rows, rows[0] | {"author": "[unavailable]"}])) == expected("reddit")
