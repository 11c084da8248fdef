"""A graph as a dataset's folder, written without the stages."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tgn_core.data.manifest import Manifest, StageRecord
from tgn_core.support.storage import file_digest


def write_dataset(folder, graph, *, source="table", synthetic=False):
    width = graph.features.shape[1]
    edges = {"src": graph.src, "dst": graph.dst, "t": graph.t}
    if graph.label is not None:
        edges["label"] = pa.array(graph.label, from_pandas=True)
    kinds = np.where(graph.is_destination, "item", "user") if graph.bipartite else ["node"] * graph.num_nodes
    tables = {"edges": edges, "nodes": {"id": np.arange(graph.num_nodes), "key": graph.keys, "kind": kinds}}
    if width:
        tables["features"] = {"features": pa.FixedSizeListArray.from_arrays(graph.features.ravel(), width)}
    folder.mkdir(parents=True, exist_ok=True)
    for name, columns in tables.items():
        pq.write_table(pa.table(columns), folder / f"{name}.parquet")
    outputs = {path.name: file_digest(path) for path in folder.glob("*.parquet")}
    stages = dict.fromkeys(["filter", "featurize"], StageRecord({}, {}, 0, 0, {}, outputs))
    names = [f"f{i}" for i in range(width)]
    shape = graph.bipartite, graph.directed
    Manifest(source, *shape, "unix", synthetic, feature_names=names, stages=stages).write(folder)
    return folder
