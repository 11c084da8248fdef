"""The split by time, and the nodes that training never sees."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tgn_core.data.graph import Graph, Ids, Mask
from tgn_core.protocol.rules import SPLIT
from tgn_core.support.errors import TgnError
from tgn_core.support.times import as_seconds

HIDING_SEED = 2020  # fixed, so that every run on a dataset is scored on the same events


@dataclass(frozen=True)
class Split:
    """Positions of events in the graph, ascending."""

    train: Ids  # the training period, less the edges of hidden nodes
    validation: Ids
    test: Ids
    unseen: Mask  # [nodes]: hidden, or first active after the training period


def period_ends(graph: Graph, split: str | Sequence[Any] = SPLIT) -> tuple[int, int]:
    """How many events lie before the validation period, and before the test period.

    Three shares cut at quantiles of time, whose events go to the earlier period. Two times are those at
    which the later periods begin.
    """
    parts = [part.strip() for part in split.split(",")] if isinstance(split, str) else list(split)
    numbers = [float(part) for part in parts if re.fullmatch(r"\d*\.?\d+", str(part))]
    total = sum(numbers)
    if len(parts) == len(numbers) == 3 and min(numbers) > 0 and any(math.isclose(total, n) for n in (1, 100)):
        cuts = np.quantile(graph.t, (np.cumsum(numbers[:2]) / total).round(12), method="lower")
        first, second = np.searchsorted(graph.t, np.asarray(cuts), side="right").tolist()
    elif len(parts) == 2 and not (len(numbers) == 2 and max(numbers) <= 1):
        first, second = np.searchsorted(graph.t, starts := as_seconds(parts, graph.clock, "--split")).tolist()
        if not graph.t[0] < starts[0] < starts[1] <= graph.t[-1]:
            raise TgnError(f"The two times of --split must ascend and lie among the events, unlike {split}.")
    else:
        raise TgnError(
            f"--split takes three shares that add up to 1, such as {SPLIT}, or the two times at which "
            f"validation and test begin, such as 2020-01-01,2020-06-01; not {split}."
        )
    return first, second


def split_graph(graph: Graph, split: str | Sequence[Any] = SPLIT, hidden_share: float = 0.0) -> Split:
    """Training loses the edges of `hidden_share` of the nodes, drawn from those that are active later."""
    train_end, validation_end = period_ends(graph, split)
    active_later = np.union1d(graph.src[train_end:], graph.dst[train_end:])
    count = min(int(hidden_share * graph.num_nodes), len(active_later))
    hidden = np.zeros(graph.num_nodes, bool)
    hidden[np.random.default_rng(HIDING_SEED).choice(active_later, count, replace=False)] = True

    train = np.flatnonzero(~(hidden[graph.src[:train_end]] | hidden[graph.dst[:train_end]]))
    validation, test = np.arange(train_end, validation_end), np.arange(validation_end, graph.num_events)
    if not (len(train) and len(validation) and len(test)):
        raise TgnError(
            f"The graph is too small to split: {graph.num_events:,} events at {len(np.unique(graph.t)):,} "
            f"distinct times leave {len(train):,} for training, {len(validation):,} for validation and "
            f"{len(test):,} for testing. Use more data, finer times, a looser filter or another --split."
        )
    unseen = np.ones(graph.num_nodes, bool)
    unseen[graph.src[train]] = unseen[graph.dst[train]] = False
    return Split(train, validation, test, unseen)
