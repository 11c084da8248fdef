"""Reading a dataset folder."""

import hashlib
import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tgn_core.data.graph import Floats, Graph
from tgn_core.data.manifest import Manifest
from tgn_core.errors import TgnError
from tgn_core.storage import StrPath, file_digest

EVENTS = "events/part-0.parquet"
EDGES = "edges.parquet"
NODES = "nodes.parquet"
FEATURES = "features.parquet"
STATS = "stats.json"
DEGREES = "degrees.png"

MAX_FEATURES = 16_384  # for each edge; four times the width of the largest text encoders


def load_graph(dataset: StrPath, *, features: bool = True) -> Graph:
    """Load a dataset as arrays. With `features=False` the featurize stage is neither needed nor read."""
    folder = Path(dataset)
    manifest = Manifest.read(folder)
    check_stages(folder, manifest, ["filter", "featurize"] if features else ["filter"])
    edges, nodes = pq.read_table(folder / EDGES), pq.read_table(folder / NODES)
    src, dst, t = (_writable(edges[name]) for name in ("src", "dst", "t"))
    width = len(manifest.feature_names) if features else 0
    return Graph(
        src=src.astype(np.int64, copy=False),
        dst=dst.astype(np.int64, copy=False),
        t=t,
        features=read_features(folder / FEATURES, len(t), width),
        keys=_writable(nodes["key"]),
        is_destination=np.arange(len(nodes)) > src.max() if manifest.bipartite else None,
        directed=manifest.directed,
        label=_writable(edges["label"]) if "label" in edges.column_names else None,
    )


def _writable(column: pa.ChunkedArray) -> np.ndarray:
    """Arrow may lend its own read-only memory, of which torch warns."""
    return np.require(column.to_numpy(), requirements="W")


def read_features(path: Path, rows: int, width: int) -> Floats:
    """Fill one matrix a few megabytes at a time, so that the features are never in memory twice."""
    matrix = np.empty((rows, width), np.float32)
    if width:
        start = 0
        with pq.ParquetFile(path, pre_buffer=False, buffer_size=2**20) as file:
            for batch in file.iter_batches(batch_size=max(1, 2**20 // width)):
                matrix[start : start + len(batch)] = batch["features"].flatten().to_numpy().reshape(-1, width)
                start += len(batch)
    return matrix


def check_stages(folder: Path, manifest: Manifest, stages: list[str]) -> None:
    """Refuse a dataset in which one of `stages` is missing, out of date or changed on disk."""
    for stage in stages:
        fix = "Run `tgn build` again." if stage == "ingest" else f"Run `tgn {stage} {folder}`."
        if not manifest.is_current(stage):
            raise TgnError(f"The {stage} stage of {folder} is missing or stale. {fix}")
        for name, digest in manifest.stages[stage].outputs.items():
            if not is_intact(folder / name, digest):
                raise TgnError(f"{folder / name} is missing or was changed. {fix}")


def is_intact(path: Path, digest: str) -> bool:
    return path.is_file() and file_digest(path) == digest


def fingerprint(manifest: Manifest) -> str:
    """Identifies all that a model learns from, wherever the folder lies."""
    outputs = [manifest.stages[stage].outputs for stage in ("filter", "featurize")]
    content = json.dumps([manifest.bipartite, manifest.directed, outputs], sort_keys=True)
    return hashlib.sha256(content.encode()).hexdigest()
