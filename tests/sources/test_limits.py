"""The limits in docs/limits.md, each from both sides."""

import gzip
import io
import json
import random
import tracemalloc
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import pipeline
from pipeline.readers.files import MAX_RECORD_BYTES
from pipeline.readers.json_documents import document_blocks
from pipeline.readers.layout import MAX_COLUMNS
from tgn_core import TgnError
from tgn_core.data.dataset import MAX_FEATURES

pytestmark = pytest.mark.usefixtures("tgn")  # runs each test in a scratch folder

MEGABYTE = 2**20
ROW = '"author":"1","author_id":"1","user_id":"1","business_id":"2","subreddit":"2","in_reply_to_user_id":"2"'
ROW += ',"id":"9","created_utc":1704153600,"created_at":1704153600,"date":1704153600,"body":"","text":"'
EDGE = '"src":1,"dst":2,"t":1,"text":"'
REVISION = (
    "<mediawiki><page><title>A</title><ns>0</ns><revision><id>1</id><timestamp>2024-01-02T00:00:00Z"
    "</timestamp><contributor><username>U</username></contributor><text>"
)
# A source, and what stands before and after one long text
AROUND_A_TEXT = {
    "cell": ("table", "src,dst,t,text\n" + f"a,b,1,{'x' * 200_000}\n" * 4 + "a,b,1,", "\n"),
    "quoted cell": ("table", 'src,dst,t,text\na,b,1,x\na,b,1,"', '"\n'),
    "line": ("table", "{" + EDGE, '"}\n'),
    "array": ("table", "[{" + EDGE, '"}]'),
    "Yelp's line": ("yelp", "{" + ROW, '"}\n'),
    "page of tweets": ("twitter", '{\n"data":[{' + ROW.removeprefix('"author":"1",'), '"}]}'),
    "revision": ("wikipedia", REVISION, "</text></revision></page></mediawiki>"),
}


def save(before, piece, megabytes, after=""):
    """Gzip members may be joined, so a long file costs little."""
    middle = gzip.compress((piece * (MEGABYTE // len(piece))).encode())
    Path("input").write_bytes(
        gzip.compress(before.encode()) + middle * megabytes + gzip.compress(after.encode())
    )


def ingest(source, **options):
    pipeline.ingest(source, "input", "data", **options | ({"area": "all"} if source == "yelp" else {}))
    return pq.read_table("data/events")


@pytest.mark.parametrize("case", AROUND_A_TEXT)
def test_a_record_may_reach_the_limit_but_not_pass_it(case):
    source, before, after = AROUND_A_TEXT[case]
    piece = "x" * 1023 + ("\n" if case == "quoted cell" else "x")
    save(before, piece, MAX_RECORD_BYTES // MEGABYTE - 1, after)
    assert len(ingest(source)["text"][-1].as_py()) >= MAX_RECORD_BYTES - MEGABYTE - 1
    save(before, piece, MAX_RECORD_BYTES // MEGABYTE + 8 if case == "quoted cell" else 32, after)
    with pytest.raises(TgnError, match=r"limit of 32 MB|never closed"):
        ingest(source)


@pytest.mark.parametrize(
    ("source", "before", "piece", "cause"),
    [
        *((source, "", "x", "limit of 32 MB") for source in ("table", "jodie", "contacts")),
        ("wikipedia", "", "x", "no MediaWiki export"),
        ("reddit", "", "x", "no Reddit posts"),
        ("yelp", "", "x", "has reviews"),
        ("twitter", "", "x", "holds no tweets"),
        ("table", "[", "1,", "limit of 32 MB"),
        *((source, "{" + ROW + '"}\n{', "x", "limit of 32 MB") for source in ("yelp", "reddit", "twitter")),
        *((source, "[{" + ROW + '"},[', "x", "limit of 32 MB") for source in ("yelp", "reddit", "twitter")),
        ("reddit", 'author,subreddit,created_utc\na,b,1704153600\n"', "x" * 99 + "\n", "never closed"),
        ("twitter", 'window.YTD.tweets.part0 = [{"tweet": "', "x", "limit of 32 MB"),
        ("wikipedia", REVISION, "x", "limit of 32 MB"),
        ("wikipedia", "<mediawiki>", "<a>", "limit of 32 MB"),
        ("wikipedia", REVISION + "<![CDATA[", "x" * 999 + "</revision>", "limit of 32 MB"),
    ],
    ids=lambda value: value[:12],
)
def test_an_endless_record_is_refused_long_before_its_end(source, before, piece, cause):
    save(before, piece, 4_000 if len(piece) < 100 else 400)
    with Path("input").open("ab") as file:
        file.write(b"damage, which a reader that gets this far reports instead")
    with pytest.raises(TgnError, match=cause):
        ingest(source)


def test_lines_that_end_with_a_carriage_return_are_not_one_line():
    save("src,dst,t,text\r", "a,b,1," + "x" * 1017 + "\r", 40)
    assert len(ingest("table")) == 40 * 1024


@pytest.mark.parametrize("seed", range(20))
def test_an_array_gives_its_records_wherever_a_read_stops(seed):
    chance = random.Random(seed)
    texts = ['"', "\\", "]", "},{", "\n", "é☔", "[", " "]
    records = [{"a": "".join(chance.choices(texts, k=5)), "b": [{"c": n}, []]} for n in range(30)]
    content = json.dumps(records, indent=chance.choice([None, 1]), ensure_ascii=False).encode()

    def parsed(content):
        (file := io.BytesIO(content)).name = "input"
        blocks = document_blocks(io.BufferedReader(file), chance.randint(3, 200))
        return [json.loads(line) for block in blocks for line in block.data.splitlines()]

    assert parsed(content) == records
    with pytest.raises(TgnError, match="cut short"):
        parsed(content[: chance.randrange(1, len(content))])


def test_an_array_is_never_held_whole():
    save("[", ("{" + EDGE).ljust(1021, "x") + '"},', 64, "{}]")
    tracemalloc.start()
    with gzip.open("input") as stream:
        assert sum(block.lines for block in document_blocks(stream, MEGABYTE)) == 64 * 1024 + 1
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 16 * MEGABYTE


@pytest.mark.parametrize("declaration", ['"ha"', 'SYSTEM "private.txt"'])
def test_entities_are_never_expanded(declaration):
    Path("private.txt").write_text("private")
    export = REVISION + "&e;&amp;</text></revision></page></mediawiki>"
    Path("input").write_text(f"<!DOCTYPE mediawiki [<!ENTITY e {declaration}>]>{export}")
    with pytest.raises(TgnError, match="DOCTYPE"):
        ingest("wikipedia")
    Path("input").write_text(export)
    assert ingest("wikipedia")["text"].to_pylist() == ["&e;&"]


@pytest.mark.parametrize("layout", ["CSV", "JSON", "Parquet"])
def test_feature_width(layout):
    def save_features(width):
        row = {"src": "a", "dst": "b", "t": 1, "features": list(range(width))}
        if layout == "Parquet":
            pq.write_table(pa.Table.from_pylist([row]), "input")
        else:
            csv = "src,dst,t,features\na,b,1," + ",".join(map(str, row["features"]))
            Path("input").write_text(csv if layout == "CSV" else json.dumps(row))

    save_features(MAX_FEATURES + 1)
    with pytest.raises(TgnError, match="more than 16,384 features"):
        ingest("table")
    assert not Path("data").exists()
    save_features(MAX_FEATURES)
    assert ingest("table")["features"].to_pylist() == [list(range(MAX_FEATURES))]


def test_thousands_of_json_fields_of_mixed_types():
    """Mending one field at a time would take minutes."""
    rows = [
        {"src": 1, "dst": 2, "t": 1} | {f"f{i}": kind(i / 2) for i in range(3_000)} for kind in (float, str)
    ]
    Path("input").write_text(json.dumps(rows * 10))
    assert ingest("table")["features"].to_pylist() == [[i / 2 for i in range(3_000)]] * 20


def test_table_width():
    Path("input").write_text("src,dst,t" + ",x" * (MAX_COLUMNS - 3) + "\na,b,1" + "," * (MAX_COLUMNS - 3))
    assert len(ingest("table")) == 1
    Path("input").write_text("a,b,1" + ",0" * (MAX_COLUMNS - 2))
    with pytest.raises(TgnError, match="32,769 columns, over the limit"):
        ingest("table")


def test_a_damaged_parquet_file_is_refused():
    pq.write_table(pa.table({"src": range(999), "dst": range(999), "t": range(999)}), "input")
    whole = Path("input").read_bytes()
    for content in (whole[:-20], whole[:4] + b"\xff" * 999 + whole[1003:]):
        Path("input").write_bytes(content)
        with pytest.raises(TgnError, match="cut short or damaged"):
            ingest("table")
