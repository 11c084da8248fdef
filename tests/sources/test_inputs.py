"""Every file is read once or named as left out, and what is in a file can be reached."""

import errno
import gzip
import io
import json
import os
import tarfile
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import pipeline
from pipeline.readers.files import zstd
from pipeline.readers.pairs import read_pairs
from pipeline.sources.table import TableSource
from tgn_core import TgnError

T = 1_600_000_000
TIMES = [T + 90_007 * i for i in range(24)]
FRAME = pd.DataFrame({"src": [f"a{i % 5}" for i in range(24)], "dst": "b", "t": TIMES})
CSV = FRAME.to_csv(index=False)
HEADERS = {
    "table": "src,dst,t",
    "contacts": "i,j,t",
    "reddit": "author,subreddit,created_utc",
    "yelp": "user_id,business_id,date",
}


def part(source, start, end):
    return HEADERS[source] + "\n" + FRAME[start:end].to_csv(index=False, header=False)


def options(source):
    return {"area": "all"} if source == "yelp" else {}


def tar(files, mode="w"):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode=mode) as archive:
        for name, text in files.items():
            (entry := tarfile.TarInfo(name)).size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return buffer.getvalue()


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.mark.parametrize("source", HEADERS)
def test_subfolders_are_read_and_the_rest_is_named(load, caplog, source):
    files = {"a.csv": part(source, 0, 9), "2024/05/b.csv": part(source, 9, 24)}
    files |= {"README.md": "Notes", "2024/empty.csv": "", "_SUCCESS": "", ".cache/c.csv": "x"}
    assert load(files, source, **options(source)).t == TIMES
    assert "Left out of raw: README.md, 2024/empty.csv" in caplog.text


def test_a_dataset_inside_the_input_is_no_input(load):
    load({"a.csv": CSV})
    for _ in range(2):
        assert pipeline.ingest("table", "raw", "raw/data").stages["ingest"].kept == 24


@pytest.mark.parametrize("source", HEADERS)
def test_files_that_overlap_ask(load, source):
    files = {"a.csv": part(source, 0, 16), "b.csv.gz": gzip.compress(part(source, 10, 24).encode())}
    with pytest.raises(TgnError, match=r"6 rows are in more than one file.*a\.csv.*b\.csv\.gz.*--overlap"):
        load(files, source, **options(source))
    found = load(files, source, overlap="drop", **options(source))
    assert (found.t, found.dropped) == (TIMES, {"duplicate": 6})
    assert load(files, source, overlap="keep", **options(source)).kept == 30


@pytest.mark.parametrize("seed", range(4))
def test_a_row_stays_as_often_as_one_file_has_it(load, seed):
    rng = np.random.default_rng(seed)
    parts = [[tuple(row) for row in rng.integers(0, 2, (20, 3)) + rng.integers(3)] for _ in range(4)]
    files = {
        f"{n}.csv": "src,dst,t,f0\n" + "".join(f"{a},b,{t},{x}\n" for a, t, x in rows)
        for n, rows in enumerate(parts)
    }
    found, expected = load(files, overlap="drop"), Counter()
    for rows in parts:
        expected |= Counter(rows)
    assert Counter(zip(map(int, found.src), found.t, np.ravel(found.features), strict=True)) == expected


def test_partitions_bring_the_columns_in_their_names(load):
    pq.write_to_dataset(pa.table(FRAME.assign(date="2020-01-01")), "parts", ["src", "date"])
    pq.write_table(pa.table(FRAME[:0]), "parts/part-9.parquet")
    Path("parts/_SUCCESS").touch()
    found = load(Path("parts"))
    assert sorted(zip(found.t, found.src, strict=True)) == list(zip(TIMES, FRAME.src, strict=True))


def test_a_partitions_name_may_be_its_time(load):
    assert load({f"date=1980-01-0{day}/part.csv": "src,dst\na,b\n" for day in (2, 3)}).t == [
        315_619_200,
        315_705_600,
    ]


def test_archives_by_their_content(load, caplog):
    konect = {"demo/README.demo": "Notes", "demo/meta.demo": "name: Demo", "demo/out.demo": CSV}
    assert load({"input": tar(konect, "w:bz2")}).t == TIMES
    assert "demo/README.demo" in caplog.text and "demo/meta.demo" in caplog.text
    yelp = {"business.json": '{"business_id":"b","state":"AZ"}\n', "review.csv": part("yelp", 0, 24)}
    assert load({"input": tar(yelp)}, "yelp").t == TIMES
    with pytest.raises(TgnError, match=r"several tables \(a.csv, b.csv\)"):
        load({"input": tar({"a.csv": CSV, "b.csv": CSV})})


@pytest.mark.parametrize("source", HEADERS)
def test_a_workbook(load, source):
    book = openpyxl.Workbook()
    for row in (["My data"], [], HEADERS[source].split(",")):
        book.active.append(row)
    for t in TIMES:
        book.active.append([7, "007", datetime.fromtimestamp(t, UTC).replace(tzinfo=None)])
    book.create_sheet("Empty")
    book.save("edges.xlsx")
    found = load(Path("edges.xlsx"), source, **options(source))
    assert (set(found.src), set(found.dst), found.t) == ({"7"}, {"007"}, TIMES)


@pytest.mark.parametrize("source", ["table", "reddit", "wikipedia"])
def test_a_format_that_cannot_be_read_is_named(load, source):
    block = zstd.compress(b'{"author":"a"}')
    for content, cause in [
        (len(block).to_bytes(4, "little") + block, r"zst_blocks.*\.zst edition"),
        (b"SQLite format 3\0", "a database"),
        ("version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ]:
        with pytest.raises(TgnError, match=cause):
            load({"input": content}, source)


def test_a_matrix_without_columns_gives_no_features(load):
    np.save(matrix := io.BytesIO(), np.zeros((3, 0)))
    found = load({"ml_a.csv": ",u,i,ts,label,idx\n0,1,2,5,0,1\n1,2,3,6,0,2\n", "ml_a.npy": matrix.getvalue()})
    assert (found.t, found.manifest.columns) == ([5, 6], [])


@pytest.mark.parametrize("early", [{}, {"label": None, "features": None}, {"note": 'he said "a": b'}])
def test_a_field_that_first_appears_late(load, caplog, early):
    rows = [{"src": "a", "dst": "b", "t": T + i} | early for i in range(9000)]
    rows[8000] = rows[8000] | {"label": 1, "features": [2.5, 1], "text": "hi"}
    found = load(json_lines(rows))
    assert (found.label[8000], found.features[8000], found.text[8000]) == (1, [2.5, 1], "hi")
    assert (found.kept, found.features[0]) == (9000, [0, 0])
    assert "empty feature cell for 0 (8,999 times)" in caplog.text


def test_nested_fields(load):
    records = [
        {"account": {"id": i}, "commit": {"record": {"subject": "b"}}, "us": t * 10**6}
        for i, t in enumerate(TIMES)
    ]
    chosen = {"src": "account.id", "dst": "commit.record.subject", "time": "us"}
    others = [records[0] | {"commit": {"record": {"subject": {"uri": "x"}}}}, records[0] | {"commit": None}]
    pq.write_table(pa.Table.from_pylist(records + others[1:] * 2), "nested.parquet")
    for content in (json_lines(records + others), Path("nested.parquet")):
        found = load(content, **chosen)
        assert (found.src, found.t) == (list(map(str, range(24))), TIMES)
        assert found.dropped == {"no destination": 2}


def test_separators(load):
    assert load(CSV.replace(",", "::")).t == load(CSV.replace(",", "~|~"), separator="~|~").t == TIMES
    with pytest.raises(TgnError, match="quotation marks round each whole line"):
        load("".join(f'"{line}"\n' for line in CSV.splitlines()))


@pytest.mark.parametrize("cell", ["1.0,0.25,-2", "[1.0, 0.25, -2]", "[ 1.   0.25 -2.  ]", "1;0.25;-2"])
def test_features_packed_in_a_cell(load, cell):
    content = f"src\tdst\tt\tprops\na\tb\t1\t{cell}\na\tb\t2\t\na\tb\t3\t{cell}\n"
    assert load(content, feature_columns="props").features == [[1, 0.25, -2], [0, 0, 0], [1, 0.25, -2]]


def test_truth_values_and_gaps(load, caplog):
    found = load("src,dst,t,f0,f1,label\na,b,1,True,,FALSE\na,b,2,false,2,True\na,b,3,NA,3,\n")
    assert (found.features, found.label) == ([[1, 0], [0, 2], [0, 3]], [0, 1, None])
    assert "empty feature cell for 0 (2 times)" in caplog.text


def test_an_infinite_feature_is_no_gap(load):
    with pytest.raises(TgnError, match="line 1: the feature 'f0' is not a finite"):
        load(json_lines({"src": "a", "dst": "b", "t": 1, "f0": x} for x in (np.inf, 1.5)))


def test_one_message_names_all_that_is_missing(load):
    with pytest.raises(TgnError, match=r"'x' for --src, 'y' for --feature-columns.*Pass --dst and --time"):
        load("a,b,c\n1,2,3\n", src="x", feature_columns="y")


def test_tables_in_memory_and_any_iterable_of_paths(load):
    dated = FRAME.assign(t=pd.to_datetime(FRAME.t, unit="s", utc=True).dt.tz_convert("Asia/Tokyo"))
    assert load({"a.csv": CSV}).t == load(Path("raw").glob("*.csv")).t == load({Path("raw")}).t == TIMES
    for table in (
        FRAME,
        dated,
        dated.set_index("t"),
        pa.table(dated),
        [FRAME[:9], FRAME[9:]],
        FRAME.set_axis(range(3), axis=1),
    ):
        assert sorted(load(table).t) == TIMES
    assert load(FRAME[:1].assign(t=pd.PeriodIndex(["1980-01"], freq="M"))).t == [315_532_800]
    found = load(pd.DataFrame({"src": [1, None, 2], "dst": ["x", "y", 7], "t": [1, 2, 3]}))
    assert (found.src, found.dst, found.dropped) == (["1", "2"], ["x", "7"], {"no source": 1})
    with pytest.raises(TgnError, match=r"^The table does not show which column is --time"):
        load(FRAME[["src", "dst"]])


def test_the_same_frame_is_the_same_input(load):
    assert pipeline.build("table", FRAME).dataset == Path("processed/table")
    assert pipeline.build("table", FRAME.copy()).skipped == ["filter", "featurize"]
    with pytest.raises(TgnError, match="--overwrite"):
        pipeline.build("table", FRAME[1:])


def test_pairs_use_the_datasets_time_column_or_ask(load):
    sent = FRAME.rename(columns={"t": "sent"})
    built_with_it, usual = load(sent, time="sent").manifest, load(FRAME).manifest
    Path("pairs.csv").write_text(sent.to_csv())
    for pairs in (sent, pa.table(sent), "pairs.csv", iter(["pairs.csv"])):
        assert read_pairs(pairs, built_with_it).to_pydict() == FRAME.to_dict("list")
    with pytest.raises(TgnError, match="Pass --time sent, or --time none"):
        read_pairs(sent, usual)
    assert read_pairs(sent, usual, "sent")["t"].to_pylist() == TIMES
    assert read_pairs(FRAME, usual, "none").column_names == ["src", "dst"]
    assert read_pairs(FRAME[["src", "dst"]].assign(weight=2), usual).column_names == ["src", "dst"]
    relative = load(FRAME.assign(t=range(24))).manifest
    assert read_pairs(FRAME.assign(t=2000), relative)["t"].to_pylist() == [2000] * 24
    with pytest.raises(TgnError, match="Pass --time step"):
        read_pairs(FRAME[["src", "dst"]].assign(step=2), relative)
    with pytest.raises(TgnError, match="row 2: no readable src"):
        read_pairs(pd.DataFrame({"src": [1, None], "dst": 2}), usual)


def test_a_row_that_goes_missing_stops_the_stage(load, monkeypatch):
    read = TableSource.read
    monkeypatch.setattr(TableSource, "read", lambda *arguments: (rows[1:] for rows in read(*arguments)))
    with pytest.raises(TgnError, match="ingest read 24 rows, but kept 23 and dropped 0"):
        load(CSV)


def test_parts_with_their_columns_in_another_order(load):
    swapped = FRAME[["dst", "src", "t"]].to_csv(index=False)
    with pytest.raises(TgnError, match="line 26: the header comes again, in another order"):
        load({"a.csv": CSV + swapped})
    with pytest.raises(
        TgnError, match=r"b\.csv has no header, and .*a\.csv has its columns in another order"
    ):
        load({"a.csv": swapped, "b.csv": f"b,a0,{T + 1}\n"})
    assert load({"a.csv": CSV, "b.csv": f"a0,b,{T + 1}\n"}).kept == 25


@pytest.mark.parametrize("given", ["raw", "raw/b.csv"])
def test_a_file_that_may_not_be_looked_at_is_not_passed_over(given, load, monkeypatch):
    def stat(path, original=os.stat, **options):  # permissions do not bind root
        if str(path).endswith("b.csv"):
            raise PermissionError(errno.EACCES, "Permission denied", str(path))
        return original(path, **options)

    assert load({"a.csv": CSV, "b.csv": CSV.replace(",b,", ",c,")}).kept == 2 * len(FRAME)
    monkeypatch.setattr(os, "stat", stat)
    with pytest.raises(PermissionError, match=r"b\.csv"):
        load(Path(given))
