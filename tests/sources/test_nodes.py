"""Two kinds of node are never merged, a placeholder is never a node, and a real id is never lost."""

import numpy as np
import pytest

from tgn_core import TgnError

T = 1_600_000_000
RATINGS = [(1 + i % 6, 1 + i % 5, 1 + i % 3, T + 90_007 * i) for i in range(24)]


def lines(rows, separator=",", header=""):
    return header + "".join(separator.join(map(str, row)) + "\n" for row in rows)


@pytest.mark.parametrize(
    ("header", "separator", "options", "shape"),
    [
        ("user_id,item_id,rating,timestamp\n", ",", {}, (True, True)),
        ("userId,movieId,rating,timestamp\n", ",", {}, (True, True)),
        ("user_id:token\titem_id:token\trating:float\ttimestamp:float\n", "\t", {}, (True, True)),
        ("product,customer,stars,time\n", ",", {"src": "product", "dst": "customer"}, (True, True)),
        ("% bip positive\n% 24 6 5\n", " ", {}, (True, True)),
        ("", "::", {}, (True, True)),
        ("% sym positive\n", " ", {}, (False, False)),
        ("% asym positive\n", "\t", {}, (False, True)),
        ("source,target,rating,time\n", ",", {}, (False, True)),
        ("user1,user2,rating,time\n", ",", {"src": "user1", "dst": "user2"}, (False, True)),
        ("user,item,rating,time\n", ",", {"bipartite": False}, (False, True)),
        ("", "\t", {"bipartite": True}, (True, True)),
        ("", "\t", {"undirected": True}, (False, False)),
    ],
)
def test_the_header_or_the_user_gives_the_shape(load, header, separator, options, shape):
    found = load(lines(RATINGS, separator, header), **options)
    assert (found.manifest.bipartite, found.manifest.directed) == shape
    assert (found.t, found.dropped) == ([row[3] for row in RATINGS], {})


def test_ends_that_are_numbered_apart_ask(load):
    with_gaps = [(1 + i % 100, 1 + i % 50 + (i % 50 > 20), T + i) for i in range(200)]
    for content, options in [
        (lines(RATINGS, "\t"), {}),
        (lines(with_gaps), {}),
        (lines(with_gaps, header="src,dst,t\n"), {}),
        (lines(RATINGS, header="USERID,TARGETID,x,TIMESTAMP\n"), {}),
        (lines(RATINGS, header="patient,doctor,x,time\n"), {"src": "patient", "dst": "doctor"}),
        ({"input": lines(RATINGS[:3]), "later": lines(RATINGS[3:])}, {}),
    ]:
        with pytest.raises(TgnError, match=r"numbered 1 to \d+ and 1 to \d+.*--bipartite.*--no-bipartite"):
            load(content, **options)


@pytest.mark.parametrize("seed", range(5))
def test_messages_among_one_kind_build_unasked(load, seed):
    ends = np.random.default_rng(seed).zipf(1.3, (3000, 2)) % 400
    assert not load(lines((*pair, T + i) for i, pair in enumerate(ends))).manifest.bipartite


@pytest.mark.parametrize(
    "gap", ["NA", "NaN", "null", "None", "-1", "-1.0", "-", "?", "\\N", "<NA>", "", "[deleted]"]
)
def test_a_gap_among_numbers_is_counted_however_common(load, gap):
    found = load(lines(((i, gap if i % 3 else i, T + i) for i in range(60)), header="src,dst,t\n"))
    assert (found.src, found.dst, found.dropped) == (found.dst, found.src, {"no destination": 40})


def test_the_whole_column_says_whether_na_is_a_name(load, monkeypatch):
    monkeypatch.setattr("pipeline.readers.files.line_blocks.__defaults__", (256,))
    start = [(i, "x", T) for i in range(40)] + [("NA", "x", T)]
    assert "NA" in load(lines(start + [("EU", "x", T)] * 50, header="src,dst,t\n")).src
    assert load(lines([("EU", "x", T)] * 20 + start, header="src,dst,t\n")).dropped == {"no source": 1}


def test_minus_one_is_an_id_among_negative_ones(load):
    assert load(lines([(-1, 5, T), (-2, 6, T), (3, 7, T)], header="src,dst,t\n")).src == ["-1", "-2", "3"]


def test_a_file_with_only_gaps_at_one_end(load):
    files = {"a": "src,dst,t\n1,2,1\n2,3,2\n", "b": "src,dst,t\n1,NA,3\n2,NA,4\n"}
    assert load(files).dropped == {"no destination": 2}


def test_a_word_does_not_keep_floats_apart_from_integers(load):
    rows = [(i % 9, f"{i % 7}.0", T + i) for i in range(30)] + [(1, "guest", T)]
    assert set(load(lines(rows, header="src,dst,t\n")).dst) == {*"0123456", "guest"}


@pytest.mark.parametrize(
    ("source", "header", "options"),
    [
        ("table", "id,user,item,date", {}),
        ("yelp", "review_id,user_id,business_id,date", {"area": "all"}),
        ("reddit", "other,author,subreddit,created_utc", {}),
    ],
)
def test_a_spreadsheets_errors_are_neither_nodes_nor_repeats(load, source, header, options):
    rows = [("#NAME?", "#NAME?" if i < 4 else f"u{i}", "#REF!" if i > 17 else "b", T + i) for i in range(20)]
    found = load(lines(rows, header=header + "\n"), source, **options)
    assert found.src == [f"u{i}" for i in range(4, 18)]
    assert found.dropped == {"id lost to a spreadsheet's error, such as #NAME?": 6}


@pytest.mark.parametrize("header", ["src,dst,t\n", ""])
def test_ids_that_look_like_comments(load, header):
    names = ["# 1 Nails", "Cafe", "% Arabica"] * 10
    assert load(lines(((f'"{name}"', "u", T) for name in names), header=header)).src == names
    with pytest.raises(TgnError, match=r"start as comments do.*quotation marks"):
        load(lines(((name, "u", T) for name in names), header=header))


@pytest.mark.parametrize("separator", ", \t")
def test_comments_are_counted_by_one_rule(load, separator):
    rows = [(7, 8, T), ("# 1", 2, T), ("% 3", 4, T), ("# a note",), (8, 9, T)]
    found = load(lines([("src", "dst", "t"), *rows], separator))
    assert (found.src, found.read, found.dropped) == (["7", "8"], 5, {"comment": 3})


def test_one_numbering_or_a_column_of_things_is_enough_to_ask(load):
    films = [(1 + i % 30, 1 + i * i % 997, T + i) for i in range(90)]
    sessions = [(7 * user, film, t) for user, film, t in films]
    for content, options in [
        (lines(films), {}),
        (lines(sessions, header="visit,item,t\n"), {"src": "visit"}),
    ]:
        with pytest.raises(TgnError, match="--bipartite"):
            load(content, **options)
    assert load(lines((user, 1000 + film, t) for user, film, t in films)).kept == 90  # nothing is merged


def test_konects_first_line_after_a_byte_order_mark(load):
    assert load(lines(RATINGS, " ", "\ufeff% bip positive\n")).manifest.bipartite


@pytest.mark.parametrize("gap", ["nan", "NULL", "undefined", "Unknown", "-999"])
@pytest.mark.parametrize("spelling", ["{}", "{:08x}-beef"])
def test_a_gap_among_numbers_or_codes(load, gap, spelling):
    rows = [(spelling.format(i), spelling.format(i) if i % 3 else gap, T) for i in range(30)]
    found = load(lines(rows, header="src,dst,t\n"))
    assert (found.src, found.dropped) == (found.dst, {"no destination": 10})


@pytest.mark.parametrize("spelling", ["{:.0e}", "{:.18e}", "{},0"])
def test_whole_numbers_that_were_saved_as_floats(load, spelling):
    found = load(lines(((i, spelling.format(i), T) for i in (100_000, 2_000_000)), ";", "src;dst;t\n"))
    assert found.src == found.dst == ["100000", "2000000"]


@pytest.mark.parametrize("rounded", ["1.23457e+06", "1234567890123456768.0"])
def test_rounded_ids_are_refused(load, rounded):
    with pytest.raises(TgnError, match="which a program has rounded"):
        load(lines([(1, rounded, T)], header="src,dst,t\n"))
