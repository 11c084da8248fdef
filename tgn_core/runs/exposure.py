"""How far in time a set of weights has seen, so that nothing they have seen is used to judge them."""

from typing import NamedTuple, Self

import numpy as np

from tgn_core.data.graph import Graph
from tgn_core.protocol.rules import SPLIT
from tgn_core.protocol.splits import period_ends
from tgn_core.support.errors import TgnError
from tgn_core.support.progress import log
from tgn_core.support.times import format_time

NEW_EVENT_CUTS = 0.7, 0.85


class Exposure(NamedTuple):
    learned_until: float  # the time of the last event that the weights were trained on
    chosen_until: float  # and of the last that helped to choose them

    @classmethod
    def of(cls, graph: Graph, train_end: int, validation_end: int) -> Self:
        """Of weights that were trained and chosen on so many of the graph's events."""
        return cls(*graph.t[[train_end - 1, validation_end - 1]].tolist())

    def allows(self, graph: Graph, split: str) -> bool:
        train_end, validation_end = period_ends(graph, split)
        learned, chosen = np.searchsorted(graph.t, self, side="right")
        return bool(train_end >= learned and validation_end >= chosen)


def fine_tuning_split(exposure: Exposure, graph: Graph, inherited: str, given: str | None) -> str:
    """The user's split, or the earlier run's if it has moved on with the data, or one of the new events."""
    until = format_time(exposure.chosen_until, graph.clock)
    if given is not None:
        if not exposure.allows(graph, given):
            raise TgnError(
                f"The run in --init-from has seen the events up to {until}, so --split {given} would judge "
                "it on what it knows. Give later times, or leave --split out."
            )
        return given
    shares = inherited if inherited.count(",") == 2 else SPLIT
    if exposure.allows(graph, shares):
        return shares
    new = graph.t[graph.t > exposure.chosen_until]
    distinct = np.unique(new)
    if len(distinct) < 3:
        raise TgnError(
            f"The run in --init-from has seen the events up to {until}, which leaves too few to train, "
            "validate and test on. Build the dataset with later events first."
        )
    first, second = np.searchsorted(distinct, np.quantile(new, NEW_EVENT_CUTS, method="lower"), side="right")
    first = min(first, len(distinct) - 2)
    starts = distinct[[first, np.clip(second, first + 1, len(distinct) - 1)]]
    validation, test = (format_time(start, graph.clock) for start in starts)
    log.info(f"The earlier run has seen up to {until}: validating from {validation} and testing from {test}")
    return ",".join(np.format_float_positional(start, trim="0") for start in starts)
