"""What earlier labels say of an event: those of its source, its destination, its pair and the whole graph."""

from typing import NamedTuple, Self

import numpy as np
from numba import njit

from pipeline.modelling.labels import Labels
from tgn_core.data.graph import Floats, Graph, Ids, Mask

WINDOWS = (1, 5, 25, 250)  # the latest labelled events, over which means are taken
PRIOR_WEIGHT = 3.0  # imagined events with the usual label, which steady the mean of a few


class Earlier(NamedTuple):
    """For each event, those that share a key with it, such as its source, and have an earlier time."""

    events: Ids  # by key, and then by time
    start: Ids  # [events of the graph]; the earlier ones are `events[start:stop]`
    stop: Ids

    @classmethod
    def of(cls, keys: Ids, t: np.ndarray, is_listed: Mask) -> Self:
        first = np.unique(keys, return_inverse=True)[1] * len(t)
        codes = np.sort((first + np.arange(len(t)))[is_listed])
        return cls(codes % len(t), codes.searchsorted(first), codes.searchsorted(first + t.searchsorted(t)))


class Amounts(NamedTuple):
    """Each event's label as a row of numbers, of which all but one are 0."""

    column: Ids  # [events]
    amount: np.ndarray  # [events]
    usual: np.ndarray  # [columns], the mean row of the training period


class LabelHistory:
    def __init__(self, graph: Graph, labels: Labels, train: Ids) -> None:
        """`train` are the labelled events from which the usual label is taken."""
        no_key, (low, high) = np.zeros_like(graph.src), np.sort([graph.src, graph.dst], axis=0)
        pair = graph.src * graph.num_nodes + graph.dst if graph.directed else low * graph.num_nodes + high
        groups = [Earlier.of(key, graph.t, labels.is_known) for key in (graph.src, graph.dst, pair, no_key)]
        column, amount = no_key, labels.value.astype(np.float64)
        if labels.width > 1:
            column, amount = labels.value.astype(np.int64), np.ones(graph.num_events)
        usual = np.bincount(column[train], amount[train], labels.width) / len(train)
        amounts = Amounts(column, amount, usual)
        self._series = [(group, amounts) for group in groups]
        if labels.width == 1:
            # A user who gives four stars to the best films is stricter than one who gives them to the worst.
            for own, other in (groups[:2], groups[1::-1]):
                expected = _means(*other, *amounts)[:, -1, 0]
                self._series.append((own, amounts._replace(amount=amount - expected)))

    def means(self, events: Ids) -> Floats:
        """[events, series, windows, width]: how far the latest labels lie from the usual one.

        The first three series are those of the source, the destination and the pair.
        """
        found = [
            _means(group.events, group.start[events], group.stop[events], *amounts)
            for group, amounts in self._series
        ]
        return np.stack(found, axis=1)


@njit(cache=True)
def _means(events: Ids, start: Ids, stop: Ids, column: Ids, amount: np.ndarray, usual: np.ndarray) -> Floats:
    means, sums = np.empty((len(start), len(WINDOWS), len(usual)), np.float32), np.empty(len(usual))
    for i in range(len(start)):
        sums[:], count = 0, 0
        for w, window in enumerate(WINDOWS):
            while count < min(window, stop[i] - start[i]):
                count += 1
                event = events[stop[i] - count]
                sums[column[event]] += amount[event]
            for k in range(len(usual)):
                means[i, w, k] = (sums[k] - count * usual[k]) / (count + PRIOR_WEIGHT)
    return means
