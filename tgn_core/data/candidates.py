"""What each training event is scored against."""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.random import Generator

from tgn_core.config import TrainConfig
from tgn_core.data.graph import Floats, Graph, Ids, Mask, Times
from tgn_core.data.history import History, entries
from tgn_core.data.negatives import (
    NONE,
    absent,
    destinations,
    first_meetings,
    historical_negatives,
    random_negatives,
)
from tgn_core.support.errors import TgnError

# Hard negatives are the rivals that decide the top of a ranking. They come, in turns, from:
OWN_EVENTS = 20  # the source's latest events
ALL_EVENTS = 500  # the whole graph's


class Candidates(NamedTuple):
    """[events, candidates]: the true pair, its random negatives, its hard ones, then any historical one."""

    src: Ids
    dst: Ids
    t: Times
    real: Mask  # false where no negative was found, and for all of an event that has no random one
    log_rate: Floats  # log of how often this destination is drawn for the event, on average


class CandidateSampler:
    def __init__(self, graph: Graph, history: History, config: TrainConfig) -> None:
        self.history, self.config, self.self_loops = history, config, graph.has_self_loops
        self.ends = 1 if graph.bipartite else 2  # of an event, that could be a destination
        self.pool, self.pairs = destinations(graph, history.row), first_meetings(history)
        if (self._random(np.arange(len(history.t)), 1, np.random.default_rng(0)) == NONE).all():
            raise TgnError(
                "There is nothing to predict: no training event could have had another destination (that "
                f"period has {len(self.pool):,}). Build a graph with more destinations."
            )
        if config.negative_pool == "candidates" and not graph.bipartite:
            self.pool = np.union1d(self.pool, history.src)

    def draw(self, events: Ids, rng: Generator) -> Candidates:
        history, config = self.history, self.config
        before = history.events_before(history.t[events])
        hard = _draw_hard(history, events, before, config.hard_negatives, self.ends, rng)
        dst = np.column_stack([history.dst[events], self._random(events, config.negatives, rng), hard])
        src = history.src[events, None].repeat(dst.shape[1], axis=1)
        if config.historical_weight:
            old_src, old_dst = historical_negatives(history, events, self.pairs, rng)
            src, dst = np.column_stack([src, old_src]), np.column_stack([dst, old_dst])

        real = (dst != NONE) & (dst[:, 1:2] != NONE)
        src, dst = np.where(real, src, src[:, :1]), np.where(real, dst, dst[:, :1])  # a repeat costs least
        rate = config.negatives / len(self.pool)
        rate += _hard_rate(history, events, before, config.hard_negatives, self.ends, dst)
        t = history.t[events, None].repeat(dst.shape[1], axis=1)
        return Candidates(src, dst, t, real, np.log(rate, dtype=np.float32))

    def _random(self, events: Ids, count: int, rng: Generator) -> Ids:
        return random_negatives(self.history, events, self.pool, count, self.self_loops, rng)


@njit(cache=True, inline="always")
def _latest_partners(history: History, event: int, before: int) -> Ids:
    first, end = entries(history.by_node, history.src[event], before)
    return history.by_node.partner[max(first, end - OWN_EVENTS) : end]


@njit(cache=True)
def _draw_hard(history: History, events: Ids, before: Ids, count: int, ends: int, rng: Generator) -> Ids:
    drawn = np.full((len(events), count), NONE)
    for i, event in enumerate(events):
        partners = _latest_partners(history, event, before[i])
        for k in range(count):
            if k % 2 == 0 and len(partners):
                node = partners[int(rng.random() * len(partners))]
            elif k % 2 == 1 and before[i]:
                recent = before[i] - 1 - int(rng.random() * min(before[i], ALL_EVENTS))
                node = history.dst[recent] if rng.random() * ends < 1 else history.src[recent]
            else:
                continue
            if absent(history, history.src[event], node, before[i], history.tie_end[event]):
                drawn[i, k] = node
    return drawn


@njit(cache=True)
def _hard_rate(history: History, events: Ids, before: Ids, count: int, ends: int, dst: Ids) -> np.ndarray:
    """How often `_draw_hard` picks each destination, on average."""
    rate = np.zeros(dst.shape)
    for i, event in enumerate(events):
        partners, span = _latest_partners(history, event, before[i]), min(before[i], ALL_EVENTS)
        for k, node in enumerate(dst[i]):
            for partner in partners:
                rate[i, k] += (partner == node) * ((count + 1) // 2) / len(partners)
            recent = (
                entries(history.by_node, node, before[i])[1]
                - entries(history.by_node, node, before[i] - span)[1]
            )
            rate[i, k] += recent * (count // 2) / max(1, span * ends)
    return rate
