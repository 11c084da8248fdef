"""TGL's folder: edges with their period, edge features, and the index that its sampler reads."""

import numpy as np
from numpy.typing import NDArray

from pipeline.exports.base import Contents, Layout, commands, patch
from pipeline.exports.writers import csv_writer, npz_writer, torch_writer


def tgl(contents: Contents) -> Layout:
    contents.check_float32_times("TGL")
    graph, rows = contents.graph, np.arange(contents.graph.num_events)
    # int_roll is the split for interpolation. TGL never trains on it, but its gen_graph.py needs the column.
    columns = [rows, graph.src, graph.dst, contents.times, contents.periods(), np.zeros_like(rows)]
    files = {
        "edges.csv": csv_writer(",src,dst,time,ext_roll,int_roll", columns),
        "edge_features.pt": torch_writer(contents.features()),
        "ext_full.npz": npz_writer(_neighbour_index(contents)),
    }
    if graph.node_features is not None:
        files["node_features.pt"] = torch_writer(graph.node_features)
    usage = commands(
        "amazon-science/tgl",
        f"DATA/{contents.name}",
        patch("gen_graph.py", r"np\.int)", "int)"),  # NumPy 1.24 dropped it; needed to build another index
        ["python", "setup.py", "build_ext", "--inplace"],
        ["python", "train.py", f"--data={contents.name}", "--config=config/TGN.yml"],
    )
    return Layout(files, np.arange(graph.num_nodes), usage)


def _neighbour_index(contents: Contents) -> dict[str, NDArray]:
    """Each node's events in time order, whichever end it is: what `gen_graph.py --add_reverse` builds."""
    graph = contents.graph
    ends = np.column_stack([graph.src, graph.dst]).ravel()  # event e has the places 2e and 2e + 1
    places = np.argsort(ends, kind="stable")
    starts = np.append(0, np.bincount(ends, minlength=graph.num_nodes).cumsum())
    events = places // 2
    return {"indptr": starts, "indices": ends[places ^ 1], "ts": contents.times[events], "eid": events}
