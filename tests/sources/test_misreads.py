"""Tables that could be read wrongly without a word. Each gives the right events, or a refusal."""

from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import pipeline
from tgn_core import TgnError

T = 1_700_000_000
ROWS = range(30)
EVENTS = [(f"a{i % 4}", f"b{i % 3}", T + i) for i in ROWS]


@pytest.fixture
def ingest(tmp_path):
    def run(content, **options):
        path = tmp_path / "edges"
        pq.write_table(pa.table(content), path) if isinstance(content, dict) else path.write_text(content)
        outcome = pipeline.ingest("table", path, tmp_path / "dataset", **options)
        run.dropped = outcome.stages["ingest"].dropped
        return pq.read_table(tmp_path / "dataset/events").to_pydict()

    return run


def table(header, row):
    """`row` is a format over an event's `s`, `d` and `t`, and its number `n` from 1."""
    return header + "\n" + "".join(row.format(s=s, d=d, t=t, n=t - T + 1) + "\n" for s, d, t in EVENTS)


def triples(events):
    return list(zip(events["src"], events["dst"], events["t"], strict=True))


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ('"src" "dst" "time"', '"{n}" "{s}" "{d}" {t}'),
        ("src\tdst\ttime", "{n}\t{s}\t{d}\t{t}"),
        ("to,from,time,text", "{d},{s},{t},hello,"),
        ("to,from,time", "{d},{s},{t},unnamed"),
        ("to,from,time,note", "{d},{s},{t}"),
        ("Report,Q1,2024,\nto,from,date,text", "{d},{s},{t},hello"),
        ("Exported by,Ann,2024-01-05\nsrc,dst,time", "{s},{d},{t}"),
        ("Exported by,Ann,2024-01-05\nRows,all,30\nsrc,dst,time", "{s},{d},{t}"),
    ],
)
def test_the_header_is_found_and_lined_up(ingest, header, row):
    assert triples(ingest(table(header, row))) == EVENTS
    assert ingest.dropped == {}


def test_a_row_that_is_commented_out_is_no_edge(ingest):
    assert triples(ingest(table("src,dst,time", "{s},{d},{t}") + f"# old,b,{T}\n")) == EVENTS
    assert ingest.dropped == {"comment": 1}


@pytest.mark.parametrize("other", ["3,4", "192.168.100.101"])
def test_an_unused_column_has_no_say_in_the_decimal_mark(ingest, other):
    events = ingest(table("src\tdst\ttime\tf0\tother", "{s}\t{d}\t{t}\t1.125\t" + other))
    assert events["features"] == [[1.125]] * len(ROWS)


@pytest.mark.parametrize(
    ("written", "order", "moment"),
    [
        ("Thu 01/02/2024 10:30", "dmy", (10, 30)),
        ("10:30 01/02/2024", "dmy", (10, 30)),
        ("01. 02. 2024 10:30", "dmy", (10, 30)),
        ("'01/02/2024", "dmy", ()),
        ("1.2.2024 9.30", "dmy", (9, 30)),
        ("2024-02-01 10-30-15", None, (10, 30, 15)),
        ("2024-02-01 10.30", None, (10, 30)),
        ("20240201103015125", None, (10, 30, 15, 125_000)),
        ("2024020110", None, (10,)),
    ],
)
def test_the_first_of_february(ingest, written, order, moment):
    events = ingest(table("src,dst,time", "{s},{d}," + written), date_order=order)
    assert set(events["t"]) == {datetime(2024, 2, 1, *moment, tzinfo=UTC).timestamp()}


@pytest.mark.parametrize("gap", ["NA", "nan", "NULL"])
def test_whole_floats_lose_their_ending_beside_a_gap(ingest, gap):
    events = ingest(table("src,dst,time", "{n},{n}.0,{t}") + f"1,{gap},{T}\n")
    assert events["dst"] == events["src"] == [str(n + 1) for n in ROWS]
    assert ingest.dropped == {"no destination": 1}


def test_a_quoted_text_of_several_lines_stays_whole_between_tabs(ingest):
    events = ingest(table("src\tdst\ttime\ttext", '{s}\t{d}\t{t}\t"one\n\n\t\t\ttwo"'))
    assert events["text"] == ["one\n\n\t\t\ttwo"] * len(ROWS)


STRAY_QUOTES = f'a\tb\t{T}\t"so it begins\na\tb\t{T}\tlost\na\tb\t{T}\the is 6 ft 2"\n'
COLUMNS = {"src": ["a", "b"], "dst": ["b", "a"], "time": [T, T + 1]}
REFUSED = {
    "first or the last has none": table("src,dst,time", "row{n},{s},{d},{t}"),
    "line 32: a quotation mark takes": table("src\tdst\ttime\ttext", "{s}\t{d}\t{t}\thi") + STRAY_QUOTES,
    r"rounded the times.*1\.7E": table("src,dst,time", "{s},{d},1.7E+12"),
    r"rounded the times.*1\.70415E": table("src,dst,time", "{s},{d},1.70415E+12") + "a,b,soon\n",
    "rounded the times.*1700000000": COLUMNS | {"time": np.float32(COLUMNS["time"])},
    "could have its year first": table("src,dst,time", "{s},{d},24-01-{n:02}"),
    "ids such as 1.23457E": "src,dst,time\n" + f"1,2,{T}\n" * 20_000 + f"1.23457E+18,2,{T}\n",
    "an array on each line": table("", "[0, {n}, {t}, 1]"),
    "raw bytes. Save": COLUMNS | {"text": [b"\xff", b""]},
    "raw bytes": COLUMNS | {"label": [b"\xff", b""]},
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_refusal_names_its_cause(ingest, cause):
    with pytest.raises(TgnError, match=cause):
        ingest(REFUSED[cause])
