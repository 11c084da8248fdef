"""The history columns against plain recounts."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest

from tests.graphs import random_graph
from tgn_core.data.history import index_history
from tgn_core.data.kernels import node_slots
from tgn_core.inputs import bursts, habits, pair_history, walks
from tgn_core.inputs.scaling import standardise
from tgn_core.inputs.walks import Rule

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


def written(kernel, width, *arguments):
    out = np.full((len(SRC), 1 + width), np.nan, np.float32)
    kernel(out, 1, *arguments)
    assert np.isnan(out[:, 0]).all()
    assert not node_slots(12).any()
    return out[:, 1:]


@each_shape
def test_counts_and_ages(shape):
    history, t, before, past = setup(shape)
    np.testing.assert_allclose(
        written(pair_history.write_node_history, pair_history.NODE_WIDTH, history, DST, t, before),
        [past.node(node) for node in DST],
    )
    found = written(pair_history.write_pair_history, pair_history.PAIR_WIDTH, history, SRC, DST, t, before)
    expected = [[a == b, *past.direction(a, b), *past.direction(b, a)] for a, b in zip(SRC, DST, strict=True)]
    np.testing.assert_allclose(found, expected)


@each_shape
@pytest.mark.parametrize("rule", [Rule(1, 3.0), Rule(6, 50.0)])
def test_walks(shape, rule):
    history, _, before, past = setup(shape)
    for lists, plain in (history.by_node, past.events), (history.partners, past.met):
        expected = [past.walks(plain, rule, a, b) for a, b in zip(SRC, DST, strict=True)]
        found = written(walks.write_walks, walks.WIDTH, lists, rule, node_slots(12), SRC, DST, before)
        np.testing.assert_allclose(found / walks.UNIT, expected, rtol=1e-5)


@each_shape
def test_habits(shape):
    history, _, before, past = setup(shape)

    def plain(src, dst):
        events = past.events[src][::-1]
        met = [(back, t, incoming) for back, (t, partner, incoming) in enumerate(events) if partner == dst]
        if not met:
            return [habits.ABSENT] * 2 + [0] * 7
        later = [event for event in events if event[0] > met[0][1]]
        follows = [
            back for back, _, _ in met if back + 1 < len(events) and events[back + 1][1] == events[0][1]
        ]
        return [
            *(len({event[part] for event in later}) for part in (1, 0)),
            sum(10 * 0.5 ** (back / habits.HALF_LIVES[-1]) for back in follows),
            *(
                sum(10 * 0.5 ** (back / life) for back, _, incoming in met if incoming == side)
                for side in (False, True)
                for life in habits.HALF_LIVES
            ),
        ]

    found = written(habits.write_habits, habits.PAIR_WIDTH, history.by_node, node_slots(12), SRC, DST, before)
    np.testing.assert_allclose(found, [plain(a, b) for a, b in zip(SRC, DST, strict=True)], rtol=1e-5)
    found = written(habits.write_activity, habits.NODE_WIDTH, history.by_node, DST, before)
    windows = [slice(max(0, before[0] - size), before[0]) for size in habits.WINDOWS]
    counts = [[(history.src[w] == n).sum() + (history.dst[w] == n).sum() for w in windows] for n in DST]
    np.testing.assert_array_equal(found, counts)


@pytest.mark.parametrize("shape", [{"times": 3_000}, {"times": 9}, {"directed": False}], ids=str)
@pytest.mark.parametrize("event", [100, 4_900])  # at first some nodes have no events, and later over LATEST
def test_bursts(shape, event):
    graph = random_graph(events=5_000, nodes=len(SRC) * 2, **shape)
    graph = replace(graph, dst=np.where(np.arange(5_000) % 7, graph.dst, graph.src))
    history, past = index_history(graph), Past(graph, graph.t[event])

    def plain(node):
        events, older = [], np.inf
        for t, partner, incoming in past.events[node]:
            age, kind = (past.times > t).sum(), "loop" if partner == node else "in" if incoming else "out"
            events.append((age, kind, older - age > bursts.PAUSE))
            older = age
        events = events[-bursts.LATEST :]
        ages = {kind: [age for age, other, _ in events if other == kind] for kind in ("out", "in", "loop")}
        own = [age for age, kind, begins in events if begins and kind == "out"]
        drawn = [age for age, kind, begins in events if begins and kind != "out"]
        return [
            *(sum(10 * half / (half + age) for age in ages[kind]) for kind in ages for half in (30, 1_000)),
            *(len(ages["loop"]), min(ages["loop"], default=1e8), bool(events) and events[-1][1] == "in"),
            *(min(own + drawn, default=1e8), len(own), len(drawn)),
            *(sum(10_000 / (1_000 + age) for age in drawn), min(drawn, default=1e8)),
        ]

    nodes, before = np.arange(len(SRC)), np.full(len(SRC), len(past.times))
    found = written(bursts.write_bursts, bursts.NODE_WIDTH, history.by_node, nodes, before)
    np.testing.assert_allclose(found, [plain(node) for node in nodes], rtol=1e-5)


def test_the_quick_logarithm_is_numpys():
    values = np.float32([sign * 10.0**power for sign in (1, -1) for power in np.linspace(-4, 11, 500)])
    standardise(columns := values.reshape(-1, 5).copy(), None)
    np.testing.assert_allclose(
        columns.ravel(), np.sign(values) * np.log1p(np.abs(values)), rtol=3e-7, atol=1e-7
    )
