"""Small dumps of each kind that need several files to make sense, with repeats and bad rows."""

import gzip
import json
import random
from pathlib import Path

from tests.dumps.test_wikipedia import export, page, revision
from tests.twitter import spellings

T = 1_704_067_200
WORDS = ["we", "love", "rain", "hate", "coffee", "good", "graph", "time"]


def write_lines(path, records, broken=()):
    lines = [json.dumps(record) for record in records]
    for line in broken:
        lines.insert(line - 1, '{"cut off')
    content = "\n".join(lines).encode()
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)


def reddit(folder):
    """Each month overlaps the last, and answers comments from the others."""
    rng = random.Random(0)
    posts = [
        {
            "id": str(i),
            "parent_id": f"t1_{rng.randrange(700)}",
            "author": rng.choice(["[deleted]", *"abcdefghijk"]),
            "subreddit": rng.choice("xyz"),
            "created_utc": T + i,
            "body": " ".join(rng.choices(WORDS, k=rng.randint(1, 9))),
        }
        for i in range(620)
    ]
    for month in range(3):
        write_lines(folder / f"RC_{month}.gz", posts[200 * month : 200 * month + 220], broken=[7 + month])
    return [(f"RC_{month}.gz", 7 + month) for month in range(3)]


def yelp(folder):
    reviews = [
        {
            "review_id": f"r{i}",
            "user_id": f"u{i % 7}",
            "business_id": f"b{i % 5}",
            "date": "2021-01-02 03:04:05",
        }
        for i in range(100)
    ]
    businesses = [
        {"business_id": f"b{i}", "state": state} for i, state in enumerate(["AZ", "PA", "AB", "AZ"])
    ]
    write_lines(folder / "a.json", reviews[:60])
    write_lines(folder / "b.json", businesses)
    write_lines(folder / "c.json", reviews[50:], broken=[3])
    return [("c.json", 3)]


def twitter(folder):
    """One file, to be cut into parts."""
    tweets = list(map(spellings.v1, spellings.invent(300)))
    write_lines(folder / "tweets.jsonl", tweets + tweets[:20], broken=[2, 150, 290])
    return [("tweets.jsonl", line) for line in (2, 150, 290)]


def wikipedia(folder):
    folder.mkdir()
    for part in range(3):
        edits = [revision(10 * part + i, f"text {i}", i and 10 * part + i - 1) for i in range(12)]
        Path(folder, f"history{part}.xml").write_text(export(page(*edits, title=f"Page {part}")))
    return []


def table(folder):
    folder.mkdir()
    for part in range(3):
        rows = [f"{i % 9},{i % 4},{'soon' if i == 4 else 100 * part + i},{i / 2}\n" for i in range(50)]
        Path(folder, f"{part}.csv").write_text("src,dst,time,f0\n" + "".join(rows))
    return [(f"{part}.csv", 6) for part in range(3)]


CASES = {
    "reddit": ("reddit", reddit, {"since": str(T + 5)}),
    "replies": ("reddit", reddit, {"replies": True}),
    "yelp": ("yelp", yelp, {}),
    "twitter": ("twitter", twitter, {}),
    "wikipedia": ("wikipedia", wikipedia, {}),
    "table": ("table", table, {}),
}


def content(dataset):
    """All that must not depend on where a dataset was made."""
    folder = Path(dataset)
    files = [*folder.rglob("*.parquet"), folder / "manifest.json"]
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}
