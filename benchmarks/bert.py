"""BERT features beside a plain transformers loop and sentence-transformers, on the same texts and device.

    python -m benchmarks.bert --tweets FILE     # `featurize` with a cold cache, loading included
    python -m benchmarks.bert [--texts 2000]    # the encoder alone, on generated texts

The peers run in float32, their default, on an evenly spaced sample of the batches that they would make.
"""

import random
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import click
import numpy as np
import pyarrow.parquet as pq
import torch
from sentence_transformers import SentenceTransformer
from transformers import AutoModel, AutoTokenizer

import pipeline
from pipeline.features.bert import MULTILINGUAL_BERT, Bert
from tests.twitter.encoders import write_random_bert
from tgn_core.engine.devices import choose_device

BATCH = 32
CHECKED_TEXTS = 64
WORDS = ["the", "session", "on", "glaciers", "starts", "mañana", "#EGU23", "@nasa", "雨", "poster", "!"]


def generate(count: int) -> list[str]:
    """Texts of a tweet's length, in which about half are repeats, as retweets make them."""
    chance = random.Random(0)
    distinct = [" ".join(chance.choices(WORDS, k=chance.randint(5, 70))) for _ in range(count // 2)]
    return chance.sample(distinct + chance.choices(distinct, k=count - len(distinct)), count)


def featurize_cold(tweets: Path, folder: Path, bert: Bert) -> tuple[list[str], np.ndarray, float]:
    pipeline.ingest("twitter", [tweets], folder)
    pipeline.filter_events(folder, min_degree=1)
    start = time.perf_counter()
    pipeline.featurize(folder, features="bert", model=bert.model, device=bert.device)
    seconds = time.perf_counter() - start
    events = pq.read_table(folder / "edges.parquet")["event"]
    texts = pq.read_table(folder / "events")["text"].take(events).to_pylist()
    return texts, np.stack(pq.read_table(folder / "features.parquet")["features"].to_numpy()), seconds


def encode_only(texts: list[str], bert: Bert) -> tuple[list[str], np.ndarray, float]:
    bert.encode(["warm up"])
    start = time.perf_counter()
    rows = {text: row for row, text in enumerate(dict.fromkeys(texts))}
    distinct, size = list(rows), bert.chunk_size
    vectors = np.concatenate([bert.encode(distinct[i : i + size]) for i in range(0, len(distinct), size)])
    return texts, vectors[[rows[text] for text in texts]], time.perf_counter() - start


def plain_loop(name: str, device: torch.device) -> Callable[[list[str]], np.ndarray]:
    tokenizer = AutoTokenizer.from_pretrained(name)
    model = AutoModel.from_pretrained(name).to(device)

    @torch.inference_mode()
    def encode(texts: list[str]) -> np.ndarray:
        tokens = tokenizer(texts, padding=True, truncation=True, return_tensors="pt").to(device)
        mask = tokens["attention_mask"][..., None]
        return ((model(**tokens).last_hidden_state * mask).sum(1) / mask.sum(1)).cpu().numpy()

    return encode


def sampled_rate(encode: Callable[[list[str]], object], texts: list[str], batches: int) -> float:
    starts = range(0, len(texts), BATCH)
    count = min(batches, len(starts))
    sample = [texts[starts[int((n + 0.5) * len(starts) / count)] :][:BATCH] for n in range(count)]
    encode(["warm up"])
    start = time.perf_counter()
    for batch in sample:
        encode(batch)
    return sum(map(len, sample)) / (time.perf_counter() - start)


@click.command(help=__doc__)
@click.option("--tweets", type=Path, help="A file that `tgn ingest twitter` reads.")
@click.option("--texts", "count", default=2_000, help="How many to generate without --tweets.")
@click.option("--batches", default=6, help="Batches in a peer's sample.")
@click.option("--device", "device_name", default="auto")
@click.option("--random", "folder", type=Path, help="Make a BERT of random weights here, and use it.")
def main(tweets: Path | None, count: int, batches: int, device_name: str, folder: Path | None) -> None:
    model = str(write_random_bert(folder, WORDS) if folder else MULTILINGUAL_BERT)
    bert = Bert(model=model, device=device_name)
    with tempfile.TemporaryDirectory() as scratch:
        if tweets:
            texts, vectors, seconds = featurize_cold(tweets, Path(scratch, "dataset"), bert)
        else:
            texts, vectors, seconds = encode_only(generate(count), bert)
    distinct, device = list(dict.fromkeys(texts)), choose_device(device_name)
    print(f"{len(texts):,} texts, {len(distinct):,} distinct, on {device}: {seconds:.1f} s", flush=True)

    plain, sentences = plain_loop(model, device), SentenceTransformer(model, device=str(device))
    for name, workload in (("all texts", texts), ("distinct texts", distinct)):
        ours = len(workload) / seconds  # either way, the work is that of the distinct texts
        peers = {
            "plain loop": sampled_rate(plain, workload, batches),
            # It sorts by length before it batches.
            "sentence-transformers": sampled_rate(sentences.encode, sorted(workload, key=len), batches),
        }
        peers = "; ".join(f"{peer} {rate:.1f}/s ({ours / rate:.2f} times)" for peer, rate in peers.items())
        print(f"{name}: ours {ours:.1f}/s; {peers}", flush=True)

    rows = random.Random(0).sample(range(len(texts)), min(CHECKED_TEXTS, len(texts)))
    alone = torch.from_numpy(np.concatenate([plain([texts[row]]) for row in rows])).double()
    cosines = torch.cosine_similarity(alone, torch.from_numpy(vectors[rows]).double())
    print(f"lowest cosine to one-at-a-time transformers, of {len(rows)}: {cosines.min():.8f}")


if __name__ == "__main__":
    main()
