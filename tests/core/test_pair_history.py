"""The history columns against plain recounts."""

from collections import defaultdict

import numpy as np
import pytest

from tests.graphs import random_graph
from tgn_core.data import pair_history as columns
from tgn_core.data.history import index_history
from tgn_core.data.walks import Rule, count_walks

each_shape = pytest.mark.parametrize("shape", [{}, {"times": 9}, {"times": 30, "directed": False}], ids=str)
SRC, DST = np.divmod(np.arange(144), 12)


class Past:
    def __init__(self, graph, now):
        self.now, self.times = now, graph.t[graph.t < now]
        self.events, self.met = defaultdict(list), defaultdict(list)  # (time, partner, incoming)
        for src, dst, t in zip(graph.src, graph.dst, self.times, strict=False):
            for node, entry in (src, (t, dst, False)), (dst, (t, src, graph.directed)):
                self.events[node].append(entry)
                if entry[1] not in [partner for _, partner, _ in self.met[node]]:
                    self.met[node].append(entry)

    def ages(self, events, *places):
        ages = []
        for place in places:
            known = -len(events) <= place < len(events)
            ages += (
                [self.now - events[place][0], (self.times > events[place][0]).sum()] if known else [1e10, 1e8]
            )
        return ages

    def node(self, node):
        events = self.events[node]
        sent, received = ([event for event in events[-20:] if event[2] == side] for side in (False, True))
        return [
            *(len(events), len(self.met[node]), len(received)),
            *self.ages(events, 0) + self.ages(sent, -1) + self.ages(received, -1),
            *self.ages(events, -1, -2, -3, -5, -10, -20, -50) + self.ages(self.met[node], -1, -3, -10),
        ]

    def direction(self, src, dst):
        events = [event for event in self.events[src] if event[1:] == (dst, False)]
        return [len(events), *self.ages(events, 0, -1, -2, -3, -6)]

    def walks(self, lists, rule, src, dst):
        def steps(node):
            latest = lists[node][-rule.latest :]
            return [(to, rule.half_life / (rule.half_life + (self.times > t).sum())) for t, to, _ in latest]

        def longer(weight, fade, via):
            return weight * [1, fade, 1 / len(lists[via])]

        one = [(to, np.array([1, fade, 1])) for to, fade in steps(src) if to != src]
        two = [(to, longer(weight, fade, via)) for via, weight in one for to, fade in steps(via) if to != src]
        groups = [[weight for to, weight in reach if to == dst] for reach in (one, two)]
        groups.append([np.array([1, fade, 1]) for to, fade in steps(dst) if to == src])
        for reach in one, two:
            groups.append([longer(w, fade, via) for via, fade in steps(dst) for to, w in reach if to == via])
        return np.ravel([sum(group, np.zeros(3)) for group in groups])


def setup(shape):
    graph = random_graph(events=400, nodes=12, **shape)
    history, t = index_history(graph), np.full(len(SRC), graph.t[330])
    return history, t, history.events_before(t), Past(graph, t[0])


@each_shape
def test_counts_and_ages(shape):
    history, t, before, past = setup(shape)
    np.testing.assert_allclose(
        columns.node_history(history, DST, t, before), [past.node(node) for node in DST]
    )
    found = columns.pair_history(history, SRC, DST, t, before)
    expected = [[a == b, *past.direction(a, b), *past.direction(b, a)] for a, b in zip(SRC, DST, strict=True)]
    assert found.shape[1] == columns.PAIR_WIDTH
    np.testing.assert_allclose(found[:, : len(expected[0])], expected)


@each_shape
@pytest.mark.parametrize("rule", [Rule(1, 3.0), Rule(6, 50.0)])
def test_walks(shape, rule):
    history, _, before, past = setup(shape)
    for lists, plain in (history.by_node, past.events), (history.acquaintances, past.met):
        expected = [past.walks(plain, rule, a, b) for a, b in zip(SRC, DST, strict=True)]
        np.testing.assert_allclose(count_walks(lists, rule, SRC, DST, before), expected, rtol=1e-5)
