"""Plain NumPy arrays and the masks of the split, for a model of the user's own."""

from contextlib import suppress

import numpy as np

from pipeline.exports.base import TEST, TRAIN, VALIDATION, Contents, Layout
from pipeline.exports.writers import npz_writer
from tgn_core.data.splits import split_graph
from tgn_core.support.errors import TgnError


def npz(contents: Contents) -> Layout:
    graph, periods, file = contents.graph, contents.periods(), f"{contents.name}.npz"
    arrays = {
        "src": graph.src,
        "dst": graph.dst,
        "t": contents.times,
        "features": graph.features,
        "train_mask": periods == TRAIN,
        "val_mask": periods == VALIDATION,
        "test_mask": periods == TEST,
    }
    if graph.label is not None:
        arrays["label"] = contents.labels()
    if graph.is_destination is not None:
        arrays["is_destination"] = graph.is_destination
    with suppress(TgnError):  # a graph too small to train on can still be exported
        split = split_graph(graph)
        arrays["inductive_train_mask"] = np.isin(np.arange(graph.num_events), split.train)
        arrays["is_unseen"] = split.unseen
    return Layout(
        {file: npz_writer(arrays)}, np.arange(graph.num_nodes), f"Load it with `numpy.load({file!r})`."
    )
