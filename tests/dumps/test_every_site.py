"""The rules for files, ids and times hold for every site's dump, as for a table."""

import gzip
import json
import logging
import tarfile
from datetime import UTC, datetime
from functools import partial

import pandas as pd
import pytest

from pipeline.readers import delimited
from pipeline.sources import twitter
from tests.dumps.test_wikipedia import export, page
from tgn_core.data.manifest import Manifest

T = 1_700_000_000
EVENTS = [(str(100 + i % 5), str(200 + i % 3), T + 86_400 * i, f"text {i}") for i in range(24)]
FIELDS = {
    "yelp": ["review_id", "user_id", "business_id", "date", "text"],
    "reddit": ["id", "author", "subreddit", "created_utc", "body"],
    "twitter": ["id", "author_id", "in_reply_to_user_id", "created_at", "text"],
}
SITES = [*FIELDS, "wikipedia"]
DAMAGED = "id lost to a spreadsheet's error, such as #NAME?"


def rows(events):
    return [
        (str(t), src, dst, f"{datetime.fromtimestamp(t, UTC):%FT%TZ}", text) for src, dst, t, text in events
    ]


def table(site):
    return pd.DataFrame(rows(EVENTS), columns=FIELDS[site])


def dump(site, events=EVENTS):
    """As the site publishes it."""
    if site in FIELDS:
        return "".join(json.dumps(dict(zip(FIELDS[site], row, strict=True))) + "\n" for row in rows(events))
    edit = (
        "<revision><id>{0}</id><parentid>0</parentid><timestamp>{3}</timestamp>"
        "<contributor><username>{1}</username></contributor><text>{4}</text></revision>"
    )
    return export(*(page(edit.format(*row), title=row[2]) for row in rows(events)))


def options(site):
    return ["--area", "all"] * (site == "yelp")


@pytest.fixture
def read(ingest, caplog):
    caplog.set_level(logging.WARNING)

    def run(site, *inputs):
        built = ingest(site, *inputs, *options(site))
        built.events.sort(key=lambda event: event[2])
        built.notes = Manifest.read(built.folder).stages["ingest"].notes
        return built

    return run


@pytest.mark.parametrize("site", SITES)
def test_subfolders_are_read_each_event_once(read, tmp_path, caplog, site):
    (deep := tmp_path / "raw" / "2024" / "01").mkdir(parents=True)
    (tmp_path / "raw" / "a").write_text(dump(site, EVENTS[:10]))
    (deep / "a").write_text(dump(site, EVENTS[6:]))
    (deep / "a.gz").write_bytes(gzip.compress(dump(site, EVENTS[6:]).encode()))
    (deep / "README.md").write_text("About these files")
    (deep / "_SUCCESS").touch()
    built = read(site, "raw")
    assert (built.events, built.read, built.dropped) == (EVENTS, 46, {"duplicate": 22})
    assert "README.md" in caplog.text


@pytest.mark.parametrize("site", SITES)
@pytest.mark.parametrize("given", ["raw", "raw/dataset"])
def test_an_archive_is_known_without_a_suffix_and_its_other_files_are_named(
    read, tmp_path, caplog, site, given
):
    (tmp_path / "raw").mkdir()
    contents = {"agreement": "Be nice.", "a": dump(site, EVENTS[:9]), "b": dump(site, EVENTS[9:])}
    with tarfile.open(tmp_path / "raw" / "dataset", "w:gz") as archive:
        for name, content in contents.items():
            (tmp_path / name).write_text(content)
            archive.add(name)
    assert read(site, given).events == EVENTS
    assert "agreement" in caplog.text


@pytest.mark.parametrize("site", SITES)
def test_another_format_is_named(tgn, tmp_path, site):
    (tmp_path / "RC.zst_blocks").write_bytes(b"\x10\0\0\0\x28\xb5\x2f\xfd" + bytes(99))
    assert ".zst edition" in tgn("ingest", site, "RC.zst_blocks", fails=True)


@pytest.mark.parametrize("site", FIELDS)
def test_a_workbook(read, site):
    table(site).to_excel("saved.xlsx", index=False)
    assert read(site, "saved.xlsx").events == EVENTS


@pytest.mark.parametrize("site", ["yelp", "reddit"])
def test_a_partitioned_folder(read, site):
    table(site).to_parquet("parts", partition_cols=[FIELDS[site][2]])
    assert read(site, "parts").events == EVENTS


@pytest.mark.parametrize("site", ["yelp", "reddit"])
def test_a_spreadsheets_errors_are_no_ids_and_no_texts(read, site):
    frame = table(site)
    frame.iloc[:2, 1] = frame.iloc[2:3, 2] = frame.iloc[3:9, 0] = frame.iloc[22:, 4] = "#NAME?"
    frame.to_csv("saved.csv", index=False)
    built = read(site, "saved.csv")
    assert built.events == EVENTS[3:22] + [(*event[:3], None) for event in EVENTS[22:]]
    assert (built.dropped, list(built.notes.values())) == ({DAMAGED: 3}, [2])


def test_a_gap_among_twitters_ids_is_no_target(read):
    frame = table("twitter")
    frame.iloc[:12, 2] = ["NA", "nan", "None"] * 4
    frame.to_csv("saved.csv", index=False)
    built = read("twitter", "saved.csv")
    assert (built.events, built.dropped) == (EVENTS[12:], {"no target": 12})


@pytest.mark.parametrize("site", SITES)
def test_a_placeholder_is_no_time(read, tmp_path, site):
    (tmp_path / "a").write_text(dump(site, [*EVENTS, ("1", "2", 0, "a"), ("1", "2", 253_402_214_400, "b")]))
    built = read(site, "a")
    assert built.events == EVENTS and sum(built.dropped.values()) == 2


@pytest.mark.parametrize("site", FIELDS)
def test_dates_keep_the_order_that_the_first_rows_settle(read, tgn, monkeypatch, site):
    monkeypatch.setattr(delimited, "line_blocks", partial(delimited.line_blocks, size=500))
    monkeypatch.setattr(twitter, "BATCH_TWEETS", 10)
    frame = table(site)
    frame.iloc[:, 3] = [f"{datetime.fromtimestamp(event[2], UTC):%d/%m/%Y %T}" for event in EVENTS]
    frame.to_csv("saved.csv", index=False)
    assert read(site, "saved.csv").events == EVENTS
    frame[20:].to_csv("saved.csv", index=False)  # from 4 December
    assert "day or its month first" in tgn("ingest", site, "saved.csv", *options(site), fails=True)


@pytest.mark.parametrize("site", FIELDS)
def test_all_missing_fields_are_named_at_once(tgn, site):
    key, *_, time, _ = FIELDS[site]
    missing = [key if site == "twitter" else FIELDS[site][2], time]
    table(site).drop(columns=missing).to_csv("saved.csv", index=False)
    message = tgn("ingest", site, "saved.csv", *options(site), fails=True)
    assert "saved.csv" in message and all(repr(name) in message for name in missing)


@pytest.mark.parametrize("site", ["reddit", "wikipedia"])
@pytest.mark.parametrize("header", ["author,score,created,link\n", ""])
def test_only_jodies_header_is_read_by_position(tgn, tmp_path, site, header):
    (tmp_path / "a.csv").write_text(header + "u/ann,1,2020-09-13 12:26,4\nu/bob,2,2020-09-14 12:26,5\n")
    cause = "'subreddit', 'created_utc'" if site == "reddit" else "no MediaWiki export"
    assert cause in tgn("ingest", site, "a.csv", fails=True)


def test_replies_need_the_parents(tgn):
    table("reddit").assign(link_id="t3_a").to_csv("saved.csv", index=False)
    assert "'parent_id'" in tgn("ingest", "reddit", "saved.csv", "--replies", fails=True)


def test_unreadable_stars_are_counted(read, caplog):
    table("yelp").assign(stars=["5", "4,5", "five", "4 stars", "", "NA"] * 4).to_csv("saved.csv", index=False)
    built = read("yelp", "saved.csv")
    labels = pd.read_parquet(built.folder / "events")["label"].fillna(0)
    assert (labels.tolist(), list(built.notes.values())) == ([5, 4.5, 0, 0, 0, 0] * 4, [8])
    assert "stars" in caplog.text and "8 times" in caplog.text
