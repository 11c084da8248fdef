import bz2
import gzip
import json
import lzma
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import pipeline
from pipeline.readers.files import open_input, zstd
from pipeline.readers.jsonlines import read_json_lines
from pipeline.readers.reading import Reading
from tgn_core import TgnError
from tgn_core.data.manifest import Manifest

pytestmark = pytest.mark.usefixtures("tgn")  # runs each test in a scratch folder

CLEAN = "src,dst,time\n007,NA,1704153600\n7,7,1706659200\n"
EXPECTED = [("007", "NA", 1704153600), ("7", "7", 1706659200)]


def read(content, source="table", **options):
    Path("input").write_bytes(content if isinstance(content, bytes) else content.encode())
    pipeline.ingest(source, "input", "data", **options)
    return [tuple(row.values())[:-1] for row in pq.read_table("data/events").to_pylist()]


def with_times(first, second):
    return CLEAN.replace("1704153600", first).replace("1706659200", second)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.upper().replace("\n", "\r\n\r\n"),
        "Messages, all of them\n\n" + CLEAN.replace(",", ";"),
        "Messages,,\n,,\n" + CLEAN + ",,\n",
        "# three columns\n007  NA 1704153600\n 7 7 1706659200",
        "% sym unweighted\n007 NA 1704153600\n7 7 1706659200",
        CLEAN.replace("\n", "\r"),
        '"src", "dst", "time"\n"007", "NA", 1704153600\n"7", "7", 1706659200',
        "007 NA 1704153600\n% 5 5\n7 7 1706659200",
        "Messages of 2024\ndst src time\nNA 007 1704153600\n7 7 1706659200",
        CLEAN.replace("\n", "\r").replace(",", "  "),
        CLEAN.replace("\n7", "\n" + "\ufeffsrc,dst,time\n" * 20 + "7"),
        '// saved today\n{"src":"007","dst":"NA","t":1704153600}\n{"src":7,"dst":7,"t":1706659200}',
        with_times("1704153600000", "1706659200000"),
        with_times("2024-01-02T01:00:00+01:00", "2024-01-31"),
        with_times("02/01/2024", "31/01/2024"),
        with_times("1/2/2024 12:00 AM", "1/31/2024"),
        with_times("20240102", "20240131"),
        with_times('"Jan 2, 2024"', "Wed Jan 31 00:00:00 +0000 2024"),
        '{"src":"007","dst":"NA","t":1704153600}\n{"src":7,"dst":7,"t":"2024-01-31"}',
        json.dumps([dict(zip(("From", "To", "Date"), row, strict=True)) for row in EXPECTED], indent=1),
    ],
)
def test_spellings_of_a_table_give_the_same_events(content):
    assert read(content) == EXPECTED


@pytest.mark.parametrize("codec", [gzip, bz2, lzma, zstd])
def test_packed_files_are_read_and_cut_ones_refused(codec):
    packed = codec.compress(CLEAN.encode())
    assert read(packed) == EXPECTED
    with pytest.raises(TgnError, match="cut short"):
        read(packed[:-6])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("src,dst,time\n", "no rows"),
        ("src,dst,weight\na,b,1\n", "Pass --time"),
        ("1,2,10\n3,4,-1\n5,6,2\n", "Pass --time"),
        (with_times("01/02/2024", "03/02/2024"), "--date-order"),
        ("src,dst,t,f0\na,b,1,2\na,b,2,inf\n", "line 3: the feature 'f0' is not a finite"),
        ("src,dst,t,f0\na,b,1,(0.25)\n", "line 2: the feature 'f0' is not a finite"),
        ("src;dst;t;f0\na;b;1;2,5\na;b;2;1.25\n", "line 3: the feature 'f0' is not a finite"),
        ("a b 2024-01-02 10:00\nb c 2024-01-02 11:00\n", "spaces both inside its times"),
        (CLEAN + 'a,"b,5\nc,d,6\ne,"f,7\n', "line 4: a quotation mark"),
        ('{"u":1,"v":2,"t":1,"f0":1}\n{"u":1,"v":2,"t":2,"f0":"big"}', "line 2: the feature 'f0'"),
        (
            '{"u":1,"v":2,"t":1,"features":[1,2]}\n{"u":1,"v":2,"t":2,"features":[1]}',
            "line 2: 'features' does not hold 2",
        ),
        ('{"src":1,"dst":[2,3],"t":1}', "'dst' of input holds several values"),
        ("src,dst,t\n12,1.23457E+18,1\n", "ids such as 1.23457E+18, which a program has rounded"),
        (with_times("45293", "45322.5"), "--time-unit s or --time-unit spreadsheet"),
        (CLEAN + 'a,"b,5\n', "line 4: a quotation mark"),
        (CLEAN + "a,b,soon\n" * 11, "11 of 13 rows are unreadable"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(tgn, content, message):
    Path("input").write_text(content)
    assert message in tgn("build", "table", "input", "-o", "data", fails=True)
    assert not Path("data").exists()


def test_a_bad_row_is_named_by_its_line(caplog):
    assert len(read('src,dst,t,text\na,b,1,"two\nlines"\na,b\na,b,3,5" disk\n')) == 2
    assert "input line 4: 2 columns, not 4" in caplog.text


@pytest.mark.parametrize("broken", ["a,b", "a,5", "a,b,", "a,b,5,6", "#a,5", "a,b,n/a", "NA,NA,soon"])
def test_a_broken_first_row_is_counted_without_a_header(caplog, broken):
    assert read(f"Messages\n{broken}\n" + CLEAN.partition("\n")[2]) == EXPECTED
    assert Manifest.read(Path("data")).stages["ingest"].dropped == {"unreadable": 1}
    assert "input line 2" in caplog.text


def test_a_header_may_resemble_the_ids():
    assert read("u,v,t\nu,v,1\nv,u,2\n") == [("u", "v", 1), ("v", "u", 2)]
    assert read("p1,p2,sent\np7,p8,1\n", src="p1", dst="p2", time="sent") == [("p7", "p8", 1)]


def test_first_rows_that_are_data_are_kept():
    assert read("src,dst,t\n#a,b,1\n%b,c,2\nc,a,3\n") == [("#a", "b", 1), ("%b", "c", 2), ("c", "a", 3)]
    assert read("#a,b,1\nc,a,3\n") == [("#a", "b", 1), ("c", "a", 3)]
    dated = "a,b,2 Jan 2024\nb,c,31 Jan 2024\n"
    assert read(dated, src="0", dst="1", time="2") == [("a", "b", 1704153600), ("b", "c", 1706659200)]


def test_serial_dates_are_read_as_the_user_says():
    content = with_times("45293", "45322.5").replace(",", ";").replace(".", ",")
    assert [row[2] for row in read(content, time_unit="spreadsheet")] == [1704153600, 1706659200 + 43_200]
    assert Manifest.read(Path("data")).clock == "unix"
    assert [row[2] for row in read(content, time_unit="s")] == [45293, 45322.5]


def test_ids_stay_text_unless_pandas_made_floats_of_the_column():
    assert read("src,dst,t\n1,2.0,1\n2,,2\n2,1.0,3\n") == [("1", "2", 1), ("2", "1", 3)]
    ids = ["1.0", "1", "1e5", "100000", "ann lee", 'O"Neil', "null"]
    assert [row[0] for row in read("src,dst,t\n" + "".join(f"{key},x,1\n" for key in ids))] == ids


def test_long_ids_keep_every_digit():
    assert read('{"src":12345678901234567890123,"dst":2,"t":1}') == [("12345678901234567890123", "2", 1)]


def test_a_stray_number_among_dates_is_no_time():
    assert read(with_times("2024-01-02", "2024-01-31") + "a,b,45293\n") == EXPECTED


def test_parquet_of_unusual_types():
    def saved(**columns):
        pq.write_table(pa.table({"src": ["a"], "dst": ["b"], "t": [1]} | columns), "odd.parquet")
        return Path("odd.parquet").read_bytes()

    assert read(saved(t=pa.array(["2024-01-02"], pa.string_view()))) == [("a", "b", 1704153600)]
    for columns, message in [
        ({"src": [b"\xff"]}, "raw bytes"),
        ({"src": [1.2e18]}, "has rounded"),
        ({"f0": [{"a": 1}]}, "not a finite"),
        ({"features": [[[1.0]]]}, "not a finite"),
    ]:
        with pytest.raises(TgnError, match=message):
            read(saved(**columns))


def test_labels_stay_numbers_beside_gaps_and_stray_rows():
    header = "src,dst,t,label\n"
    content = f"{header}id,id,s,class\na,b,1,0\n{header}a,b,2,NA\na,b,3,\N{MINUS SIGN}1\n"
    assert [row[3] for row in read(content)] == [0, None, -1]
    assert [row[3] for row in read(f"{header}a,b,1,spam\na,b,2,1\n")] == ["spam", "1"]
    lines = '{"u":1,"v":2,"t":1,"label":1}\n{"u":1,"v":2,"t":2,"label":NaN}'
    assert [row[3] for row in read(lines)] == [1, None]


def test_files_with_labels_of_two_types_are_refused():
    for name, label in (("a.csv", "1"), ("b.csv", "spam")):
        Path(name).write_text(f"src,dst,t,label\na,b,1,{label}\n")
    with pytest.raises(TgnError, match="differ in their columns"):
        pipeline.ingest("table", ["a.csv", "b.csv"], "data")


JODIE = "user_id,item_id,timestamp,state_label,comma_separated_list_of_features"


@pytest.mark.parametrize(
    "content",
    [
        f"{JODIE}\n3,4,9,1,5,6\n",
        f"{JODIE},\n3,4,9,1,5,6\n",
        f"{JODIE},\n3,4,9,1,5,6,\n",
        ",user,item,time,label,f0,f1\n0,3,4,9,1,5,6\n",
        "f0,f1,state_label,timestamp,item_id,user_id\n5,6,1,9,4,3\n",
    ],
)
def test_jodie_follows_its_header(content):
    assert read(content, "jodie") == read(content, "table") == [("3", "4", 9, 1, [5, 6])]


def test_positions_count_where_the_header_is_silent():
    for content in ("3,4,9,1,5,\n", "who,what,time,y,x\n3,4,9,1,5\n"):
        assert read(content, "jodie") == [("3", "4", 9, 1, [5])]
    assert read("user,item,time,f0,f1\n3,4,9,5,6\n", "jodie") == [("3", "4", 9, [5, 6])]
    for content in ("20 1 2\n", "when,a,b\n20,1,2\n", "j,i,t\n2,1,20\n", ",t,i,j\n0,20,1,2\n"):
        assert read(content, "contacts") == [("1", "2", 20)]
    with pytest.raises(TgnError, match="times last"):
        read("1 2 1704153600\n", "contacts")
    for source in ("jodie", "contacts"):
        with pytest.raises(TgnError, match="does not have the columns"):
            read("item_id,timestamp,state_label,f0\n4,9,1,5\n", source)


def test_wide_features_come_back_from_every_format():
    numbers = [float(i) for i in range(300)]
    row = {"src": "a", "dst": "b", "t": 1, "label": 0, "features": numbers}
    pq.write_table(pa.Table.from_pylist([row]), "wide.parquet")
    line = "a,b,1,0," + ",".join(map(str, numbers)) + "\n"
    expected = [("a", "b", 1, 0, numbers)]
    assert read(Path("wide.parquet").read_bytes()) == read(json.dumps(row)) == expected
    assert read("src,dst,t,label," + ",".join(f"f{i}" for i in range(300)) + "\n" + line) == expected
    assert read("user_id,item_id,timestamp,state_label,features\n" + line, "jodie") == expected


def test_json_lines_skips_and_names_bad_lines():
    lines = [
        b'{"a":1}',
        b"null",
        b"",
        b'{"a":"x\\ud83d"}',
        b'{"a":',
        b'{"a":2.50}',
        b'{"a":[]}',
        b'{"a":"\xff"}',
    ]
    Path("input").write_bytes(b"\n".join(lines))
    reading = Reading(file="input")
    with open_input(Path("input")) as stream:
        rows = pa.concat_tables(read_json_lines(stream, pa.schema({"a": pa.string()}), reading))
    assert rows["line"].to_pylist() == [1, 4, 6]
    assert rows["a"].to_pylist()[:2] == ["1", "x?"]
    assert [fault.split(":")[0] for fault in reading.faults] == [f"input line {n}" for n in (2, 5, 7, 8)]
