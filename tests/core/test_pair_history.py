"""The history columns against plain recounts."""

from collections import defaultdict
from dataclasses import replace
from itertools import groupby, pairwise

import numpy as np
import pytest

from tests.graphs import random_graph
from tgn_core.data.history import index_history
from tgn_core.data.kernels import node_slots
from tgn_core.inputs import bursts, conversations, habits, moments, openings, pair_history, walks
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


def faded(span, ages):
    return sum(10 * (span / (span + age)) ** 2 for age in ages)


@pytest.mark.parametrize("shape", [{"times": 3_000}, {"times": 9}, {"directed": False}], ids=str)
@pytest.mark.parametrize("event", [100, 4_900])
def test_a_nodes_moments(shape, event):
    graph = random_graph(events=5_000, nodes=len(SRC), **shape)
    history, past = index_history(graph), Past(graph, graph.t[event])

    def plain(node):
        events = past.events[node][-moments.NODE_LATEST :]
        groups = [list(group) for _, group in groupby(events, key=lambda event: event[0])]
        ages = [[past.now - group[-1][0] for group in groups if group[-1][2] == way] for way in (False, True)]
        return [
            *(faded(float(span), each) for each in ages for span in moments.NODE_SPANS),
            len(groups),
            sum(earlier[-1][1] == later[0][1] for earlier, later in pairwise(groups)),
            len(groups[-1]) if groups else 0,
        ]

    nodes, t = np.arange(len(SRC)), np.full(len(SRC), past.now)
    asked = history.by_node, nodes, t, history.events_before(t)
    found = written(moments.write_node_moments, moments.NODE_WIDTH, *asked)
    np.testing.assert_allclose(found, [plain(node) for node in nodes], rtol=1e-5)


@each_shape
def test_a_pairs_moments(shape):
    history, t, before, past = setup(shape)
    t = t - np.arange(len(t)) % 2 * (t[0] - past.times[-1]) / 2  # other seconds after the same events

    def plain(src, dst, now):
        times = sorted({t for t, _, _ in past.events[src]}, reverse=True)
        met, columns = [event for event in past.events[src] if event[1] == dst], []
        for way in False, True:
            own = {t for t, _, incoming in met if incoming == way}
            columns += [faded(span, map(times.index, own)) for span in moments.PAIR_SPANS[:4]]
            columns += [faded(span, (now - t for t in own)) for span in moments.PAIR_SPANS[4:]]
        return [*columns, sum(event[0] == met[-1][0] for event in met)]

    asked = history.by_node, node_slots(12), SRC, DST, t, before
    found = written(moments.write_pair_moments, moments.PAIR_WIDTH, *asked)
    np.testing.assert_allclose(found, list(map(plain, SRC, DST, t)), rtol=1e-5)


@pytest.mark.parametrize("shape", [{}, {"times": 60}, {"times": 60, "directed": False}], ids=str)
def test_conversations(shape):
    history, _, before, past = setup(shape)

    def fade(t):
        return 100 / (100 + (past.times > t).sum())

    def plain(src, dst):
        turns = [next(group) for _, group in groupby(past.events[src][::-1], key=lambda event: event[1])]
        columns = np.zeros(conversations.PAIR_WIDTH)
        for t, via, way in turns[: conversations.TURNS]:
            columns[int(way)] += 10 * fade(t) * sum(event[:2] == (t, dst) for event in past.events[via])
            for later, partner, incoming in past.events[via][-conversations.LATEST :]:
                columns[2 + 2 * way + incoming] += 10 * fade(t) * fade(later) * (partner == dst)
        return columns

    asked = history.by_node, node_slots(12), SRC, DST, before
    found = written(conversations.write_conversations, conversations.PAIR_WIDTH, *asked)
    np.testing.assert_allclose(found, list(map(plain, SRC, DST)), rtol=1e-5)


@pytest.mark.parametrize("shape", [{}, {"times": 30}, {"times": 30, "directed": False}], ids=str)
@pytest.mark.parametrize("event", [20, 330])
def test_openings(shape, event):
    graph = random_graph(events=400, nodes=12, **shape)
    history, past, t = index_history(graph), Past(graph, graph.t[event]), np.full(len(SRC), graph.t[event])

    def plain(src, dst):
        found, own = [], 0
        for then, partner, incoming in past.events[src][::-1][: openings.SEARCHED]:
            earlier = [event for event in past.events[partner] if event[0] < then]
            if earlier and not incoming and len(found) < openings.OPENINGS:
                own += earlier[-1][1] == src
                found += [(then - earlier[-1][0], len(earlier), earlier[-1][1])] * int(earlier[-1][1] != src)
        logs = np.log1p(np.reshape(found, (-1, 3))[:, :2])
        columns = [len(found), own, *(np.exp(logs.mean(0)) if found else (0, 0))]
        if not (events := past.events[dst]):
            return columns + [0] * 9
        then, other, _ = events[-1]
        distance = (np.log1p([past.now - then, len(events)]) - logs) * [1, 2]
        turns = [(partner, len(list(group))) for partner, group in groupby(event[1] for event in events)]
        own_events = past.events[other]
        shared = max(place for place, event in enumerate(own_events) if event[1] == dst)
        shared -= other == dst  # a self-loop is listed twice
        return [
            *columns,
            *(10 / (1 + distance**2)).sum(0) / (len(found) + 1),
            sum(followed == other for _, _, followed in found),
            *(len(own_events), past.now - own_events[0][0], len(own_events) - shared),
            *(past.now - own_events[-1][0], turns[-1][1], len(turns) > 1 and turns[-2][0] == src),
        ]

    asked = history.by_node, SRC, DST, t, history.events_before(t)
    found = written(openings.write_openings, openings.PAIR_WIDTH, *asked)
    np.testing.assert_allclose(found, list(map(plain, SRC, DST)), rtol=1e-4)


def test_the_quick_logarithm_is_numpys():
    values = np.float32([sign * 10.0**power for sign in (1, -1) for power in np.linspace(-4, 11, 500)])
    standardise(columns := values.reshape(-1, 5).copy(), None)
    np.testing.assert_allclose(
        columns.ravel(), np.sign(values) * np.log1p(np.abs(values)), rtol=3e-7, atol=1e-7
    )
