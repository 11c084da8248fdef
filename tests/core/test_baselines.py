from collections import Counter

import numpy as np
import pytest

import pipeline
from tests.core.test_protocol import each_shape, pairs_in, protocol_of
from tests.graphs import habitual_graph, random_graph, taste_graph
from tgn_core import load_graph
from tgn_core.data.history import count_recent_events, index_history
from tgn_core.protocol.baselines import baselines


@each_shape
def test_edgebank_and_recency_equal_brute_force(shape):
    graph = random_graph(events=500, nodes=50, **shape)
    rules, now = baselines(protocol_of(graph)[0]), graph.t[480]
    src, dst = np.divmod(np.arange(2_500), 50)
    last_met = {pair: t for event, t in enumerate(graph.t) if t < now for pair in pairs_in(graph, [event])}
    degree = Counter([*graph.src[graph.t < now], *graph.dst[graph.t < now]])
    pairs = list(zip(src, dst, strict=True))
    bank, rule = (rules[name](src, dst, np.full(2_500, now)) for name in ("edgebank", "recency_popularity"))
    assert bank.tolist() == [pair in last_met for pair in pairs]
    order = [
        (1, last_met[a, b]) if (a, b) in last_met else (0, (1 + degree[a]) * (1 + degree[b]))
        for a, b in pairs
    ]
    assert np.argsort(rule, kind="stable").tolist() == sorted(range(2_500), key=order.__getitem__)


@pytest.mark.parametrize("name", ["dyglib", "tgb"])
def test_the_published_edgebank_lags_and_lacks_the_hidden_edges(name):
    graph = random_graph(events=4_000, nodes=90, times=10**9)
    protocol, split = protocol_of(graph, name)
    src, dst = np.divmod(np.arange(8_100), 90)
    known = pairs_in(graph, np.concatenate([split.train, split.validation, split.test[:200]]))
    found = baselines(protocol)["edgebank"](src, dst, np.full(8_100, graph.t[split.test[399]]))
    assert found.tolist() == [pair in known for pair in zip(src, dst, strict=True)]


def mrr_of_baselines(graph, name="strict", events=3_000):
    protocol = protocol_of(graph, name)[0]
    ranks = protocol.rank(baselines(protocol), events)
    return {rule: ranks.figures(rule)["mrr"] for rule in ranks.by_scorer}


def test_popularity_learns_whether_partners_repeat():
    repeating, once = mrr_of_baselines(habitual_graph()), mrr_of_baselines(taste_graph())
    assert repeating["popularity"] > 0.8
    assert once["popularity"] > 1.2 * once["recency_popularity"]
    assert once["item_to_item"] > 3 * once["popularity"]


@pytest.mark.parametrize(
    ("source", "file", "ap"),
    [("jodie", "jodie/wikipedia.csv.gz", 0.9037), ("table", "tables/CollegeMsg.txt.gz", 0.762)],
)
def test_edgebank_gets_its_published_figures(source, file, ap, real_data, tmp_path):
    graph = load_graph(pipeline.build(source, real_data / file, tmp_path / "data"))
    protocol = protocol_of(graph, "dyglib")[0]
    found = protocol.classify(baselines(protocol)["edgebank"])["transductive"]["random"]["ap"]
    assert found == pytest.approx(ap, abs=0.01)
    if source == "jodie":
        protocol = protocol_of(graph, "tgb")[0]
        ranks = protocol.rank({"": baselines(protocol)["edgebank"]})
        assert ranks.figures("")["mrr"] == pytest.approx(0.495, abs=0.01)


def test_the_best_baseline_on_movielens_is_hard_to_beat(real_data, tmp_path):
    file, columns = real_data / "reviews/ml-100k/u.data.gz", {"src": "0", "dst": "1", "time": "3"}
    graph = load_graph(pipeline.build("table", file, tmp_path / "data", bipartite=True, **columns))
    assert max(mrr_of_baselines(graph).values()) >= 0.07


@pytest.mark.parametrize("window", [1, 7, 1_000])
@pytest.mark.parametrize("ascending", [False, True])
def test_recent_events_equal_a_plain_count(window, ascending):
    graph, rng = random_graph(), np.random.default_rng(0)
    node, before = rng.integers(graph.num_nodes, size=3_000), rng.integers(graph.num_events + 1, size=3_000)
    before, slots = np.sort(before) if ascending else before, np.zeros(graph.num_nodes, np.int32)
    ends = np.column_stack([graph.src, graph.dst])
    expected = [
        (ends[max(0, now - window) : now] == each).sum() for each, now in zip(node, before, strict=True)
    ]
    assert count_recent_events(index_history(graph).by_node, slots, node, before, window).tolist() == expected
    assert not slots.any()
