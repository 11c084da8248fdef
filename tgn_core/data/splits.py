"""The split by time, and the nodes that training never sees."""

from dataclasses import dataclass

import numpy as np

from tgn_core.data.graph import Graph, Ids, Mask
from tgn_core.support.errors import TgnError

QUANTILES = (0.70, 0.85)
HIDDEN_SHARE = 0.10
HIDING_SEED = 2020  # fixed, so that every run on a dataset is scored on the same events


@dataclass(frozen=True)
class Split:
    """Positions of events in the graph, ascending."""

    train: Ids  # the training period, less the edges of hidden nodes
    validation: Ids
    test: Ids
    unseen: Mask  # [nodes]: hidden, or first active after the training period


def period_ends(graph: Graph) -> tuple[int, int]:
    """How many events lie up to each cut. Events at a cut go to the earlier period."""
    cuts = np.quantile(graph.t, QUANTILES, method="lower")
    train_end, validation_end = np.searchsorted(graph.t, cuts, side="right")
    return int(train_end), int(validation_end)


def split_graph(graph: Graph) -> Split:
    train_end, validation_end = period_ends(graph)
    active_later = np.union1d(graph.src[train_end:], graph.dst[train_end:])
    count = min(int(HIDDEN_SHARE * graph.num_nodes), len(active_later))
    hidden = np.zeros(graph.num_nodes, bool)
    hidden[np.random.default_rng(HIDING_SEED).choice(active_later, count, replace=False)] = True

    train = np.flatnonzero(~(hidden[graph.src[:train_end]] | hidden[graph.dst[:train_end]]))
    validation, test = np.arange(train_end, validation_end), np.arange(validation_end, graph.num_events)
    if not (len(train) and len(validation) and len(test)):
        raise TgnError(
            f"The graph is too small to split: {graph.num_events:,} events at {len(np.unique(graph.t)):,} "
            f"distinct times leave {len(train):,} for training, {len(validation):,} for validation and "
            f"{len(test):,} for testing. Use more data, finer times or a looser filter."
        )
    unseen = np.ones(graph.num_nodes, bool)
    unseen[graph.src[train]] = unseen[graph.dst[train]] = False
    return Split(train, validation, test, unseen)
