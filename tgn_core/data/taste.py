"""Which destinations go together, and which follows which: low-rank item-to-item weights.

*Users* are the sources of a bipartite graph, and otherwise all nodes; their partners are *items*. The weights
are fitted again whenever the history has grown by a fixed share, each time on earlier events alone. All the
fits together thus cost a fixed multiple of the last one.
"""

import math
import threading
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numba import njit

from tgn_core.data.graph import Floats, Ids, Mask
from tgn_core.data.history import History, Ints, Lists, bisect, count_events
from tgn_core.data.kernels import FAST

FIRST_FIT, GROWTH = 500, 1.12  # events before the first fit, and the factor from one fit to the next
RANK = 64
ITERATIONS = 3
SPECTRUM = 0.4  # a power below 1 on the singular values keeps the broadest tastes from drowning the rest
MAX_ITEMS = 2**17  # the most used ones. The others have too few users to be placed.
CACHE_BYTES = 2**30  # for fits that the next epoch will ask for again

# Two items share a user; or one comes soon after the other; or close to it, on either side.
RELATIONS = ("together", "follows", "near")
FOLLOWS_DECAY, NEAR_DECAY = 0.8, 0.9  # on the weight of a pair of items, for each one that lies between them
TRAITS = ("users", "first event", "usual place in a user's list")  # all as logarithms

DIRECTION_RANK = 32  # the leading factors of the first relation, in which any two nodes can be compared
DIRECTION_DECAY, DIRECTION_PARTNERS = (
    0.9,
    64,
)  # for a node that is no item, and so goes by its newest partners

HALF_LIVES = (1.5, 8.0, 50.0)  # in the source's later new partners
PROFILE_LENGTH = 64  # of those partners
PROFILE_SHAPE = len(RELATIONS), len(HALF_LIVES), RANK
FADING = (0.5 ** (np.arange(PROFILE_LENGTH)[:, None] / np.array(HALF_LIVES))).astype(np.float32)


class Factors(NamedTuple):
    """The weight from item a to item b is the product of `pointing[a]` and `pointed_at[b]`."""

    item: Ints  # [nodes at the time], the row below; 0, which holds zeros, for a node that is left out
    pointing: Floats  # [items, relations, RANK]
    pointed_at: Floats
    traits: Floats  # [items, traits]
    directions: (
        Floats  # [nodes at the time + 1, DIRECTION_RANK], of length 1 or 0; the last is for later nodes
    )


class Taste:
    """The fits of one history, which may grow. Safe to share among threads."""

    def __init__(self) -> None:
        self._fits: dict[int, Factors] = {}
        self._lock = threading.Lock()

    def factors(self, history: History, is_destination: Mask | None, before: int) -> Factors:
        """The latest fit that uses no more than the first `before` events."""
        events = int(fitted_events(np.array([before]))[0])
        if (found := self._fits.get(events)) is None:
            with self._lock:
                if (found := self._fits.get(events)) is None:
                    found = fit_factors(history, is_destination, events)
                    while sum(part.nbytes for fit in self._fits.values() for part in fit) > CACHE_BYTES:
                        del self._fits[min(self._fits)]
                    self._fits[events] = found
        return found

    def periods(
        self, history: History, is_destination: Mask | None, before: Ids
    ) -> Iterator[tuple[slice, Factors]]:
        """Consecutive parts of `before` that share a fit, each with that fit."""
        if len(before) and np.ptp(fitted_events(np.array([before.min(), before.max()]))) == 0:
            cuts = [0, len(before)]
        else:
            cuts = np.flatnonzero(np.diff(fitted_events(before), prepend=-1, append=-1)).tolist()
        for start, stop in pairwise(cuts):
            yield slice(start, stop), self.factors(history, is_destination, before[start])


def fitted_events(before: Ids) -> Ids:
    points = np.append(0, (FIRST_FIT * GROWTH ** np.arange(math.log(2**32, GROWTH))).astype(np.int64))
    return points[np.searchsorted(points, before, side="right") - 1]


def fit_factors(history: History, is_destination: Mask | None, events: int) -> Factors:
    lists = history.partners
    nodes = np.flatnonzero(np.bincount(np.concatenate([history.src[:events], history.dst[:events]])))
    degree = count_events(lists, nodes, np.full(len(nodes), events))
    is_item = is_user = degree > 1
    if is_destination is not None:
        is_item, is_user = is_item & is_destination[nodes], is_user & ~is_destination[nodes]
    # In the order of their first events, so that the numbering of the nodes changes nothing.
    first = lists.starts[nodes]
    order = np.lexsort((history.src[lists.event[first]] != nodes, lists.event[first]))
    items, users = order[is_item[order]], order[is_user[order]]
    items = items[np.sort(np.argsort(-degree[items], kind="stable")[:MAX_ITEMS])]
    item = np.zeros(nodes.max(initial=0) + 1, np.int32)
    item[nodes[items]] = np.arange(1, len(items) + 1)
    pointing, pointed_at = np.zeros((2, len(items) + 1, len(RELATIONS), RANK), np.float32)
    traits = np.zeros((len(items) + 1, len(TRAITS)), np.float32)
    directions = np.zeros((len(item) + 1, DIRECTION_RANK), np.float32)
    factors = Factors(item, pointing, pointed_at, traits, directions)
    bounds, used = _sequences(lists.partner, first[users], degree[users], item)
    if not len(used):
        return factors

    # Popular items count for less, and the constant keeps rare ones from counting for most.
    weight = ((degree[items] + 0.1 * degree[items].mean()) ** -0.5).astype(np.float32)
    products: list[Callable[[Floats, bool], Floats]] = [
        lambda x, _: _together(bounds, used, weight, x),
        lambda x, transposed: _follows(bounds, used, weight, x, FOLLOWS_DECAY, transposed, not transposed),
        lambda x, _: _follows(bounds, used, weight, x, NEAR_DECAY, True, True),
    ]
    start = np.random.default_rng(0).random((len(items), RANK), np.float32) - 0.5
    for relation, product in enumerate(products):
        pointing[1:, relation], pointed_at[1:, relation] = _factorise(product, start)

    uses = np.bincount(used, minlength=len(items))
    place = np.log1p(np.arange(len(used)) - bounds[:-1].repeat(np.diff(bounds)))
    traits[1:, 0] = np.log1p(uses)
    traits[1:, 1] = np.log((1 + lists.event[first[items]]) / events)
    traits[1:, 2] = (np.bincount(used, place, len(items)) + place.mean()) / (uses + 1)

    leading = pointed_at[:, 0, :DIRECTION_RANK]
    leading = leading / (np.linalg.norm(leading, axis=1, keepdims=True) + np.float32(1e-3))
    _write_directions(directions, nodes, first, degree, lists.partner, item, leading)
    return factors


def _factorise(product: Callable[[Floats, bool], Floats], basis: Floats) -> tuple[Floats, Floats]:
    """A truncated SVD by subspace iteration, scaled so that its weights are near 1 at any size."""
    for _ in range(ITERATIONS):
        basis = _svd(product(product(basis, False), True))[0]
    left, values, rotation = _svd(product(basis, False))
    values, root = values**SPECTRUM, len(basis) ** 0.5
    left *= (root * values / max(np.linalg.norm(values), 1e-30)).astype(np.float32)
    return left, basis @ (rotation * root)


def _svd(tall: Floats) -> tuple[Floats, np.ndarray, Floats]:
    """Through the small Gram matrix, which is many times quicker. Directions lost to rounding become 0."""
    precise = tall.astype(np.float64)
    squares, rotation = (part[..., ::-1] for part in np.linalg.eigh(precise.T @ precise))
    kept = squares > 1e-10 * squares[0]
    values = np.sqrt(squares * kept)
    inverse = np.divide(1, values, out=np.zeros_like(values), where=kept)
    return tall @ (rotation * inverse).astype(np.float32), values, rotation.astype(np.float32)


@njit(cache=True, nogil=True)
def _sequences(partner: Ints, first: Ids, degree: Ids, item: Ints) -> tuple[Ids, Ints]:
    """Each user's items in the order of first use, as `used[bounds[user] : bounds[user + 1]]`, from 0."""
    bounds, used, size = np.zeros(len(first) + 1, np.int64), np.empty(degree.sum(), np.int32), 0
    for user in range(len(first)):
        for entry in range(first[user], first[user] + degree[user]):
            used[size] = item[partner[entry]] - 1
            size += used[size] >= 0
        bounds[user + 1] = size
    return bounds, used[:size]


@njit(cache=True, nogil=True, fastmath=FAST, error_model="numpy")
def _write_directions(
    out: Floats, nodes: Ids, first: Ids, degree: Ids, partner: Ints, item: Ints, leading: Floats
) -> None:
    """An item's row of `leading`. For any other node, a faded sum of its partners' rows."""
    for i, node in enumerate(nodes):
        row = out[node]
        if item[node]:
            row[:] = leading[item[node]]
            continue
        for entry in range(first[i] + max(0, degree[i] - DIRECTION_PARTNERS), first[i] + degree[i]):
            other = leading[item[partner[entry]]]
            for k in range(len(row)):
                row[k] = np.float32(DIRECTION_DECAY) * row[k] + other[k]
        row /= np.sqrt(np.square(row).sum()) + np.float32(1e-3)


@njit(cache=True, nogil=True, fastmath=FAST)
def _together(bounds: Ids, used: Ints, weight: Floats, x: Floats) -> Floats:
    """M x, where M[a, b] counts the users of both a and b. A busy user counts for less."""
    out, total = np.zeros_like(x), np.empty(RANK, np.float32)
    for user in range(len(bounds) - 1):
        total[:] = 0
        for entry in range(bounds[user], bounds[user + 1]):
            item = np.uint32(used[entry])
            factor = weight[item]
            for k in range(RANK):
                total[k] += factor * x[item, k]
        share = np.float32(max(1, bounds[user + 1] - bounds[user]) ** -0.5)
        for entry in range(bounds[user], bounds[user + 1]):
            item = np.uint32(used[entry])
            factor = share * weight[item]
            for k in range(RANK):
                out[item, k] += factor * total[k]
    return out


@njit(cache=True, nogil=True, fastmath=FAST)
def _follows(
    bounds: Ids, used: Ints, weight: Floats, x: Floats, decay: float, earlier: bool, later: bool
) -> Floats:
    """M x, where M[a, b] counts how often b came a little `earlier` or `later` than a. M is never built."""
    out, trace, fade = np.zeros_like(x), np.empty(RANK, np.float32), np.float32(decay)
    for user in range(len(bounds) - 1):
        for backwards in range(0 if earlier else 1, 2 if later else 1):
            trace[:] = 0
            for step in range(bounds[user + 1] - bounds[user]):
                item = np.uint32(used[bounds[user + 1] - 1 - step if backwards else bounds[user] + step])
                factor = weight[item]
                for k in range(RANK):
                    out[item, k] += factor * trace[k]
                for k in range(RANK):
                    trace[k] = fade * trace[k] + factor * x[item, k]
    return out


@njit(cache=True, fastmath=FAST, error_model="numpy")
def write_profile(
    profile: Floats, traits: Floats, lists: Lists, factors: Factors, node: int, before: int
) -> None:
    """Means over the node's newest partners, for each half-life: [PROFILE_SHAPE] of where they point, and
    [half-lives, traits] of their traits. Partners that came at one time share one weight.
    """
    partner, tie_end, first = lists.partner, lists.tie_end, lists.starts[node]
    item, pointing, _, known, _ = factors
    end = bisect(lists.event, first, lists.ends[node], before)
    profile[:], traits[:] = 0, 0
    for life in range(len(HALF_LIVES)):
        total, placed, tied = np.float32(1e-9), np.float32(1e-9), 0
        for back in range(min(PROFILE_LENGTH, end - first)):
            other = partner[end - 1 - back]
            tied = tied if tie_end[end - 1 - back] == tie_end[end - 1 - tied] else back
            share, row = FADING[tied, life], np.uint32(item[other] if other < len(item) else 0)
            if share < 4e-3:
                break
            total, placed = total + share, placed + share * np.float32(row > 0)
            for trait in range(len(TRAITS)):
                traits[life, trait] += share * known[row, trait]
            for relation in range(len(RELATIONS)):
                for k in range(RANK):
                    profile[relation, life, k] += share * pointing[row, relation, k]
        for trait in range(len(TRAITS)):
            traits[life, trait] /= placed
        for relation in range(len(RELATIONS)):
            for k in range(RANK):
                profile[relation, life, k] /= total
