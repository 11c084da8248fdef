"""Walks of one to three steps between two nodes: who they share, and whom their partners know."""

from typing import NamedTuple

import numpy as np
from numba import get_num_threads, njit, prange

from tgn_core.data.graph import Floats, Ids
from tgn_core.data.history import Lists, entries

WEIGHTINGS = 3  # every walk counts 1; or fades with the age of its steps; or is diluted by busy nodes
WIDTH = 5 * WEIGHTINGS
EMPTY = -1


class Rule(NamedTuple):
    latest: int  # a step follows one of this many latest entries of a node
    half_life: float  # the age, in events, at which a step has half its weight


def count_walks(lists: Lists, rule: Rule, src: Ids, dst: Ids, before: Ids) -> Floats:
    """[pairs, WIDTH]: five kinds of walk, under each weighting.

    The kinds: 1 and 2 steps out of src; then 0, 1 and 2 steps out of src that meet a step out of dst.
    """
    out = np.zeros((len(src), 5, WEIGHTINGS), np.float32)
    slots = 2 << (rule.latest**2).bit_length()
    _count_in_blocks(out, get_num_threads(), slots, lists, rule, src, dst, before)
    return out.reshape(len(src), WIDTH)


@njit(cache=True, parallel=True)
def _count_in_blocks(
    out: Floats, blocks: int, slots: int, lists: Lists, rule: Rule, src: Ids, dst: Ids, before: Ids
) -> None:
    for block in prange(blocks):
        part = slice(block * len(src) // blocks, (block + 1) * len(src) // blocks)
        _count(out[part], slots, lists, rule, src[part], dst[part], before[part])


@njit(cache=True, error_model="numpy")
def _count(out: Floats, slots: int, lists: Lists, rule: Rule, src: Ids, dst: Ids, before: Ids) -> None:
    # An open-addressed table of the nodes within two steps of src, so that no cost grows with the graph.
    # What is known of them lies in the order of discovery, which keeps it in the cache.
    nodes, place = np.full(slots, EMPTY, np.int32), np.empty(slots, np.int32)
    used, size = np.empty(slots, np.int32), 0
    reach = np.empty((slots, 3, WEIGHTINGS), np.float32)  # by number of steps, from 0
    degree = np.empty(slots, np.int64)  # 0 until it is needed

    for i in range(len(src)):
        # An event's candidates share the table.
        if i == 0 or src[i] != src[i - 1] or before[i] != before[i - 1]:
            for k in range(size):
                nodes[used[k]] = EMPTY
            used[0] = _slot(nodes, src[i])
            nodes[used[0]], place[used[0]], size = src[i], 0, 1
            _clear(reach, degree, 0)
            reach[0, 0] = 1
            for steps in (1, 2):
                for via in range(steps - 1, size):
                    first, end = entries(lists, nodes[used[via]], before[i])
                    for entry in range(max(first, end - rule.latest), end):
                        slot = _slot(nodes, lists.partner[entry])
                        if nodes[slot] == EMPTY:
                            nodes[slot], place[slot], used[size] = lists.partner[entry], size, slot
                            _clear(reach, degree, size)
                            size += 1
                        if place[slot]:  # no walk returns to src
                            fade = _fade(rule, before[i] - lists.tie_end[entry])
                            _extend(reach, place[slot], steps, reach, via, steps - 1, fade, end - first)

        slot = _slot(nodes, dst[i])
        if nodes[slot] != EMPTY:
            _extend(out, i, 0, reach, place[slot], 1, 1.0, 1)
            _extend(out, i, 1, reach, place[slot], 2, 1.0, 1)
        first, end = entries(lists, dst[i], before[i])
        for entry in range(max(first, end - rule.latest), end):
            slot = _slot(nodes, lists.partner[entry])
            if nodes[slot] != EMPTY:
                via, fade = place[slot], _fade(rule, before[i] - lists.tie_end[entry])
                if not degree[via]:
                    start, stop = entries(lists, lists.partner[entry], before[i])
                    degree[via] = stop - start
                for steps in range(3):
                    _extend(out, i, 2 + steps, reach, via, steps, fade, degree[via])


@njit(cache=True, inline="always")
def _clear(reach: Floats, degree: Ids, row: int) -> None:
    degree[row] = 0
    for steps in range(3):
        for weighting in range(WEIGHTINGS):
            reach[row, steps, weighting] = 0


@njit(cache=True, inline="always")
def _slot(nodes: np.ndarray, node: int) -> int:
    """Where the node is in the table, or would go."""
    slot = (node * 40_503) & (len(nodes) - 1)
    while nodes[slot] != node and nodes[slot] != EMPTY:
        slot = (slot + 1) & (len(nodes) - 1)
    return slot


@njit(cache=True, inline="always")
def _fade(rule: Rule, age: int) -> float:
    return rule.half_life / (rule.half_life + age)


@njit(cache=True, inline="always")
def _extend(
    to: Floats, row: int, column: int, reach: Floats, via: int, steps: int, fade: float, degree: int
) -> None:
    """Add the walks that reach `via` in `steps` steps, each made one step longer."""
    to[row, column, 0] += reach[via, steps, 0]
    to[row, column, 1] += reach[via, steps, 1] * fade
    to[row, column, 2] += reach[via, steps, 2] / (degree if steps else 1)
