import csv
import gzip
import json
import tarfile
import zipfile
from collections import Counter
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest

from pipeline import write_yelp_dump
from tgn_core.support.errors import TgnError

YEAR_2020 = 1_577_836_800


def load(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", newline="") as file:
        return list(csv.DictReader(file) if ".csv" in path.name else map(json.loads, file))


def event(review):
    date = review["date"]
    t = date / 1000 if isinstance(date, int) else datetime.fromisoformat(date).replace(tzinfo=UTC).timestamp()
    return review["user_id"], review["business_id"], t, review["text"]


def save(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


@pytest.fixture(scope="module")
def dump(tmp_path_factory):
    return write_yelp_dump(tmp_path_factory.mktemp("yelp"), reviews=900, users=300, businesses=700)


@pytest.fixture(scope="module")
def expected(dump):
    reviews, businesses = map(load, dump)
    american = {business["business_id"] for business in businesses if business["state"] != "AB"}
    return [row for row in map(event, reviews) if row[2] >= YEAR_2020 and row[1] in american]


def test_the_default_recipe_equals_a_recount(graph, dump, expected):
    built = graph("yelp", dump[0].parent)
    assert built.events == expected
    assert built.read == 900
    assert len(built.dropped) == 2
    degree = Counter(node for row in expected for node in row[:2])
    assert built.edges == sorted(row[:3] for row in expected if degree[row[0]] > 1 and degree[row[1]] > 1)


def test_the_published_archives_and_a_folder_that_holds_them(ingest, dump, expected, tmp_path):
    (folder := tmp_path / "downloads" / "Yelp JSON").mkdir(parents=True)
    tip = {
        "user_id": "u",
        "business_id": expected[0][1],
        "text": "",
        "date": "2021-01-01",
        "compliment_count": 0,
    }
    (terms := folder / "terms.pdf").write_bytes(b"%PDF-1.4\n\0\xff}\r{")
    others = [
        save(tmp_path / "tip.json", [tip]),
        save(tmp_path / "user.json", [{"user_id": "u", "name": "U"}]),
    ]
    with tarfile.open(tar := folder / "yelp_dataset.tar", "w:gz", compresslevel=1) as archive:
        for path in [terms, *dump, *others]:
            archive.add(path, path.name)
    with zipfile.ZipFile(zipped := folder.parent / "Yelp-JSON.zip", "w") as archive:
        archive.writestr("__MACOSX/Yelp JSON/._yelp_dataset.tar", b"\0\5")
        for path in (terms, tar):
            archive.write(path, f"Yelp JSON/{path.name}")
    for given in (zipped, tar, folder, folder.parent):
        assert ingest("yelp", given).events == expected
    for path in [*dump, *others]:
        (folder / path.name).write_bytes(path.read_bytes())
    unpacked = ingest("yelp", folder.parent)
    assert (unpacked.events, unpacked.read) == (expected, 900)


def test_a_cut_archive_is_refused(tgn, dump, tmp_path):
    with tarfile.open(tar := tmp_path / "yelp_dataset.tar", "w:gz") as archive:
        for path in dump[::-1]:
            archive.add(path, path.name)
    tar.write_bytes(tar.read_bytes()[:-9000])
    assert "cut short" in tgn("ingest", "yelp", tar, fails=True)


@pytest.mark.parametrize(
    "write",
    [
        lambda frame, path: frame.to_json(path, orient="records", lines=True, date_format="iso"),
        lambda frame, path: frame.to_json(path, orient="records", indent=2, date_format="iso"),
        lambda frame, path: frame.to_csv(path),
        lambda frame, path: frame.rename(columns=str.upper).to_csv(path, sep=";", decimal=",", index=False),
        lambda frame, path: frame.to_parquet(path),
        lambda frame, path: frame.astype(str).to_json(path, orient="records", lines=True),
        lambda frame, path: frame.to_csv(path, lineterminator="\r", quoting=csv.QUOTE_ALL),
    ],
)
def test_saved_again(ingest, dump, expected, tmp_path, write):
    for path, name in zip(dump, "ab", strict=True):
        write(pd.read_json(path, lines=True), tmp_path / name)
    built = ingest("yelp", "a", "b")
    assert built.events == expected
    stars = {review["review_id"]: review["stars"] for review in load(dump[0])}
    assert all(
        row.label == stars[row.review_id] for row in pd.read_parquet(built.folder / "events").itertuples()
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"user_id,business_id,date\nu,b,44300.5\n", "spreadsheet's counts of days"),
        ("user_id,business_id,date\nu,b,2021-01-01\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_refusal_names_the_cause(tgn, tmp_path, content, cause):
    (tmp_path / "r").write_bytes(content)
    assert cause in tgn("ingest", "yelp", "r", "--area", "all", fails=True)


@pytest.mark.parametrize(("offset", "value"), [(8, 1), (10, 9)], ids=["password", "deflate64"])
def test_a_zip_that_python_cannot_open(tgn, dump, tmp_path, offset, value):
    with zipfile.ZipFile(path := tmp_path / "yelp.zip", "w") as archive:
        archive.write(dump[0], dump[0].name)
    content = bytearray(path.read_bytes())
    content[content.rindex(b"PK\1\2") + offset] = value
    path.write_bytes(content)
    assert "Unpack it first" in tgn("ingest", "yelp", path, fails=True)


def test_the_window_is_exact_for_lines_that_are_not_parsed(ingest, tmp_path):
    dates = ["1969-06-30 23:59:59", *(f"2021-01-01 00:00:0{second}" for second in range(4))]
    line = '{"user_id":"%d","business_id":"b","date":"%s"}\n'
    (tmp_path / "r").write_text("".join(line % pair for pair in enumerate(dates)))
    for since, until, users in [
        ("2021-01-01T00:00:01", "2021-01-01T00:00:03", "23"),
        ("2021-01-01T00:00:00.5", "2021-01-01T00:00:02.5", "23"),
        ("1960-01-01", "2021-01-01T00:00:01", "01"),
    ]:
        events = ingest("yelp", "r", "--area", "all", "--since", since, "--until", until).events
        assert [row[0] for row in events] == list(users)


@pytest.mark.parametrize(
    ("source", "defaults"),
    [
        ("yelp", {"since": "2020-01-01", "min-degree": 2, "features": "sentiment"}),
        ("twitter", {"min-degree": 2, "features": "bert"}),
        ("reddit", {"top-destinations": 1000, "top-sources": 10000, "min-degree": 1}),
        ("wikipedia", {"top-destinations": 1000, "min-source-degree": 5, "features": "empath"}),
    ],
)
def test_the_help_gives_the_recipe(tgn, source, defaults):
    options = {
        entry.split()[0]: " ".join(entry.split()) for entry in tgn("build", source, "-h").split("\n  --")
    }
    for name, value in defaults.items():
        assert options[name].endswith(f"[default: {value}]")


def test_bad_lines_are_named_among_lines_outside_the_window(ingest, dump, expected, tmp_path, caplog):
    lines = dump[0].read_bytes().splitlines(keepends=True)
    lines[500:500] = [b"\n", b'{"text":"cut\n', lines[0][:-22] + b'2019-13-45 00:00:00"}\n']
    (tmp_path / "r.json").write_bytes(b"".join(lines))
    built = ingest("yelp", "r.json", dump[1])
    assert (built.events, built.read, built.dropped["unreadable"]) == (expected, 902, 2)
    assert "r.json line 502" in caplog.text and "r.json line 503" in caplog.text
    until = ingest("yelp", *dump, "--until", "2021-01-01").events
    assert until == [row for row in expected if row[2] < YEAR_2020 + 366 * 86_400]


def test_saved_by_column(tgn, dump, tmp_path):
    pd.DataFrame(load(dump[0])).to_json(tmp_path / "a.json")
    assert 'orient="records"' in tgn("ingest", "yelp", "a.json", dump[1], fails=True)


@pytest.fixture
def towns(tmp_path):
    """A business's id is its place in this list, and it has `count` reviews."""
    places = [
        ("St. Oswin", "MO", 2),
        ("Saint oswin ", "mo", 2),
        ("Bélmar", "CA", 3),
        ("Belmar", "MO", 1),
        ("Norwick", "AB", 3),
        ("Ulven's", "ON", 3),
        (None, None, 1),
    ]
    businesses = [
        {"business_id": str(i), "city": city, "state": state} for i, (city, state, _) in enumerate(places)
    ]
    visits = [i for i, (*_, count) in enumerate(places) for _ in range(count)] + [99]
    reviews = [
        {"review_id": f"r{n}", "user_id": "u", "business_id": str(i), "stars": 4, "date": "2021-01-01"}
        for n, i in enumerate(visits)
    ]
    old = [
        reviews[-2] | {"review_id": f"o{n}", "business_id": "4", "date": "2019-12-31 23:59:59"}
        for n in range(9)
    ]
    return save(tmp_path / "r.json", reviews + old + reviews[8:9] * 9), save(
        tmp_path / "b.json", businesses * 2
    )


@pytest.mark.parametrize(
    ("area", "businesses"),
    [
        ("country", "0 1 2 3"),
        ("State", "0 1 3"),
        ("city", "0 1"),
        ("canada", "4 5"),
        ("USA", "0 1 2 3"),
        ("CA", "2"),
        ("belmar", "2"),
        ("Belmar, MO", "3"),
        ("Ulven's", "5"),
        ("all", "0 1 2 3 4 5 6 99"),
    ],
)
def test_areas(ingest, towns, area, businesses):
    built = ingest("yelp", *towns, "--area", area)
    assert sorted({row[1] for row in built.events}) == businesses.split()
    assert built.dropped.get("duplicate") == (9 if "4" in businesses else None)
    assert built.dropped.get("unknown business") == (None if area == "all" else 1)


def test_messages(tgn, ingest, towns):
    reviews, businesses = towns
    assert len(ingest("yelp", reviews, "--area", "all").events) == 16
    assert "--area all" in tgn("ingest", "yelp", reviews, fails=True)
    assert "No edge has any text" in tgn("build", "yelp", *towns, fails=True)
    assert "None of the files has reviews" in tgn("ingest", "yelp", businesses, fails=True)
    message = tgn("ingest", "yelp", *towns, "--area", "'; DROP TABLE events", fails=True)
    assert "--area" in message and "Canada" in message
    message = tgn("ingest", "yelp", *towns, "--since", "2022-01-01", fails=True)
    assert "--since" in message and "2019-12-31" in message and "2021-01-01" in message


def test_the_generator(dump, tmp_path):
    again = write_yelp_dump(tmp_path / "a", reviews=900, users=300, businesses=700)
    assert [path.read_bytes() for path in again] == [path.read_bytes() for path in dump]
    reviews = load(dump[0])
    praise = [review["text"].count("wonderful") - review["text"].count("awful") for review in reviews]
    assert np.corrcoef(praise, [review["stars"] for review in reviews])[0, 1] > 0.3
    assert len(load(write_yelp_dump(tmp_path / "b", reviews=1, users=1, businesses=1)[0])) == 1
    save(tmp_path / dump[0].name, reviews[:1])
    with pytest.raises(TgnError, match="exists"):
        write_yelp_dump(tmp_path)


def test_a_generated_dump_builds_and_trains_on_defaults(tgn, tmp_path):
    write_yelp_dump("dump", reviews=2500, users=200, businesses=500)
    tgn("build", "yelp", "dump", "-o", "dataset")
    assert len(json.loads((tmp_path / "dataset/manifest.json").read_text())["feature_names"]) == 21
    tgn("train", "dataset", "-o", "run", "--epochs", 2)
    assert (
        json.loads((tmp_path / "run/metrics.json").read_text())["test"]["transductive"]["random"]["ap"] > 0.6
    )


@pytest.mark.parametrize(
    "name", ["yelp_academic_dataset_review.json.gz", "reviews_to_2022.json.gz", "reviews_resaved.csv.gz"]
)
def test_real_samples(graph, real_data, name):
    reviews, businesses = real_data / "yelp" / name, real_data / "yelp/yelp_academic_dataset_business.json.gz"
    events = list(map(event, load(reviews)))
    options = {"filters": ("--min-degree", 1)}
    assert graph("yelp", reviews, "--area", "all", "--since", "2000-01-01", **options).events == events
    american = {business["business_id"] for business in load(businesses) if business["state"] != "AB"}
    built = graph("yelp", reviews, businesses, "--since", "2000-01-01", **options)
    assert built.edges == sorted(row[:3] for row in events if row[1] in american)
