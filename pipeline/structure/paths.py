"""Sums over the short paths between two nodes, on the rows of a sparse adjacency matrix.

Paths have two links, or three in a bipartite graph. Each counts as the product of its inner nodes' weights,
which are positive.
"""

import heapq
from typing import NamedTuple

import numpy as np
from numba import njit

from tgn_core.data.graph import Ids


class Paths(NamedTuple):
    starts: Ids  # [nodes + 1], places in `partners`
    partners: Ids  # each node's are ascending
    weight: np.ndarray  # [nodes]
    length: int


@njit(cache=True)
def _partners(paths: Paths, node: int) -> Ids:
    return paths.partners[paths.starts[node] : paths.starts[node + 1]]


@njit(cache=True)
def _walk(paths: Paths, start: int, length: int, zeros: np.ndarray, spare: Ids) -> tuple[Ids, np.ndarray]:
    """Where the walks of that length end that never return to `start`, and their sums."""
    nodes = _partners(paths, start)
    sums = np.ones(len(nodes))
    for _ in range(length - 1):
        found = 0
        for place, node in enumerate(nodes):
            share = sums[place] * paths.weight[node]
            for partner in _partners(paths, node):
                if partner != start:
                    spare[found] = partner
                    found += zeros[partner] == 0
                    zeros[partner] += share
        nodes = spare[:found].copy()
        sums = zeros[nodes]
        zeros[nodes] = 0
    return nodes, sums


@njit(cache=True)
def path_sums(paths: Paths, u: Ids, v: Ids) -> np.ndarray:
    """One sum for each pair, never using the pair's own link. Quickest when equal `u` stand together."""
    size, out = len(paths.weight), np.zeros(len(u))
    near, spare, linked = np.zeros(size), np.empty(size, np.int64), np.zeros(size, np.bool_)
    first = 0
    while first < len(u):
        start = u[first]
        nodes, sums = _walk(paths, start, paths.length - 1, near, spare)
        near[nodes], linked[_partners(paths, start)] = sums, True
        while first < len(u) and u[first] == start:
            end, total = v[first], 0.0
            detour = paths.weight[end] if paths.length == 3 and linked[end] else 0.0  # start, end, node, end
            for node in _partners(paths, end):
                if node != start:
                    total += (near[node] - detour) * paths.weight[node]
            out[first] = total
            first += 1
        near[nodes], linked[_partners(paths, start)] = 0, False
    return out


@njit(cache=True)
def sums_by_lookup(paths: Paths, u: Ids, v: Ids) -> np.ndarray:
    """As `path_sums` at length three, by trying each partner of `u` with each of `v`. For quiet nodes."""
    out = np.zeros(len(u))
    for pair in range(len(u)):
        for first in _partners(paths, u[pair]):
            reached = _partners(paths, first)
            for second in _partners(paths, v[pair]):
                place = np.searchsorted(reached[:-1], second)
                if reached[place] == second and first != v[pair] and second != u[pair]:
                    out[pair] += paths.weight[first] * paths.weight[second]
    return out


@njit(cache=True)
def jaccard_ratio(common: np.ndarray, degree_u: np.ndarray, degree_v: np.ndarray, length: int) -> np.ndarray:
    """Paths as a share of all neighbours or, at length three, of the links that the neighbours could have."""
    return common / np.maximum(1, degree_u + degree_v - common if length == 2 else 1.0 * degree_u * degree_v)


@njit(cache=True)
def closest_pairs(paths: Paths, rows: Ids, count: int, relative: bool, rng: np.random.Generator) -> Ids:
    """Codes of the unlinked pairs with an end in `rows` and the highest sums, or Jaccard ratios.

    Ties fall at random.
    """
    size, degree = len(paths.weight), np.diff(paths.starts)
    zeros, spare, linked = np.zeros(size), np.empty(size, np.int64), np.zeros(size, np.bool_)
    best, done = [(0.0, 0.0, -1)] * count, np.zeros(size, np.bool_)
    for start in rows:
        nodes, sums = _walk(paths, start, paths.length, zeros, spare)
        if relative:
            sums = jaccard_ratio(sums, degree[start], degree[nodes], paths.length)
        linked[_partners(paths, start)], done[start], floor = True, True, best[0][0]
        for place, end in enumerate(nodes):
            if sums[place] >= floor and not linked[end] and not done[end]:
                heapq.heappushpop(best, (sums[place], rng.random(), min(start, end) * size + max(start, end)))
        linked[_partners(paths, start)] = False
    return np.array([entry[2] for entry in best if entry[2] >= 0])
