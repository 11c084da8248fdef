import gzip
import json
import random
import zipfile
from dataclasses import replace
from itertools import count, permutations
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import pipeline
from tests.twitter.spellings import Post, archive, flattened, handle, invent, lines, page, twarc_csv, v1
from tgn_core.support.errors import TgnError

POSTS = invent(60)
NEW_NAMES = {"referenced_tweets": "referenced_posts", "note_tweet": "note_post", '"tweets"': '"posts"'}


def with_new_names(text):
    for old, new in NEW_NAMES.items():
        text = text.replace(old, new)
    return text


SPELLINGS = {
    "v1": lambda posts: lines(map(v1, posts)),
    "v1 array": lambda posts: json.dumps([*map(v1, posts)], indent=1),
    "v1 search": lambda posts: lines([{"statuses": [*map(v1, posts)]}]),
    "flattened": lambda posts: lines(map(flattened, posts)),
    "flattened on Windows": lambda posts: (
        "\ufeff\r\n" + lines(map(flattened, posts)).replace("\n", "\r\n\r\n")
    ),
    "pages": lambda posts: lines([page(posts[:7]), page(posts[7:])]),
    "pages with the new names": lambda posts: with_new_names(lines([page(posts)])),
    "indented page": lambda posts: json.dumps(page(posts), indent=2).replace("\n", "\r\n"),
    "stream": lambda posts: lines(page([post]) | {"data": page([post])["data"][0]} for post in posts),
    "csv": twarc_csv,
    "csv from a Mac": lambda posts: (
        twarc_csv(posts).replace("\r\n", "\r").replace("author_id", "Author Id", 1)
    ),
    "csv with semicolons": lambda posts: (
        "My tweets\n\n" + twarc_csv(posts, ";").replace("author_id", "Author_ID")
    ),
}


@pytest.fixture
def ingest(tmp_path):
    """The edges of some files, or of texts to save as files. `ingest.dropped` then has the counts."""
    numbers = count()

    def run(*inputs, **options):
        paths = [item if isinstance(item, Path) else tmp_path / f"{next(numbers)}.txt" for item in inputs]
        for path, item in zip(paths, inputs, strict=True):
            if path is not item:
                path.write_bytes(item.encode())
        pipeline.ingest("twitter", paths, folder := tmp_path / f"dataset{next(numbers)}", **options)
        record = json.loads((folder / "manifest.json").read_text())["stages"]["ingest"]
        run.dropped = record["dropped"]
        assert record["read"] == record["kept"] + sum(run.dropped.values())
        events = pq.read_table(folder / "events", columns=["src", "dst", "t", "text", "kind"])
        return [tuple(row.values()) for row in events.to_pylist()]

    return run


def expected(posts, **rule):
    return [edge for post in posts for edge in post.edges(**rule)]


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_format_gives_the_same_edges(ingest, spelling):
    assert ingest(SPELLINGS[spelling](POSTS), all_mentions=True) == expected(POSTS, all_mentions=True)


@pytest.mark.parametrize("seed", range(4))
def test_formats_mix_and_overlap_in_any_order(ingest, seed):
    chance, posts = random.Random(seed), invent(40, seed)
    files = [write(chance.sample(posts, 25)) for write in chance.sample(list(SPELLINGS.values()), 4)]
    files.insert(seed, twarc_csv(posts))
    assert ingest(*files) == expected(posts)
    assert ingest.dropped == {"duplicate": 100, "no target": sum(not post.edges() for post in posts)}


@pytest.mark.parametrize("all_mentions", [False, True])
@pytest.mark.parametrize("kinds", [("mention",), ("mention", "quote"), ("retweet", "reply", "mention")])
def test_choosing_kinds(ingest, kinds, all_mentions):
    edges = ingest(lines(map(v1, POSTS)), kind=kinds, all_mentions=all_mentions)
    assert edges == expected(POSTS, kinds=kinds, all_mentions=all_mentions)
    assert ingest.dropped["other kind"] == sum(bool(post.edges()) and not post.edges(kinds) for post in POSTS)


def test_the_best_copy_wins_in_any_order(ingest):
    best = Post(1, 10, 1_700_000_000, "the longer text", quote=10)
    copies = [
        best,
        replace(best, text="short"),
        replace(best, text="a longer text still", quote=None, mentions=(12,)),
    ]
    for order in (copies, copies[::-1]):
        assert ingest(lines(map(flattened, order))) == [("10", "10", best.t, best.text, "quote")]


def test_a_retweet_without_its_original(ingest):
    post = Post(1, 10, 1_700_000_000, "cut short…", retweet=11, mentions=(11, 12))
    bare = page([post]) | {"includes": {"users": [{"id": "11", "username": handle(11)}]}}
    assert ingest(lines([bare])) == [("10", "11", post.t, "cut short…", "retweet")]
    whole = replace(post, text="cut short, no more")  # shorter than the other copy with its prefix
    assert ingest(lines([bare, flattened(whole)])) == whole.edges()


def test_handles_are_looked_up_in_all_files_unless_they_changed_hands(ingest):
    asks = Post(1, 10, 1_700_000_000, "hello", mentions=(11,))
    other, owner, next_owner = (
        Post(2, 10, asks.t, "x", reply=10),
        Post(3, 11, asks.t, "y"),
        Post(4, 1011, asks.t, "z"),
    )
    assert ingest(twarc_csv([asks, other]), lines([v1(owner)])) == expected([asks, other])
    assert ingest(twarc_csv([asks, other]), lines([v1(owner), v1(next_owner)])) == other.edges()
    assert ingest.dropped == {"target without an id": 1, "no target": 2}


@pytest.mark.parametrize("handles", list(permutations(["alpha", "beta", "gamma"])))
def test_a_renamed_account_has_its_latest_handle(tmp_path, handles):
    tweets = [v1(Post(number, 10, 1_700_000_000 + number, "hello", reply=11)) for number in (9, 100, 10)]
    for tweet, name in zip(tweets, handles, strict=True):
        tweet["user"]["screen_name"] = name
    (tmp_path / "tweets.jsonl").write_text("\n".join(map(json.dumps, tweets)))
    pipeline.ingest("twitter", tmp_path / "tweets.jsonl", tmp_path / "data")
    known = pq.read_table(tmp_path / "data/known_nodes.parquet").to_pylist()
    assert {"key": "10", "name": f"@{handles[1]}"} in known


def test_the_window(ingest):
    edges = ingest(lines(map(v1, POSTS)), since="2023-11-15", until="2023-11-15 10:13:20")
    assert edges == [edge for edge in expected(POSTS) if 1_700_006_400 <= edge[2] < 1_700_043_200]


def test_an_archive_as_zip_folder_or_files(ingest, tmp_path):
    posts = [replace(post, author=7, quote=None, text=post.text[-20:]) for post in POSTS]
    with zipfile.ZipFile(tmp_path / "twitter.zip", "w") as packed:
        for name, content in archive(posts).items():
            packed.writestr(name, content)
        packed.extractall(folder := tmp_path / "unpacked")
    assert ingest(tmp_path / "twitter.zip") == expected(posts)
    assert ingest(folder) == ingest(*folder.glob("data/*.js")) == expected(posts)
    (folder / "data/account.js").unlink()
    with pytest.raises(TgnError, match=r"account\.js beside it"):
        ingest(folder / "data/tweets.js")


def test_an_archives_long_posts_are_whole(ingest, tmp_path):
    texts = [f"Part {n} of a thread, posted at once. {'rain & ' * 50}" for n in range(2)]
    posts = [Post(n + 1, 7, 1_700_000_000, f"@User11 {text[:90]}…", reply=11) for n, text in enumerate(texts)]
    posts.append(Post(3, 7, 1_700_009_999, posts[0].text, reply=11))
    notes = [{"noteTweet": {"createdAt": "2023-11-14T22:13:19.900Z", "core": {"text": t}}} for t in texts]
    files = archive(posts) | {"data/note-tweet.js": "window.YTD.note_tweet.part0 = " + json.dumps(notes)}
    with zipfile.ZipFile(tmp_path / "twitter.zip", "w") as packed:
        for name, content in files.items():
            packed.writestr(name, content)
        packed.extractall(tmp_path / "unpacked")
    for name in ("twitter.zip", "unpacked"):
        found = [edge[3] for edge in ingest(tmp_path / name)]
        assert found == [*(f"@User11 {text}" for text in texts), posts[2].text]
    pipeline.ingest("twitter", tmp_path / "unpacked", tmp_path / "data")
    (tmp_path / "unpacked/data/note-tweet.js").write_text("window.YTD.note_tweet.part0 = []")
    assert pipeline.ingest("twitter", tmp_path / "unpacked", tmp_path / "data").skipped == []


def test_spaces_after_the_separators(ingest):
    posts = [Post(1, 10, 1_700_000_000, "a", reply=11), Post(2, 11, 1_700_000_001, "b", quote=10)]
    edges = ingest(twarc_csv(posts).replace(",", ", "))
    assert [edge[:3] for edge in edges] == [edge[:3] for edge in expected(posts)]


def test_notices_and_bad_lines_are_counted_and_named(ingest, caplog):
    good = flattened(Post(1, 10, 1_700_000_000, "half an emoji \ud83d", reply=11))
    notices = [{"delete": {"status": {"id": 1}}}, {"limit": {"track": 3}}, {"errors": [{}]}, {"meta": {}}]
    notices.append({"data": [{"id": "1", "username": "a", "created_at": good["created_at"]}]})
    bad = [
        good | {"entities": 3},
        {"id": "2", "text": "no author"},
        good | {"id": "3", "created_at": "?"},
        {"data": 4},
    ]
    text = 'off", "author_id": "1"}\n' + lines([*notices, good, *bad])
    assert ingest(text) == [("10", "11", 1_700_000_000, "half an emoji ?", "reply")]
    assert ingest.dropped == {"not a tweet": 5, "unreadable": 5}
    for message in (
        "line 1: not a whole JSON",
        "line 8: a malformed tweet",
        "line 9: a tweet needs",
        "line 10: ",
    ):
        assert message in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lines([{"data": [{"start": "2021-10-16", "tweet_count": 3}]}]), "There are no tweets in"),
        ("1234\n5678\n", "holds no tweets"),
        ('[{"id": "1", "text": "cut', "cut short"),
        (lines([{"id": "1", "text": "default fields only"}]), "needs its id, author_id and created_at"),
        ("id,author_id,text\n1,2,hello\n", "no column 'created_at'"),
        ("id,author_id,created_at,text\n1.23457E+18,2,2024-01-01,hello\n", "spreadsheets round"),
    ],
)
def test_the_wrong_file_gets_a_clear_error(ingest, content, message):
    with pytest.raises(TgnError, match=message):
        ingest(content)


def test_the_conference(ingest, real_data):
    path = real_data / "twitter/conference.jsonl.gz"
    edges = ingest(path)
    assert len(edges) == 9_296 and ingest.dropped == {
        "duplicate": 12_918 - 10_934,
        "no target": 10_934 - 9_296,
    }
    assert ingest("\n".join(gzip.decompress(path.read_bytes()).decode().split("\n")[::-1])) == edges


def test_the_small_real_files(ingest, real_data, caplog):
    folder = real_data / "twitter"
    edges = ingest(folder / "v2_page.jsonl.gz")
    assert len(edges) == 87 and ingest(folder / "v2_flattened.jsonl.gz") == edges
    retweets = [text for *_, text, kind in ingest(folder / "v1_stream.jsonl.gz") if kind == "retweet"]
    assert len(retweets) == 328 and not any(text.startswith("RT @") for text in retweets)
    assert len(ingest(folder / "v2_stream_cut_off.jsonl.gz")) == 4 and "line 8: not a whole" in caplog.text
    with pytest.raises(TgnError, match="There are no tweets"):
        ingest(folder / "v2_counts_not_tweets.jsonl.gz")


def referring(post, kind, tweet_id):
    """In v2, with nothing but the other tweet's id."""
    return flattened(post) | {"referenced_tweets": [{"type": kind, "id": str(tweet_id)}]}


ORIGINAL = Post(20, 11, 1_700_000_000, "rain & " * 50)
PLACES = {
    "a tweet of its own": lines([v1(ORIGINAL)]),
    "a row": twarc_csv([ORIGINAL]),
    "a page without tweets": lines([{"includes": {"tweets": [flattened(ORIGINAL)]}}]),
    "inside a retweet": lines([flattened(replace(ORIGINAL, id=2, author=13, retweet=11))]),
    "inside a v1 quote": lines([v1(replace(ORIGINAL, id=3, author=13)) | {"quoted_status": v1(ORIGINAL)}]),
}


@pytest.mark.parametrize("window", [{}, {"since": ORIGINAL.t + 1}])
@pytest.mark.parametrize("place", PLACES)
def test_a_tweet_that_is_referred_to_is_found_anywhere(ingest, place, window):
    posts = [Post(30 + n, 10, ORIGINAL.t + 1 + n, "so true") for n in range(6)]
    records = [
        referring(replace(posts[0], text="RT @former_name: rain…"), "retweeted", 20),
        referring(posts[1], "replied_to", 20),
        referring(replace(posts[2], mentions=(12,)), "quoted", 20),
        v1(posts[3]) | {"quoted_status_id": 20},
        referring(replace(posts[4], mentions=(12,)), "quoted", 99),
        referring(posts[5], "quoted", 99),
    ]
    edges = ingest(lines(records), PLACES[place], **window)
    assert [(dst, text, kind) for src, dst, _, text, kind in edges if src == "10"] == [
        ("11", ORIGINAL.text, "retweet"),
        ("11", "so true", "reply"),
        ("11", "so true", "quote"),
        ("11", "so true", "quote"),
        ("12", "so true", "mention"),
    ]
    assert ingest.dropped["target without an id"] == 1


def test_an_archive_quotes_by_a_link(ingest, tmp_path):
    posts = [Post(30 + n, 7, ORIGINAL.t + 1, "see") for n in range(3)]
    links = iter(
        ["https://x.com/i/status/20?s=1", "https://twitter.com/user11/status/99", "https://x.com/about"]
    )
    (folder := tmp_path / "data").mkdir()
    (folder / "account.js").write_text(archive(posts)["data/account.js"])
    entries = [
        {"tweet": v1(post) | {"entities": {"urls": [{"expanded_url": next(links)}]}}} for post in posts
    ]
    (folder / "tweets.js").write_text("window.YTD.tweets.part0 = " + json.dumps(entries))
    assert ingest(folder, lines([v1(ORIGINAL)])) == [("7", "11", ORIGINAL.t + 1, "see", "quote")] * 2


@pytest.mark.parametrize(
    "spell",
    [
        lambda post, ids: lines([flattened(post) | {"edit_history_tweet_ids": ids}]),
        lambda post, ids: lines([v1(post) | {"edit_history": {"edit_tweet_ids": ids}}]),
        lambda post, ids: (
            twarc_csv([post])
            .replace("id,", "edit_history_tweet_ids,id,", 1)
            .replace("\r\n", f'\r\n"{ids}",', 1)
        ),
    ],
)
def test_an_edited_tweet_is_one_edge_as_it_was_first_written(ingest, spell):
    versions = [Post(9 + n, 10, 1_700_000_000 + n, "typo" + ", mended" * n, reply=11) for n in range(3)]
    files = [spell(post, [str(each.id) for each in versions[: n + 1]]) for n, post in enumerate(versions)]
    assert ingest(*files[::-1]) == versions[0].edges() and ingest.dropped == {"duplicate": 2}
    assert ingest(*files[1:]) == versions[1].edges()
