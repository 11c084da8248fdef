"""A reference is found wherever it lies in the inputs."""

import random
import re
import zipfile

import numpy as np
import py7zr
import pytest

from pipeline.sources import wikipedia, wikipedia_pieces
from tests.dumps.test_reddit import SUBMISSIONS, T, comment, lines
from tests.dumps.test_wikipedia import HIDDEN, export, page, revision, texts


def eventful_histories(chance, has_parents):
    """(title, revision) in order, with reverts, hidden texts and hidden editors."""
    edits = []
    for title in ("Tea", "Jam & bread", "Ö"):
        versions = [""]
        for _ in range(chance.randint(2, 15)):
            key = len(edits) + 1
            text = chance.choice([f"{versions[-1]}\nline {key}"] * 3 + [chance.choice(versions)])
            parent = key - 1 if has_parents and len(versions) > 1 else None
            who = {"who": ""} if chance.random() < 0.1 else {}
            edits.append((title, revision(key, HIDDEN if chance.random() < 0.1 else text, parent, **who)))
            versions.append(text)
    return edits


def as_export(edits):
    return export(*(page(xml, title=title) for title, xml in edits))


@pytest.mark.parametrize("seed", range(6))
def test_a_history_may_be_scattered_over_overlapping_files(ingest, tmp_path, monkeypatch, seed):
    chance = random.Random(seed)
    edits = eventful_histories(chance, has_parents=seed % 2)
    window = ["--since", "2024-01-01 00:04"] * (seed % 3 == 0)
    (tmp_path / "whole.xml").write_text(as_export(edits))
    expected = sorted(ingest("wikipedia", "whole.xml", *window).events)
    assert any(row[3] for row in expected)

    monkeypatch.setattr(wikipedia, "BATCH_PAGES", 3)
    monkeypatch.setattr(wikipedia_pieces, "BATCH_REVISIONS", 4)
    chance.shuffle(edits)
    (tmp_path / "a.xml").write_text(as_export(edits[::3] + edits[:4]))
    with zipfile.ZipFile(tmp_path / "b.zip", "w") as archive:
        archive.writestr("1.xml", as_export(edits[1::3]))
        archive.writestr("2.xml", as_export(edits[2::3]))
    assert sorted(ingest("wikipedia", "a.xml", "b.zip", *window).events) == expected


def test_a_revert_to_a_text_in_another_file_adds_nothing(ingest, tmp_path):
    (tmp_path / "2.xml").write_text(export(page(revision(1, "good"), revision(2, "good again", 1))))
    (tmp_path / "1.xml").write_text(export(page(revision(3, "vandal", 2), revision(4, "good again", 3))))
    (tmp_path / "0.xml").write_text(export(page(revision(2, '<text bytes="10" />', 1))))
    built = ingest("wikipedia", "0.xml", "1.xml", "2.xml")
    assert (texts(built), built.dropped) == ({1: "good", 2: "again", 3: "vandal", 4: ""}, {"duplicate": 1})


def test_the_real_wiki_in_order_of_time(ingest, real_data, tmp_path):
    [path] = (real_data / "mediawiki").glob("*.7z")
    with py7zr.SevenZipFile(path) as archive:
        archive.extract(tmp_path, [path.stem])
    head, *pages = (tmp_path / path.stem).read_bytes().split(b"<page>")
    edits = [
        (re.search(rb"<timestamp>([^<]*)", edit)[1], heading, edit.partition(b"</revision>")[0])
        for heading, *history in (each.split(b"<revision>") for each in pages)
        for edit in history
    ]
    with (tmp_path / path.stem).open("wb") as file:
        file.write(head)
        file.writelines(b"<page>%s<revision>%s</revision></page>" % edit[1:] for edit in sorted(edits))
        file.write(b"</mediawiki>")
    events = ingest("wikipedia", path.stem).events
    (tmp_path / path.stem).unlink()
    assert sorted(events) == sorted(ingest("wikipedia", path).events)


def test_different_wikis_are_not_merged(tgn, tmp_path):
    for name in ("enwiki", "dewiki"):
        xml = export(page(revision(1, name))).replace("<siteinfo>", f"<siteinfo><dbname>{name}</dbname>")
        (tmp_path / f"{name}.xml").write_text(xml)
    assert "a dataset for each wiki" in tgn("ingest", "wikipedia", "enwiki.xml", "dewiki.xml", fails=True)


PARENT_SPELLINGS = {
    "full": lambda key: f"t1_{key}" if key else "t3_a",
    "number": lambda key: int(key, 36) if key else None,
    "all numbers": lambda key: int(key or "a", 36),
    "float": lambda key: f"{int(key, 36)}.0" if key else "",
    "bare": lambda key: key or "a",
}


@pytest.mark.parametrize("first", [30, 40_000_000_000])
@pytest.mark.parametrize("spelling", PARENT_SPELLINGS)
def test_a_reddit_parent_in_any_spelling(ingest, tmp_path, spelling, first):
    keys = [np.base_repr(first + i, 36).lower() for i in range(40)]  # from 30, some have only digits
    posts = [
        comment(key, f"user{i}", PARENT_SPELLINGS[spelling](parent), T + i, link_id="t3_a")
        for i, (key, parent) in enumerate(zip(keys, [None, *keys], strict=False))
    ]
    (tmp_path / "RC").write_bytes(lines(posts))
    (tmp_path / "RS").write_bytes(lines(SUBMISSIONS[:1]))
    answered = [row[1] for row in ingest("reddit", "RC", "RS", "--replies").events]
    assert answered == ["cy", *(f"user{i}" for i in range(39))]
