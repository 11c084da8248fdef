import bz2
import gzip
import json
import lzma
from collections import Counter

import pandas as pd
import pytest

from pipeline.readers.files import zstd

T = 1_700_000_000


def comment(key, author, parent, t, **fields):
    return {
        "id": key,
        "author": author,
        "parent_id": parent,
        "created_utc": t,
        "subreddit": "tea",
        "body": key,
    } | fields


COMMENTS = [
    comment("a", "ann", "t3_a", T + 10),
    comment("b", "bob", "t1_a", str(T + 20), body="[removed]", subreddit="jam"),
    comment("c", "[deleted]", "t1_b", T + 30.0),
    comment("d", "ann", "t1_c", T + 40, edited=T, body='say "created_utc": 5\n'),
    comment("e", "bob", "t1_zz", T + 50),
]
SUBMISSIONS = [
    {"id": "a", "author": "cy", "subreddit": "tea", "created_utc": str(T), "title": "Hi", "selftext": "all"},
    {
        "id": "b",
        "author": "cy",
        "subreddit": "tea",
        "created_utc": T + 1,
        "title": "Oh",
        "selftext": "[deleted]",
    },
    {"id": "c", "subreddit": "tea", "created_utc": T + 2, "title": "No author"},
    {"id": "d", "author": "ad", "created_utc": T + 3, "title": "No subreddit"},
]
POSTS = [
    ("ann", "tea", T + 10, "a"),
    ("bob", "jam", T + 20, None),
    ("ann", "tea", T + 40, 'say "created_utc": 5\n'),
    ("bob", "tea", T + 50, "e"),
    ("cy", "tea", T, "Hi\n\nall"),
    ("cy", "tea", T + 1, "Oh"),
]


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def long_window(data):
    """As Pushshift packs. Without knowing the size, the packer cannot shrink the window."""
    packer = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 31})
    return packer.compress(data) + packer.flush()


@pytest.fixture
def dumps(tmp_path):
    (folder := tmp_path / "dumps").mkdir()
    (folder / "RC").write_bytes(lines(COMMENTS))
    (folder / "RS").write_bytes(lines(SUBMISSIONS))
    return folder


@pytest.mark.parametrize("pack", [bytes, gzip.compress, bz2.compress, lzma.compress, long_window])
def test_posts(ingest, dumps, pack):
    for path in dumps.iterdir():
        path.write_bytes(pack(path.read_bytes()))
    built = ingest("reddit", dumps)
    assert built.events == POSTS
    assert built.dropped == {"deleted author": 2, "no subreddit": 1}


def test_overlapping_dumps_and_csv(ingest, dumps):
    pd.DataFrame(COMMENTS + SUBMISSIONS).to_csv(dumps / "both.csv", index=False)
    assert ingest("reddit", dumps / "both.csv").events == POSTS
    built = ingest("reddit", dumps)
    assert (built.events, built.dropped["duplicate"]) == (POSTS, 6)


def test_entities_become_characters(ingest, tmp_path):
    texts = {
        "&gt; salt &amp; pepper &lt;3": "> salt & pepper <3",
        "write &amp;gt; for it": "write &gt; for it",
        "a&amp;nbsp;b&amp;#x200B;&#x200B;": "a b",
        "x?a=1&copy=2": "x?a=1&copy=2",
        "[removed]": None,
        "plain": "plain",
    }
    posts = [comment(str(i), "ann", "t3_a", T, body=body) for i, body in enumerate(texts)]
    (tmp_path / "RC").write_bytes(lines([*posts, SUBMISSIONS[0] | {"title": "Q&amp;A"}]))
    assert [row[3] for row in ingest("reddit", "RC").events] == [*texts.values(), "Q&A\n\nall"]


@pytest.mark.parametrize(("ending", "body"), [("\r", "hi"), ("\n", 'Try:\n{"a": 1}')])
def test_csv_is_not_mistaken(ingest, tmp_path, ending, body):
    posts = [comment(key, "ann", "t3_a", T, body=body) for key in "ab"]
    pd.DataFrame(posts).to_csv(tmp_path / "RC", index=False, lineterminator=ending)
    assert ingest("reddit", "RC").events == [("ann", "tea", T, body)] * 2


def test_names_and_ids_as_scrapers_write_them(ingest, dumps):
    posts = pd.DataFrame(COMMENTS + SUBMISSIONS)
    posts["id"] = posts["title"].isna().map({True: "t1_", False: "t3_"}) + posts["id"]
    posts["author"], posts["subreddit"] = "u/" + posts["author"], "/r/" + posts["subreddit"]
    posts.to_csv("scraped.csv", index=False)
    for options in ([], ["--replies"]):
        scraped, plain = (ingest("reddit", path, *options) for path in ("scraped.csv", dumps))
        assert (scraped.events, scraped.dropped) == (plain.events, plain.dropped)


def test_a_notice_of_removal_is_no_text(ingest, tmp_path):
    notices = ["[ Removed by Reddit ]", "[ Removed by moderator ]", "[deleted by user]", "[Removed]\n"]
    notices.append("[ Removed by Reddit on account of violating the [content policy](/help). ]")
    texts = ["[removed] again?", "[Removed by hand]", "[link](x)", "so [deleted]"]
    posts = [comment(str(i), "ann", "t3_a", T, body=body) for i, body in enumerate(notices + texts)]
    (tmp_path / "RC").write_bytes(lines([*posts, SUBMISSIONS[1] | {"title": notices[1]}]))
    assert [row[3] for row in ingest("reddit", "RC").events] == [None] * 5 + texts + [None]


def test_replies(ingest, dumps):
    built = ingest("reddit", dumps, "--replies")
    assert built.events == [("ann", "cy", T + 10, "a"), ("bob", "ann", T + 20, None)]
    reasons = {
        "deleted author": 2,
        "not a reply": 3,
        "deleted parent author": 1,
        "parent not in the files": 1,
    }
    assert built.dropped == reasons


def test_a_parent_may_lie_before_the_window(ingest, dumps):
    assert ingest("reddit", dumps, "--replies", "--since", T + 15).events == [("bob", "ann", T + 20, None)]


def test_the_recipe_keeps_the_busiest_subreddits_then_their_busiest_users(graph, tmp_path):
    pairs = [(f"u{i:05}", f"s{i % 1000}") for i in range(10_002)] + [("u10001", "s5"), ("u10000", "tiny")]
    posts = [comment(str(i), user, "t3_a", T + i, subreddit=name) for i, (user, name) in enumerate(pairs)]
    (tmp_path / "RC").write_bytes(lines(posts))
    kept = Counter(edge[:2] for edge in graph("reddit", "RC").edges)
    assert Counter(pairs) - kept == Counter([("u09999", "s999"), ("u10000", "s0"), ("u10000", "tiny")])


@pytest.mark.parametrize("source", ["reddit", "wikipedia"])
def test_jodies_file_passes_through(graph, tmp_path, source):
    (tmp_path / "a.csv").write_text(
        "user_id,item_id,timestamp,state_label,features\n0,0,0.0,0,1,2\n1,0,6.5,1,3,4\n"
    )
    assert graph(source, "a.csv").edges == [("0", "0", 0), ("1", "0", 6.5)]


def test_other_files_are_refused(tgn, tmp_path):
    (tmp_path / "tweets.json").write_bytes(lines([{"id": 1, "text": "hi"}]))
    assert "no Reddit posts" in tgn("ingest", "reddit", "tweets.json", fails=True)


def load(path):
    with (bz2.open if path.suffix == ".bz2" else zstd.open)(path) as file:
        return list(map(json.loads, file))


@pytest.mark.parametrize(
    "name", ["RC_2006-01.bz2", "RC_2006-02.bz2", "RS_2006-01.bz2", "GermanRap_comments_small.zst"]
)
def test_real_samples(graph, real_data, name):
    posts = load(path := real_data / "reddit" / name)
    built = graph("reddit", path)
    signed = {post["id"]: post for post in posts if post["author"] != "[deleted]"}.values()
    assert built.read == len(posts)
    assert built.edges == sorted(
        (post["author"], post["subreddit"], float(post["created_utc"])) for post in signed
    )


def test_real_replies(graph, real_data):
    files = sorted((real_data / "reddit").glob("RC_*"))
    posts = [post for path in files for post in load(path) if post["author"] != "[deleted]"]
    authors = {"t1_" + post["id"]: post["author"] for post in posts}
    answers = [post for post in posts if post["parent_id"] in authors]
    expected = [(post["author"], authors[post["parent_id"]], int(post["created_utc"])) for post in answers]
    assert graph("reddit", *files, "--replies").edges == sorted(expected)
