"""The arguments of PyTorch Geometric's `TemporalData`. The object itself would load only as pickled code."""

import numpy as np

from pipeline.exports.base import Contents, Layout
from pipeline.exports.writers import torch_writer

UNITS = {1: "seconds", 10**3: "milliseconds", 10**6: "microseconds"}


def pyg(contents: Contents) -> Layout:
    graph, ticks, file = contents.graph, _ticks_per_second(contents), f"{contents.name}.pt"
    if ticks > 1:
        contents.notes.append(f"PyTorch Geometric needs whole times, so these count {UNITS[ticks]}.")
    arrays: dict[str, np.ndarray] = {
        "src": graph.src,
        "dst": graph.dst,
        "t": np.rint(contents.times * ticks).astype(np.int64),
        "msg": contents.features(),
        "y": contents.labels(),
    }
    if graph.node_features is not None:
        arrays["x"] = graph.node_features
    usage = f"Load it with `torch_geometric.data.TemporalData(**torch.load({file!r}))`."
    return Layout({file: torch_writer(arrays)}, np.arange(graph.num_nodes), usage, ticks)


def _ticks_per_second(contents: Contents) -> int:
    """The coarsest unit in which every time is whole, or else the finest."""
    noise = 2 * np.spacing(np.abs(contents.graph.t).max())  # of a decimal fraction in float64
    for ticks in UNITS:
        if np.abs(np.rint(contents.times * ticks) / ticks - contents.times).max() <= noise:
            break
    return ticks
