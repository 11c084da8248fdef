"""The usual script for each job of `benchmarks.size`, run in that benchmark's folder.

It prints the seconds of its work, imports left out, and the share of the whole job that this work is.
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

CHUNK_ROWS = 100_000
SAMPLED_TEXTS, SAMPLED_STEPS = 20_000, 500


class Stopwatch:
    def __enter__(self) -> "Stopwatch":
        self.share, self.started = 1.0, time.perf_counter()
        return self

    def __exit__(self, *_: object) -> None:
        print(time.perf_counter() - self.started, self.share)


def ingest() -> None:
    with Stopwatch():
        writer, path = None, "raw/yelp_academic_dataset_review.json"
        for chunk in pd.read_json(path, lines=True, chunksize=CHUNK_ROWS):
            kept = chunk.loc[chunk.date >= "2020-01-01", ["user_id", "business_id", "date", "stars", "text"]]
            table = pa.Table.from_pandas(kept)
            writer = writer or pq.ParquetWriter("peer/events.parquet", table.schema)
            writer.write_table(table)
        writer.close()


def filter_events() -> None:
    with Stopwatch():
        events = pd.read_parquet("data/events", columns=["src", "dst", "t", "label", "review_id", "event"])
        for side in "src", "dst":
            events = events[events.groupby(side).t.transform("size") >= 1]
        events = events.sort_values(["t", "event"])
        (src, sources), (dst, targets) = (pd.factorize(events[side], sort=True) for side in ("src", "dst"))
        events.assign(src=src, dst=dst + len(sources)).to_parquet("peer/edges.parquet")
        pd.DataFrame({"key": sources.append(targets)}).to_parquet("peer/nodes.parquet")


def featurize() -> None:
    from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

    file, vader = pq.ParquetFile(next(Path("data/events").iterdir())), SentimentIntensityAnalyzer()
    texts = next(file.iter_batches(SAMPLED_TEXTS, columns=["text"]))["text"].to_pylist()
    with Stopwatch() as watch:
        watch.share = len([*map(vader.polarity_scores, texts)]) / file.metadata.num_rows


def describe() -> None:
    import powerlaw

    with Stopwatch():
        edges = pd.read_parquet("data/edges.parquet")
        len(edges.drop_duplicates(["src", "dst"]))
        fit = powerlaw.Fit(pd.concat([edges.src, edges.dst]).value_counts(), discrete=True, verbose=0)
        fit.distribution_compare("power_law", "lognormal", normalized_ratio=True)
        fit.plot_ccdf().figure.savefig("peer/degrees.png")


def export(format: str) -> None:
    """As TGN's own preprocessing writes the files."""
    with Stopwatch():
        edges = pd.read_parquet("data/edges.parquet")
        features = pq.read_table("data/features.parquet")["features"].combine_chunks().flatten()
        features = features.to_numpy().reshape(len(edges), -1)
        edges = pd.DataFrame({"u": edges.src + 1, "i": edges.dst + 1, "ts": edges.t, "label": edges.label})
        if format == "jodie":
            edges.join(pd.DataFrame(features)).to_csv("peer/edges.csv", index=False)
        else:
            edges.assign(idx=edges.index + 1).to_csv("peer/ml.csv")
            np.save("peer/ml.npy", np.pad(features, ((1, 0), (0, 0))))
            np.save("peer/ml_node.npy", np.zeros((edges.i.max() + 1, 172), np.float32))


def train() -> None:
    """The training steps of an epoch, without set-up, validation or test."""
    from benchmarks.pyg_tgn import PygTgn
    from tgn_core import load_graph, split_graph
    from tgn_core.engine.devices import CPU

    graph = load_graph("data")
    peer = PygTgn(graph, split_graph(graph).train, CPU)
    starts = range(0, len(peer.t), 200)
    with Stopwatch() as watch:
        watch.share = len([peer.step(slice(at, at + 200)) for at in starts[:SAMPLED_STEPS]]) / len(starts)


if __name__ == "__main__":
    Path("peer").mkdir(exist_ok=True)
    globals()[sys.argv[1]](*sys.argv[2:])
