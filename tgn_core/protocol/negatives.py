"""Pairs that did not happen, to score beside those that did."""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.random import Generator

from tgn_core.data.graph import Graph, Ids, Mask
from tgn_core.data.history import History, count_pairs, first_events, occurs

CHUNK = 200  # events that share one AP and AUC, and whose pairs are no historical negatives
NONE = -1  # stands where an event has no possible negative
RANDOM_TRIES = 32


class Pool(NamedTuple):
    """The nodes that may replace a destination. Each joins the pool after one event, or is always in it."""

    nodes: Ids  # in the order in which they join
    joins_after: Ids
    self_after: int  # the same for the source itself

    def sizes(self, before: Ids) -> Ids:
        return np.searchsorted(self.joins_after, before)


def destinations(graph: Graph, rows: Ids | slice = slice(None)) -> Ids:
    """The nodes that these events reach. An undirected edge reaches both of its ends."""
    return np.unique(graph.dst[rows]) if graph.directed else np.union1d(graph.src[rows], graph.dst[rows])


def known_pool(graph: Graph, history: History) -> Pool:
    """The nodes that `predict` could suggest. A source is among its own once some self-loop has occurred."""
    first = first_events(history)
    nodes = (
        np.arange(graph.num_nodes) if graph.is_destination is None else np.flatnonzero(graph.is_destination)
    )
    nodes = nodes[np.argsort(first[nodes], kind="stable")]
    return Pool(nodes, first[nodes], history.first_self_loop)


def random_negatives(
    history: History, events: Ids, pool: Pool, count: int, rng: Generator, *, filtered: bool = True
) -> Ids:
    """[events, count]: distinct nodes of the pool, ending in `NONE` where it has too few. `events` ascend.

    If `filtered`, the source meets none of them at the event's time. A `count` that covers the pool takes
    it in order.
    """
    before = history.events_before(history.t[events])
    until = history.tie_end[events] if filtered else before
    sizes, may_loop = pool.sizes(before), before > pool.self_after
    src, nodes = history.src[events], pool.nodes.copy()
    return _draw_destinations(history, src, before, until, nodes, sizes, may_loop, count, rng)


def first_meetings(history: History) -> Ids:
    """One event for each distinct pair: its first."""
    events = np.arange(len(history.t))
    return events[count_pairs(history, history.src, history.dst, events)[0] == 0]


def historical_negatives(history: History, events: Ids, pool: Ids, rng: Generator) -> tuple[Ids, Ids]:
    """For each event, a pair that was seen before its chunk began and is absent while the chunk lasts.

    `pool` holds first meetings, ascending.
    """
    chunk_start = np.arange(len(events)) // CHUNK * CHUNK
    since = history.events_before(history.t[events[chunk_start]])
    until = history.tie_end[events[np.minimum(chunk_start + CHUNK, len(events)) - 1]]
    drawn = _draw_pairs(history, since, until, pool, np.searchsorted(pool, since), rng)
    found = drawn != NONE
    return np.where(found, history.src[drawn], NONE), np.where(found, history.dst[drawn], NONE)


@njit(cache=True, nogil=True)
def _draw_destinations(
    history: History,
    src: Ids,
    since: Ids,
    until: Ids,
    pool: Ids,
    sizes: Ids,
    may_loop: Mask,
    count: int,
    rng: Generator,
) -> Ids:
    starts, ends, event, partner, incoming, _, _ = history.by_node
    drawn, met_in = np.full((len(src), count), NONE), np.full(len(starts), NONE, np.int32)
    for i, node in enumerate(src):
        low, high = np.searchsorted(event[starts[node] : ends[node]], np.array([since[i], until[i]]))
        for entry in range(starts[node] + low, starts[node] + high):
            if not incoming[entry]:
                met_in[partner[entry]] = i
        found = 0
        for place in range(sizes[i]):  # a shuffle that stops as soon as it has enough
            pick = place + (int(rng.random() * (sizes[i] - place)) if count < sizes[i] else 0)
            dst = pool[pick]
            pool[pick], pool[place] = pool[place], dst
            if met_in[dst] != i and (may_loop[i] or dst != node):
                drawn[i, found] = dst
                found += 1
                if found == count:
                    break
    return drawn


@njit(cache=True, nogil=True)
def _draw_pairs(history: History, since: Ids, until: Ids, pool: Ids, seen: Ids, rng: Generator) -> Ids:
    src, dst, keys, (starts, ends) = history.src, history.dst, history.pair_keys, history.by_node[:2]
    drawn, rare, rare_during = np.full(len(since), NONE), pool[:0], (NONE, NONE)
    for i in range(len(since)):
        during = since[i], until[i]
        for _ in range(RANDOM_TRIES if seen[i] and during != rare_during else 0):
            event = pool[int(rng.random() * seen[i])]
            if not occurs(keys, starts[src[event]], ends[src[event]], dst[event], since[i], until[i]):
                drawn[i] = event
                break
        if drawn[i] == NONE:  # nearly every pair recurs, as in snapshots: list the others, once
            if during != rare_during:
                absent = np.empty(seen[i], np.bool_)
                for k, event in enumerate(pool[: seen[i]]):
                    absent[k] = not occurs(keys, starts[src[event]], ends[src[event]], dst[event], *during)
                rare, rare_during = pool[: seen[i]][absent], during
            if len(rare):
                drawn[i] = rare[int(rng.random() * len(rare))]
    return drawn
