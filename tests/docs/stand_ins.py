"""Small invented files under the names that the manual's examples use."""

import gzip
import json
import shutil
import zipfile

import numpy as np
import pandas as pd
import py7zr

import pipeline
from pipeline.readers.files import zstd
from tests.dumps.test_reddit import comment
from tests.dumps.test_wikipedia import export, page, revision
from tests.twitter.spellings import Post, flattened, lines

EVENTS = 400
MAY_2020, JANUARY_2024, CONTACTS_CUT = 1_588_300_000, 1_704_100_000, 1_353_667_140
MARCH_1998 = 890_000_000
WORDS = ["lovely", "awful", "tea", "rain", "not", "good"]


def write_stand_ins(folder):
    rng = np.random.default_rng(0)
    src, dst, step = rng.integers(30, 50, EVENTS), rng.integers(20, size=EVENTS), np.arange(EVENTS)
    texts = [" ".join(rng.choice(WORDS, 3)) for _ in step]
    events = list(zip(step.tolist(), src.tolist(), dst.tolist(), texts, strict=True))

    def table(name, **columns):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        pd.DataFrame(columns).to_csv(folder / name, index=False)

    for name in "wikipedia", "reddit", "mooc":
        jodie = {"user_id": src, "item_id": dst, "timestamp": 600 * step, "state_label": step % 9 // 8}
        table(f"raw/{name}.csv", **jodie, comma_separated_list_of_features=rng.random(EVENTS))
    table("messages.csv", src=src, dst=dst, time=JANUARY_2024 + step)
    table("posts.csv", user=src, forum=dst, date=JANUARY_2024 + step, body=texts)
    people = range(50)
    table("people.csv", id=people, age=rng.integers(20, 60, 50), team=rng.choice(WORDS, 50), bio=texts[:50])
    (movielens := folder / "ml-100k").mkdir()
    (movielens / "u.data").write_text(
        "".join(f"{u}\t{v}\t{1 + n % 5}\t{MARCH_1998 + 5_000 * n}\n" for n, u, v, _ in events)
    )
    (movielens / "u.user").write_text("".join(f"{u}|{u + 9}|{'FM'[u % 2]}|poet|12345\n" for u in people))
    films = (f"{v}|Café {v} (1995)|01-Jan-1995||http://x|0|{v % 2}{'|0' * 17}\n" for v in range(22))
    (movielens / "u.item").write_text("".join(films), "latin-1")
    table("pairs.csv", src=[42], dst=[3])
    table("results.csv", text=sorted(set(texts)), WC=3, Tone=50)
    (folder / "LIWC2015.dic").write_text("%\n1\tposemo\n%\nlove*\t1\ngood\t1\n")
    ratings = "".join(f"{u},{v},{n % 5},{JANUARY_2024 + n}\n" for n, u, v, _ in events)
    contacts = "".join(f"{CONTACTS_CUT + 20 * (n - 300)}\t{u}\t{u + 1 + v}\tA\tB\n" for n, u, v, _ in events)
    tweets = lines(flattened(Post(n + 1, u, MAY_2020 + n, text, reply=v + 30)) for n, u, v, text in events)
    for name, text in ("ratings.csv", ratings), ("highschool_2012.csv", contacts), ("tweets.jsonl", tweets):
        (folder / f"{name}.gz").write_bytes(gzip.compress(text.encode()))
    (folder / "raw/twitter").mkdir()
    shutil.copy(folder / "tweets.jsonl.gz", folder / "raw/twitter")

    comments = [
        comment(f"c{n}", f"user{u}", f"t3_s{v}", JANUARY_2024 + n, subreddit=f"topic{v}", body=text)
        for n, u, v, text in events
    ]
    submissions = [
        {"id": f"s{v}", "author": f"user{v}", "subreddit": "tea", "created_utc": JANUARY_2024, "title": "Hi"}
        for v in range(20)
    ]
    for name, posts in ("RC_2024-01.zst", comments), ("RS_2024-01.zst", submissions):
        (folder / name).write_bytes(zstd.compress("\n".join(map(json.dumps, posts)).encode()))

    with py7zr.SevenZipFile(folder / "simplewiki-latest-pages-meta-history.xml.7z", "w") as archive:
        archive.writestr(export(page(*(revision(n + 1, texts[n]) for n in range(9)))), "history.xml")
    with zipfile.ZipFile(folder / "Yelp-JSON.zip", "w") as archive:
        for path in pipeline.write_yelp_dump(folder / "unzipped", reviews=600, users=40, businesses=20):
            archive.write(path, path.name)
