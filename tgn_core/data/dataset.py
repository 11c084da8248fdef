"""Reading a dataset folder."""

import hashlib
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from xxhash import xxh3_128

from tgn_core.data.attributes import with_attributes
from tgn_core.data.features import cached_copy, load_features
from tgn_core.data.graph import Graph
from tgn_core.data.manifest import READING_STAGES, Manifest
from tgn_core.support.errors import TgnError
from tgn_core.support.storage import StrPath, file_digest, unchanged

EVENTS = "events/part-0.parquet"
EDGES = "edges.parquet"
NODES = "nodes.parquet"
KNOWN_NODES = "known_nodes.parquet"
ATTRIBUTES = "attributes.parquet"
FEATURES = "features.parquet"
STATS = "stats.json"
ACTIVITY = "activity.png"
DEGREES = "degrees.png"

MAX_FEATURES = 16_384  # for each edge; four times the width of the largest text encoders
SHA_256_DIGITS = 64


def load_graph(dataset: StrPath, *, features: bool = True, idle_nodes: bool = False) -> Graph:
    """Load a dataset as arrays.

    With `features=False` neither edge nor node features are read, and the featurize stage is not needed.
    `idle_nodes` appends, after all the others, the nodes that a node table lists but that have no event.
    """
    with unchanged(Manifest.read, folder := Path(dataset)) as manifest:
        graph = _read_graph(folder, manifest, features)
        if "attributes" not in manifest.stages:
            return graph
        check_stages(folder, manifest, ["attributes"])
        width = len(manifest.node_feature_names) if features else 0
        return with_attributes(graph, folder / ATTRIBUTES, width, idle_nodes)


def _read_graph(folder: Path, manifest: Manifest, features: bool) -> Graph:
    check_stages(folder, manifest, ["filter", "featurize"] if features else ["filter"])
    edges, nodes = pq.read_table(folder / EDGES), pq.read_table(folder / NODES)
    src, dst, t = (_writable(edges[name]) for name in ("src", "dst", "t"))
    matrix = np.empty((len(t), 0), np.float32)
    if features and manifest.feature_names:
        digest = manifest.stages["featurize"].outputs[FEATURES]
        matrix = load_features(folder / FEATURES, digest, (len(t), len(manifest.feature_names)))
    return Graph(
        src=src.astype(np.int64, copy=False),
        dst=dst.astype(np.int64, copy=False),
        t=t,
        features=matrix,
        keys=_writable(nodes["key"]),
        is_destination=np.arange(len(nodes)) > src.max() if manifest.bipartite else None,
        directed=manifest.directed,
        label=_writable(edges["label"]) if "label" in edges.column_names else None,
        clock=manifest.clock,
    )


def _writable(column: pa.ChunkedArray) -> np.ndarray:
    """Arrow may lend its own read-only memory, of which torch warns."""
    return np.require(column.to_numpy(), requirements="W")


def check_stages(folder: Path, manifest: Manifest, stages: list[str]) -> None:
    """Refuse a dataset in which one of `stages` is missing, out of date or changed on disk."""
    for stage in stages:
        fix = "Run `tgn build` again." if stage in READING_STAGES else f"Run `tgn {stage} {folder}`."
        if not manifest.is_current(stage):
            raise TgnError(f"The {stage} stage of {folder} is missing or stale. {fix}")
        for name, digest in manifest.stages[stage].outputs.items():
            if not is_intact(folder / name, digest):
                raise TgnError(f"{folder / name} is missing or was changed. {fix}")


def output_digest(path: Path) -> str:
    """Runs know their dataset by SHA-256. The events, which they never read, take a far quicker digest."""
    return _quick_digest(path) if path.match(EVENTS) else file_digest(path)


def _quick_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxh3_128).hexdigest()


def is_intact(path: Path, digest: str) -> bool:
    """Features that have a cached copy were checked when it was made, which saves reading gigabytes."""
    digest_of = file_digest if len(digest) == SHA_256_DIGITS else _quick_digest  # format 1 has only the first
    return path.is_file() and (cached_copy(path, digest).is_file() or digest_of(path) == digest)
