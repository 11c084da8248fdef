"""BERT features beside a plain transformers loop and sentence-transformers, on the same texts and device.

    python -m benchmarks.bert DATASET    # any dataset with texts; it is left as it is
    python -m benchmarks.bert            # on generated texts

Ours is the whole of `featurize` with a cold cache, once the model is loaded. The peers only encode, and only
an evenly spaced sample of the batches that they would make.
"""

import random
import shutil
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import click
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch
from sentence_transformers import SentenceTransformer
from transformers import AutoModel, AutoTokenizer

import pipeline
from pipeline.features.bert import MULTILINGUAL_BERT, Bert
from tests.twitter.encoders import write_random_bert
from tgn_core.engine.devices import choose_device

BATCH, LARGE_BATCH = 32, 256  # sentence-transformers' default, and one that fills a GPU
CHECKED_TEXTS = 64
WORDS = ["the", "session", "on", "glaciers", "starts", "mañana", "#EGU23", "@nasa", "雨", "poster", "!"]


def generate(count: int) -> list[str]:
    """Texts of a tweet's length, in which about half are repeats, as retweets make them."""
    chance = random.Random(0)
    distinct = [" ".join(chance.choices(WORDS, k=chance.randint(5, 70))) for _ in range(count // 2)]
    return chance.sample(distinct + chance.choices(distinct, k=count - len(distinct)), count)


def write_dataset(texts: list[str], folder: Path) -> None:
    numbers, path = np.arange(len(texts)), folder.with_suffix(".parquet")
    pq.write_table(
        pa.table({"src": numbers % 7, "dst": 7 + numbers % 11, "time": numbers, "text": texts}), path
    )
    pipeline.build("table", [path], folder, text="text", bipartite=True, features="none")


def featurize_cold(folder: Path, bert: Bert) -> tuple[list[str], np.ndarray, float]:
    pipeline.featurize(folder, features="none")
    bert.encode(["warm up"])
    start = time.perf_counter()
    pipeline.featurize(folder, features="bert", model=bert.model, device=bert.device)
    seconds = time.perf_counter() - start
    events = pq.read_table(folder / "edges.parquet")["event"]
    texts = pq.read_table(folder / "events")["text"].take(events).fill_null("").to_pylist()
    return texts, np.stack(pq.read_table(folder / "features.parquet")["features"].to_numpy()), seconds


def plain_loop(name: str, device: torch.device) -> Callable[[list[str]], np.ndarray]:
    tokenizer = AutoTokenizer.from_pretrained(name)
    model = AutoModel.from_pretrained(name).to(device)

    @torch.inference_mode()
    def encode(texts: list[str]) -> np.ndarray:
        tokens = tokenizer(texts, padding=True, truncation=True, return_tensors="pt").to(device)
        mask = tokens["attention_mask"][..., None]
        return ((model(**tokens).last_hidden_state * mask).sum(1) / mask.sum(1)).cpu().numpy()

    return lambda texts: np.concatenate([encode(texts[i : i + BATCH]) for i in range(0, len(texts), BATCH)])


def sampled_rate(encode: Callable[[list[str]], object], texts: list[str], batches: int) -> float:
    starts = range(0, len(texts), BATCH)
    count = min(batches, len(starts))
    chosen = (starts[int((n + 0.5) * len(starts) / count)] for n in range(count))
    sample = [text for start in chosen for text in texts[start : start + BATCH]]
    encode(["warm up"])
    start = time.perf_counter()
    encode(sample)
    return len(sample) / (time.perf_counter() - start)


@click.command(help=__doc__)
@click.argument("dataset", type=Path, required=False)
@click.option("--texts", "count", default=2_000, help="How many to generate without a DATASET.")
@click.option("--batches", default=6, help=f"Batches of {BATCH} in a peer's sample.")
@click.option("--device", "device_name", default="auto")
@click.option("--model", default=MULTILINGUAL_BERT, help="A name, a folder, or `random` for random weights.")
def main(dataset: Path | None, count: int, batches: int, device_name: str, model: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        if dataset:
            shutil.copytree(dataset, Path(scratch, "dataset"), ignore=shutil.ignore_patterns("cache"))
        else:
            write_dataset(generate(count), Path(scratch, "dataset"))
        model = str(write_random_bert(Path(scratch, "model"), WORDS)) if model == "random" else model
        compare(Path(scratch, "dataset"), model, device_name, batches)


def compare(dataset: Path, model: str, device_name: str, batches: int) -> None:
    texts, vectors, seconds = featurize_cold(dataset, Bert(model=model, device=device_name))
    distinct, device = list(dict.fromkeys(texts)), choose_device(device_name)
    ours = len(distinct) / seconds
    print(f"{len(texts):,} texts, {len(distinct):,} distinct, on {device}: {seconds:.2f} s")
    print(f"ours: {ours:,.1f} distinct texts/s", flush=True)

    plain, by_length = plain_loop(model, device), sorted(distinct, key=len)  # as sentence-transformers sorts
    sentences = partial(SentenceTransformer, model, device=str(device))
    peers = {"plain loop": (plain, distinct), "sentence-transformers": (sentences().encode, by_length)}
    if device.type == "cuda":
        tuned = partial(sentences().half().encode, batch_size=LARGE_BATCH)
        peers[f"sentence-transformers, float16 in batches of {LARGE_BATCH}"] = tuned, by_length
    for name, (encode, workload) in peers.items():
        rate = sampled_rate(encode, workload, batches)
        print(f"{name}: {rate:,.1f} texts/s; ours is {ours / rate:.2f} times that", flush=True)

    rows = random.Random(0).sample(range(len(texts)), min(CHECKED_TEXTS, len(texts)))
    alone = torch.from_numpy(np.concatenate([plain([texts[row]]) for row in rows])).double()
    cosines = torch.cosine_similarity(alone, torch.from_numpy(vectors[rows]).double())
    print(f"lowest cosine to one-at-a-time transformers, of {len(rows)}: {cosines.min():.8f}")


if __name__ == "__main__":
    main()
