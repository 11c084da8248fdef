import bz2
import gzip
import random
from collections import Counter
from datetime import datetime
from html import escape
from xml.etree import ElementTree

import py7zr
import pytest

from pipeline.sources import mediawiki, page_history, wikipedia

T = 1_704_067_200  # 2024-01-01
HIDDEN = '<text deleted="deleted" />'


def revision(key, text, parent=None, minute=None, who="<username>Ann</username><id>0</id>", after=""):
    minute = key if minute is None else minute
    text = text if text.startswith("<text") else f'<text xml:space="preserve">{escape(text)}</text>'
    return (
        f"<revision><id>{key}</id>{f'<parentid>{parent}</parentid>' if parent else ''}"
        f"<timestamp>2024-01-01T{minute // 60:02}:{minute % 60:02}:00Z</timestamp>"
        + (f"<contributor>{who}</contributor>" if who else '<contributor deleted="deleted" />')
        + f"<comment>about &lt;text&gt;</comment>{text}{after}</revision>\n"
    )


def page(*revisions, title="Tea", ns="<ns>0</ns>"):
    return f"<page><title>{escape(title)}</title>{ns}<id>1</id>\n{''.join(revisions)}</page>\n"


def export(*pages, version="0.11"):
    return (
        f'<mediawiki xmlns="http://www.mediawiki.org/xml/export-{version}/"><siteinfo><namespaces>'
        '<namespace key="0" /><namespace key="3">User talk</namespace></namespaces></siteinfo>\n'
        f"{''.join(pages)}</mediawiki>\n"
    )


@pytest.fixture
def wiki(ingest, tmp_path):
    def run(xml, *options):
        (tmp_path / "history.xml").write_text(xml, newline="")
        return ingest("wikipedia", "history.xml", *options)

    return run


def texts(built):
    return {int(t - T) // 60: text for _, _, t, text in built.events}


def test_reverts_and_moves_add_nothing(wiki):
    steps = ["one\ntwo", "one\ntwo\nthree", "vandal", "one\ntwo\nthree", "three\none\ntwo", "", "one\ntwo"]
    built = wiki(export(page(*(revision(i, text, i - 1) for i, text in enumerate(steps, 1)))))
    assert list(texts(built).values()) == ["one\ntwo", "three", "vandal", "", "", "", ""]


@pytest.mark.parametrize("seed", range(4))
def test_an_edit_is_compared_with_its_parent_in_any_order(wiki, seed):
    history = [
        revision(1, "a"),
        revision(2, "a b", 1),
        revision(3, "a c", 1),
        revision(4, "a b d", 2, minute=0),
    ]
    random.Random(seed).shuffle(history)
    assert texts(wiki(export(page(*history)))) == {1: "a", 2: "b", 3: "c", 0: "d"}


def test_old_schemas_go_by_time_and_title(wiki):
    history = [revision(1, "a b", minute=5), revision(2, "a b c", minute=6), revision(3, "a", minute=4)]
    pages = [
        page(*history, title="Tea: a history", ns=""),
        page(revision(9, "hi"), title="User talk:Ann", ns=""),
    ]
    assert texts(wiki(xml := export(*pages, version="0.3"))) == {4: "a", 5: "b", 6: "c"}
    assert texts(wiki(xml, "--namespace", "user_talk")) == texts(wiki(xml, "--namespace", 3)) == {9: "hi"}
    assert len(wiki(xml, "--namespace", "all").events) == 4


def test_hidden_and_absent_texts_never_make_a_whole_page_new(wiki):
    pages = [
        page(revision(1, "a"), revision(2, HIDDEN, 1), revision(3, "a b", 2)),
        page(revision(4, HIDDEN), revision(5, "a b", 4), revision(6, "a b c", 5), title="Hidden at first"),
        page(revision(7, "a b", 99), revision(8, "a b c", 7), title="Partly exported"),
    ]
    assert texts(wiki(export(*pages))) == {1: "a", 2: None, 3: "b", 4: None, 5: None, 6: "c", 7: None, 8: "c"}


def test_a_parent_outside_the_window_or_by_a_dropped_editor_still_counts(wiki):
    history = [
        revision(1, "a"),
        revision(2, "a b", 1),
        revision(3, "a b c", 2, who=""),
        revision(4, "a b c d", 3, who="<ip>192.0.2.1</ip>"),
        revision(5, "a b c d e", 4, who="<username>Bo &amp; Cy</username><id>0</id>"),
        revision(6, "a", 5),
    ]
    built = wiki(xml := export(page(*history)), "--since", "2024-01-01 00:02")
    assert [(row[0], row[3]) for row in built.events] == [
        ("Ann", "b"),
        ("192.0.2.1", "d"),
        ("Bo & Cy", "e"),
        ("Ann", ""),
    ]
    assert built.dropped["hidden editor"] == 1
    assert wiki(xml, "--no-anonymous").dropped == {"hidden editor": 1, "anonymous editor": 1}


def test_temporary_accounts_are_anonymous_and_lost_names_are_nobody(wiki):
    names = ["~2026-12345-67", "192.0.2.xxx", "~Ann~", "2026", "Unknown user"]
    history = [revision(i, "a", who=f"<username>{name}</username>") for i, name in enumerate(names, 1)]
    xml = export(page(*history, revision(9, "a", who="<ip>0.0.0.0</ip>")))
    assert [row[0] for row in wiki(xml).events] == names[:4]
    built = wiki(xml, "--no-anonymous")
    assert [row[0] for row in built.events] == names[2:4]
    assert built.dropped == {"anonymous editor": 2, "hidden editor": 2}


def test_other_slots_uploads_and_repeats_are_no_edits(wiki):
    slot = "<content><role>mediainfo</role><text>{}</text></content>"
    first = revision(1, "a", after=slot)
    upload = "<upload><timestamp>2024-01-01T00:09:00Z</timestamp></upload>"
    built = wiki(export(page(first, upload), page(revision(2, "a b", 1)), page(title="Empty"), page(first)))
    assert (texts(built), built.dropped) == ({1: "a", 2: "b"}, {"duplicate": 1})


def test_xml_as_other_tools_write_it(wiki):
    history = [
        revision(1, "<text>caf&#233;\r\nau lait</text>"),
        "<!-- <text> -->",
        revision(2, "<text><![CDATA[café\r\nau lait\n<text>&amp;</text></revision>]]></text>", 1),
    ]
    xml = export(page(*history)).replace(' xmlns="http://www.mediawiki.org/xml/export-0.11/"', "")
    built = wiki('\ufeff<?xml version="1.0" encoding="UTF-8"?>\r\n' + xml)
    assert texts(built) == {1: "café\nau lait", 2: "<text>&amp;</text></revision>"}


def test_line_ends_are_no_change(wiki):
    history = [
        revision(1, "The a\r\nThe b"),
        revision(2, "The a\nThe b\rThe c", 1),
        revision(3, "The a\nThe b", 2),
    ]
    assert texts(wiki(export(page(*history)))) == {1: "The a\nThe b", 2: "The c", 3: ""}


def growing_pages(rng):
    """An export, and the events that it should give."""
    pages, events, key = [], [], 0
    for title in ("A & B", "Über", "C"):
        lines, history = [], []
        for i in range(rng.randint(1, 30)):
            key += 1
            lines.insert(rng.randint(0, len(lines)), line := f'<b>"{key}"</b> é' * rng.randint(1, 9))
            history.append(revision(key, "\n".join(lines), i and key - 1))
            events.append(("Ann", title, T + 60 * key, line))
        pages.append(page(*history, title=title))
    return export(*pages), events


@pytest.mark.parametrize("size", [1, 50, 777, 5000])
def test_blocks_and_spilling_change_nothing(wiki, monkeypatch, size):
    monkeypatch.setattr(mediawiki, "BLOCK_BYTES", size)
    monkeypatch.setattr(page_history, "MEMORY_BYTES", size)
    xml, events = growing_pages(random.Random(size))
    assert wiki(xml).events == events


def test_workers_change_nothing(wiki, monkeypatch):
    monkeypatch.setattr(wikipedia, "BATCH_BYTES", 999)
    xml, events = growing_pages(random.Random(0))
    assert wiki(xml).events == events


def test_packed_and_damaged_dumps(ingest, tgn, tmp_path):
    xml, events = growing_pages(random.Random(1))
    (tmp_path / "a.gz").write_bytes(gzip.compress(xml.encode()))
    (tmp_path / "a.bz2").write_bytes(bz2.compress(xml.encode()[:999]) + bz2.compress(xml.encode()[999:]))
    with py7zr.SevenZipFile(tmp_path / "a.7z", "w") as archive:
        for content, name in (
            ("<!DOCTYPE html>" * 9999, "index.html"),
            ("", "empty"),
            (xml, "h.xml"),
            ("x", "z"),
        ):
            archive.writestr(content, name)
    (tmp_path / "a.xml").write_text(xml)
    for name in ("a.gz", "a.bz2", "a.7z", "a.xml"):
        assert ingest("wikipedia", name).events == events
        data = (tmp_path / name).read_bytes()
        for damaged in (data[:-40], data[:200] + b"<" * 9 + data[209:]):
            (tmp_path / name).write_bytes(damaged)
            assert "cut short or damaged" in tgn("ingest", "wikipedia", name, fails=True)


def test_stubs_build_without_features(tgn, tmp_path):
    history = [revision(i, f'<text bytes="{i}" id="{i}" />', i - 1) for i in range(1, 7)]
    (tmp_path / "stub.xml").write_text(export(page(*history[:3]), page(*history[3:], title="Jam")))
    tgn("build", "wikipedia", "stub.xml", "-o", "dataset")
    assert '"feature_names": []' in (tmp_path / "dataset/manifest.json").read_text()


@pytest.mark.parametrize(("padding", "encoding"), [(0, "utf-8"), (99_999, "utf-8"), (0, "utf-16")])
def test_entity_bombs_are_refused(tgn, tmp_path, padding, encoding):
    entities = "".join(f'<!ENTITY e{i + 1} "{f"&e{i};" * 10}">' for i in range(9))
    prolog = f'<!--{" " * padding}<mediawiki> --><!DOCTYPE mediawiki [<!ENTITY e0 "ha">{entities}]>'
    xml = prolog + export(page(revision(1, "a"))).replace("Tea", "&e9;")
    (tmp_path / "bomb.xml").write_text(xml, encoding)
    message = tgn("ingest", "wikipedia", "bomb.xml", fails=True)
    assert any(cause in message for cause in ("DOCTYPE", "no MediaWiki export", "UTF-8"))


def test_an_empty_result_names_the_setting(tgn, tmp_path):
    (tmp_path / "a.xml").write_text(export(page(revision(1, "a"))))
    assert "--namespace" in tgn("ingest", "wikipedia", "a.xml", "--namespace", "Portal", fails=True)


def test_the_real_wiki_equals_a_recount(graph, real_data, tmp_path):
    [path] = (real_data / "mediawiki").glob("*.7z")
    with py7zr.SevenZipFile(path) as archive:
        archive.extract(tmp_path, [path.stem])
    prefixes, edits, total = (), {}, 0
    for _, element in ElementTree.iterparse(tmp_path / path.stem):
        if element.tag.endswith("}namespace") and element.text:
            prefixes += (element.text + ":",)
        elif element.tag.endswith("}page"):
            for edit in element.findall("{*}revision"):
                total += 1
                if not (title := element.findtext("{*}title")).startswith(prefixes):
                    t = datetime.fromisoformat(edit.findtext("{*}timestamp")).timestamp()
                    edits[edit.findtext("{*}id")] = (edit.find("{*}contributor")[0].text, title, t)
            element.clear()
    (tmp_path / path.stem).unlink()
    pages = Counter(edit[1] for edit in edits.values())
    top = set(sorted(pages, key=lambda title: (-pages[title], title))[:1000])
    editors = Counter(edit[0] for edit in edits.values() if edit[1] in top)

    built = graph("wikipedia", path)
    assert (built.read, len(built.events)) == (total, len(edits))
    assert built.edges == sorted(edit for edit in edits.values() if edit[1] in top and editors[edit[0]] >= 5)
    assert sum(len(row[3]) for row in built.events) < 5e6  # of 188 MB
