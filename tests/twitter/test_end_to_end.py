"""Through the commands, with a tiny encoder."""

import json
import multiprocessing
import os
import signal
import sqlite3
import threading
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

import pipeline
from pipeline.features.bert import Bert
from pipeline.stages.texts import RowCache
from tests.twitter.spellings import Post, flattened, lines
from tgn_core import TgnError


@pytest.fixture
def encoded(monkeypatch):
    """Every text that reaches the encoder."""
    texts, encode = [], Bert.encode
    monkeypatch.setattr(Bert, "encode", lambda self, chunk: texts.extend(chunk) or encode(self, chunk))
    return texts


@pytest.fixture
def tweets(tmp_path):
    """30 texts, twice each, among four regulars; and 10 more texts from accounts that are seen once."""
    posts = [
        Post(n + 1, 1 + n % 4, 1_700_000_000 + n, f"rain {n % 30}", retweet=1 + n % 3) for n in range(60)
    ]
    posts += [Post(100 + n, 100 + n, 1_700_000_000 + n, f"coffee {n}", reply=1) for n in range(10)]
    (path := tmp_path / "tweets.jsonl").write_text(lines(map(flattened, posts)))
    return path


def edge_texts(folder):
    events = pq.read_table(Path(folder, "edges.parquet"))["event"]
    return pq.read_table(Path(folder, "events"))["text"].take(events).to_pylist()


def features(folder):
    return np.stack(pq.read_table(Path(folder, "features.parquet"))["features"].to_numpy())


def test_collect_build_train(tgn, x_server, tiny_encoder):
    tgn("collect", "twitter", "--account", "star", "--seed-tweets", 2, "--max-timeline", 100, "--yes")
    tgn("build", "twitter", "raw/twitter", "--model", tiny_encoder, "--min-degree", 1)

    served = [tweet for *_, page in x_server.served for tweet in page.get("data", [])]
    targets = {
        tweet["id"]: x_server.tweets[tweet["referenced_tweets"][0]["id"]]["author_id"]
        for tweet in served
        if "referenced_tweets" in tweet
    }
    keys = pq.read_table("processed/twitter/nodes.parquet")["key"].to_pylist()
    edges = pq.read_table("processed/twitter/edges.parquet").to_pylist()
    assert len(edges) > 500 and {edge["tweet_id"]: keys[edge["dst"]] for edge in edges} == targets
    assert {edge["kind"] for edge in edges} == {"retweet", "reply"}
    vectors = Bert(model=str(tiny_encoder)).encode(edge_texts("processed/twitter"))
    np.testing.assert_allclose(features("processed/twitter"), vectors, atol=1e-4)

    tgn("train", "processed/twitter", "-o", "run", "--epochs", 1)
    (epoch,) = json.loads(Path("run/metrics.json").read_text())["epochs"]
    assert epoch["train_events"] > 200 and np.isfinite(epoch["loss"])


def test_no_text_is_encoded_twice(tgn, tweets, tiny_encoder, encoded):
    def newly_encoded(*options):
        encoded.clear()
        tgn("build", "twitter", tweets, "--model", tiny_encoder, *options)
        return sorted(encoded)

    regulars = sorted(f"rain {n}" for n in range(30))
    assert newly_encoded() == regulars
    first = features("processed/twitter")
    assert newly_encoded("--min-degree", 1) == [f"coffee {n}" for n in range(10)]
    assert newly_encoded("--since", 1_700_000_020) == []
    assert newly_encoded("--pooling", "first") == newly_encoded("--precision", "bfloat16") == regulars
    assert newly_encoded() == [] and np.array_equal(features("processed/twitter"), first)


def build_and_die_at_the_third_chunk(tweets, folder, model):
    calls, insert = [], RowCache._insert

    def insert_or_die(*arguments):
        calls.append(arguments)
        return insert(*arguments) if len(calls) < 3 else os.kill(os.getpid(), signal.SIGKILL)

    Bert.chunk_size, RowCache._insert = 8, insert_or_die
    pipeline.build("twitter", tweets, folder, model=model)


def test_a_killed_build_resumes(tweets, tiny_encoder, tmp_path, encoded):
    model, folder = str(tiny_encoder), tmp_path / "killed"
    spawn = multiprocessing.get_context("spawn")
    process = spawn.Process(target=build_and_die_at_the_third_chunk, args=(tweets, folder, model))
    process.start()
    process.join()
    assert process.exitcode == -signal.SIGKILL and not (folder / "features.parquet").exists()

    pipeline.build("twitter", tweets, folder, model=model)
    assert len(encoded) == 30 - 2 * 8
    unbroken = pipeline.build("twitter", tweets, tmp_path / "unbroken", model=model)
    np.testing.assert_allclose(features(folder), features(unbroken), atol=1e-5)


def test_tokenising_and_saving_go_on_during_the_encoding(tweets, tiny_encoder, tmp_path, monkeypatch):
    """Of four chunks, the second is encoded until the third is tokenised and the first is saved."""
    prepare, encode, insert = Bert.prepare, Bert.encode, RowCache._insert
    tokenised, encoded, encoding, both = [], [], threading.Event(), threading.Barrier(3, timeout=20)

    def meet():
        assert encoding.wait(20)
        both.wait()

    def watched_prepare(self, texts):
        tokenised.append(texts)
        if len(tokenised) == 3:
            meet()
        return prepare(self, texts)

    def watched_encode(self, texts):
        encoded.append(texts)
        if len(encoded) == 2:
            encoding.set()
            meet()
        return encode(self, texts)

    def watched_insert(self, digests, values):
        if not self.db.execute("SELECT count(*) FROM rows").fetchone()[0]:
            meet()
        insert(self, digests, values)

    monkeypatch.setattr(Bert, "chunk_size", 8)
    monkeypatch.setattr(Bert, "prepare", watched_prepare)
    monkeypatch.setattr(Bert, "encode", watched_encode)
    monkeypatch.setattr(RowCache, "_insert", watched_insert)
    built = pipeline.build("twitter", tweets, tmp_path / "data", model=str(tiny_encoder))
    assert tokenised == encoded and len(encoded) == 4
    monkeypatch.undo()
    expected = Bert(model=str(tiny_encoder)).encode(edge_texts(built))
    np.testing.assert_allclose(features(built), expected, atol=1e-5)


def test_a_failure_to_save_the_last_rows_is_reported(tweets, tiny_encoder, tmp_path, monkeypatch):
    def fail(*arguments):
        raise sqlite3.OperationalError("database or disk is full")

    monkeypatch.setattr(RowCache, "_insert", fail)
    with pytest.raises(TgnError, match="Free disk space"):
        pipeline.build("twitter", tweets, tmp_path / "data", model=str(tiny_encoder))
