"""A few hundred plausible partners for each node, so that the model need not score every pair."""

from collections.abc import Callable

import numpy as np
from numba import njit

from tgn_core.data.graph import Floats, Ids, Mask
from tgn_core.data.history import History, Ints, Lists, bisect, count_events
from tgn_core.data.kernels import node_slots
from tgn_core.data.taste import HALF_LIVES, PROFILE_SHAPE, TRAITS, Factors, write_profile
from tgn_core.inputs.builder import InputBuilder
from tgn_core.inputs.content import COMPONENTS, Codes
from tgn_core.protocol.negatives import NONE

# How many come from each place, for a top 10.
PARTNERS, WALKS, TASTE, CONTENT, POPULAR = 100, 100, 100, 50, 150
SEARCHED = 8_192  # the most active candidates, among which taste and content look
ACTIVITY_WINDOW = 100_000  # events
OWN_EVENTS, BRANCHES = 2_000, 16  # a node's latest events that count, and the steps from each node of a walk


def shortlist_size(top: int) -> int:
    """The most candidates that a node gets."""
    return _scale(top) * (PARTNERS + WALKS + TASTE + CONTENT + POPULAR)


def _scale(top: int) -> int:
    return max(1, round((top / 10) ** 0.75))


class Shortlister:
    """Picks among `candidates` by their history among the first `before` events.

    `popular` are the candidates in the order in which the model likes them for nodes at large.
    """

    def __init__(self, builder: InputBuilder, candidates: Ids, popular: Ids, before: int, top: int) -> None:
        self.builder, self.before, self.scale = builder, before, _scale(top)
        self.popular, history = popular, builder.history
        self.is_candidate = np.zeros(builder.graph.num_nodes, bool)
        self.is_candidate[candidates] = True
        total, earlier = (
            count_events(history.by_node, candidates, np.full(len(candidates), events))
            for events in (before, before - ACTIVITY_WINDOW)
        )
        activity = total - earlier + 0.1 * total
        order = np.argsort(-activity, kind="stable")[:SEARCHED]
        self.active, self.weight = candidates[order], np.sqrt(activity[order], dtype=np.float32)[:, None]
        # Each search: how many it finds, a function for the nodes' vectors, and the candidates' vectors.
        self.searches: list[tuple[int, Callable[[Ids], Floats], Floats]] = []
        if builder.inputs.taste:
            factors = builder.taste.factors(history, builder.graph.is_destination, before)
            rows = np.append(factors.item, 0)[np.minimum(self.active, len(factors.item))]
            if rows.any():
                vectors = factors.pointed_at[rows].reshape(len(rows), -1) * self.weight
                self.searches.append(
                    (TASTE, lambda n: _tastes(history.partners, factors, n, before), vectors)
                )
        if builder.inputs.content:
            self.searches.append((CONTENT, self._contents, self._contents(self.active)))

    def pick(self, nodes: Ids, new_only: bool) -> Ids:
        """[nodes, width] distinct candidates, and `NONE`. With `new_only`, none that the node has met."""
        history, scale = self.builder.history, self.scale
        found = [np.empty((len(nodes), 0), np.int64)]
        for count, vectors_of, others in self.searches:
            likeness = vectors_of(nodes) @ others.T
            if new_only:
                _rule_out(likeness, history.partners, self._slots(), nodes, self.active, self.before)
            count = min(scale * count, len(self.active))
            found.append(self.active[np.argpartition(likeness, -count, axis=1)[:, -count:]])
        counts = scale * PARTNERS, scale * WALKS, scale * POPULAR
        steps = 3 if self.builder.graph.bipartite else 2
        return _gather(
            history,
            self._slots(),
            self.is_candidate,
            nodes,
            self.before,
            new_only,
            counts,
            steps,
            np.hstack(found),
            self.popular,
        )

    def _contents(self, nodes: Ids) -> Floats:
        sums = _latest_codes(self.builder.history, self.builder.codes, nodes, self.before)
        return sums / np.linalg.norm(sums, axis=1, keepdims=True).clip(min=1)

    def _slots(self) -> Ints:
        return node_slots(self.builder.graph.num_nodes)


@njit(cache=True, nogil=True)
def _tastes(lists: Lists, factors: Factors, nodes: Ids, before: int) -> Floats:
    profile, traits = (
        np.empty(PROFILE_SHAPE, np.float32),
        np.empty((len(HALF_LIVES), len(TRAITS)), np.float32),
    )
    out = np.empty((len(nodes), PROFILE_SHAPE[0] * PROFILE_SHAPE[2]), np.float32)
    for i, node in enumerate(nodes):
        write_profile(profile, traits, lists, factors, node, before)
        out[i] = profile.sum(axis=1).ravel()
    return out


@njit(cache=True, nogil=True)
def _latest_codes(history: History, codes: Codes, nodes: Ids, before: int) -> Floats:
    lists, out = history.by_node, np.zeros((len(nodes), COMPONENTS), np.float32)
    for i, node in enumerate(nodes):
        end = bisect(lists.event, lists.starts[node], lists.ends[node], before)
        for entry in range(max(lists.starts[node], end - BRANCHES), end):
            out[i] += codes[history.row[lists.event[entry]]]
    return out


@njit(cache=True, nogil=True)
def _rule_out(likeness: Floats, lists: Lists, slots: Ints, nodes: Ids, active: Ids, before: int) -> None:
    slots[active] = np.arange(1, len(active) + 1)
    for i, node in enumerate(nodes):
        for entry in range(
            lists.starts[node], bisect(lists.event, lists.starts[node], lists.ends[node], before)
        ):
            if slots[lists.partner[entry]]:
                likeness[i, slots[lists.partner[entry]] - 1] = -np.inf
    slots[active] = 0


@njit(cache=True, nogil=True)
def _gather(
    history: History,
    slots: Ints,
    is_candidate: Mask,
    nodes: Ids,
    before: int,
    new_only: bool,
    counts: tuple[int, int, int],
    steps: int,
    similar: Ids,
    popular: Ids,
) -> Ids:
    """The node itself, its latest partners, the ends of its walks, the `similar` and the `popular`."""
    starts, ends, event, partner, _, _, _ = history.by_node
    met = history.partners
    out = np.full((len(nodes), 1 + sum(counts) + similar.shape[1]), NONE)
    for i, node in enumerate(nodes):
        reached = _walk_ends(met, slots, node, before, steps)
        end = bisect(event, starts[node], ends[node], before)
        latest = partner[max(starts[node], end - OWN_EVENTS) : end][::-1].astype(np.int64)
        known = met.partner[met.starts[node] : bisect(met.event, met.starts[node], met.ends[node], before)]
        if new_only:
            slots[known] = 1
        lists, size = (nodes[i : i + 1].copy(), latest, reached, similar[i].copy(), popular), 0
        for k, most in enumerate((1, counts[0], counts[1], similar.shape[1], counts[2])):
            stop = size + most
            for other in lists[k]:
                if size == stop:
                    break
                if is_candidate[other] and not slots[other]:
                    out[i, size], slots[other] = other, 1
                    size += 1
        slots[out[i, :size]] = 0
        if new_only:
            slots[known] = 0
    return out


@njit(cache=True)
def _walk_ends(lists: Lists, slots: Ints, node: int, before: int, steps: int) -> Ids:
    """Where a random walk along the newest partners may be after `steps`, the likeliest first."""
    starts, ends, event, partner, _, _, _ = lists
    front, chance = np.array([node]), np.ones(1)
    for _ in range(steps):
        front, chance = front[: 4 * BRANCHES], chance[: 4 * BRANCHES]
        reached, total, size = (
            np.empty(len(front) * 2 * BRANCHES, np.int64),
            np.zeros(len(front) * 2 * BRANCHES),
            0,
        )
        for k, via in enumerate(front):
            end = bisect(event, starts[via], ends[via], before)
            for entry in range(max(starts[via], end - 2 * BRANCHES), end):
                if not slots[partner[entry]]:
                    reached[size], slots[partner[entry]] = partner[entry], size + 1
                    size += 1
                total[slots[partner[entry]] - 1] += chance[k] / np.sqrt(
                    (end - starts[via]) * (end - entry + 3)
                )
        slots[reached[:size]] = 0
        order = np.argsort(-total[:size])
        front, chance = reached[order], total[order]
    return front
