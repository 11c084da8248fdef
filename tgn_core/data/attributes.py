"""What a dataset knows of its nodes besides their events: names and node features.

The file lists nodes by side and key, so it stays true whichever nodes the filter keeps. For each side it
also has a row without a key, which stands for the nodes that nothing is known of.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from tgn_core.data.graph import Graph


def with_attributes(graph: Graph, path: Path, width: int, idle_nodes: bool) -> Graph:
    """`graph` with its nodes' names, `width` node features and, if asked, the listed nodes without events."""
    known = pq.read_table(path, columns=["key", "is_destination", "listed", "name", *["features"][:width]])
    known_sides = known["is_destination"].to_numpy()
    sides = np.zeros(graph.num_nodes, bool) if graph.is_destination is None else graph.is_destination
    rows = np.empty(graph.num_nodes, np.int64)
    for side in np.unique(sides):
        own = np.flatnonzero(known_sides == side)
        keys = known["key"].take(own).combine_chunks()
        places = pc.index_in(pa.array(graph.keys[sides == side], pa.string()), keys)
        rows[sides == side] = own[places.fill_null(pc.index(keys.is_null(), True).as_py()).to_numpy()]
    if idle_nodes:
        idle = np.setdiff1d(np.flatnonzero(known["listed"].to_numpy()), rows)
        rows = np.append(rows, idle)
        graph = replace(
            graph,
            keys=np.append(graph.keys, known["key"].take(idle).to_numpy()),
            is_destination=known_sides[rows] if graph.bipartite else None,
        )
    names = known["name"].take(rows)
    return replace(
        graph,
        names=names.to_numpy() if names.null_count < len(names) else None,
        node_features=pc.list_flatten(known["features"]).to_numpy().reshape(-1, width)[rows]
        if width
        else None,
    )
