"""Plain NumPy arrays, with the split and the negatives by which our models are judged."""

from contextlib import suppress

import numpy as np

from pipeline.exports.base import TEST, TRAIN, VALIDATION, Contents, Layout
from pipeline.exports.writers import npz_writer
from tgn_core.data.graph import Graph
from tgn_core.data.history import index_history
from tgn_core.protocol.evaluator import Evaluator
from tgn_core.protocol.negatives import NONE
from tgn_core.protocol.rules import PROTOCOLS
from tgn_core.protocol.splits import split_graph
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
    if graph.node_features is not None:
        arrays["node_features"] = graph.node_features
    if graph.is_destination is not None:
        arrays["is_destination"] = graph.is_destination
    with suppress(TgnError):  # a graph too small to train on can still be exported
        split = split_graph(graph, hidden_share=PROTOCOLS["dyglib"].hidden_share)
        arrays["inductive_train_mask"] = np.isin(np.arange(graph.num_events), split.train)
        arrays["is_unseen"] = split.unseen
    with suppress(TgnError):
        arrays |= _negatives(graph, contents.protocol)
    return Layout(
        {file: npz_writer(arrays)}, np.arange(graph.num_nodes), f"Load it with `numpy.load({file!r})`."
    )


def _negatives(graph: Graph, protocol: str) -> dict[str, np.ndarray]:
    split, history = split_graph(graph), index_history(graph)
    random, old_src, old_dst = np.full((3, graph.num_events), NONE)
    for events in split.validation, split.test:
        evaluator = Evaluator(graph, split, events, protocol, history)
        random[events] = evaluator.negatives(("transductive", "random")).dst
        _, old_src[events], old_dst[events] = evaluator.negatives(("transductive", "historical"))
    ranked = evaluator.ranked_events()
    others = [nodes.astype(np.int32) for _, nodes in evaluator.ranking_negatives(ranked)]
    return {
        "negative_dst": random,
        "historical_src": np.where(old_dst == NONE, NONE, old_src),
        "historical_dst": old_dst,
        "ranked_events": ranked,
        "ranking_negatives": np.concatenate(others) if others else np.empty((0, 0), np.int32),
    }
