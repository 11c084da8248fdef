from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from tests.graphs import make_graph, random_graph, small_config
from tgn_core import protocol as protocol_module
from tgn_core.baselines import edgebank, recency_popularity
from tgn_core.data.batches import Batcher
from tgn_core.data.history import index_history
from tgn_core.data.negatives import NONE, first_meetings, historical_negatives, random_negatives
from tgn_core.data.splits import split_graph
from tgn_core.metrics import average_precision, roc_auc
from tgn_core.protocol import Protocol
from tgn_core.support.errors import TgnError
from tgn_core.trainer import Trainer

each_shape = pytest.mark.parametrize(
    "shape", [{}, {"times": 25}, {"sources": 40}, {"times": 25, "directed": False}], ids=str
)


def protocol_of(graph):
    split = split_graph(graph)
    return Protocol(graph, index_history(graph), split.test, split.unseen), split


def pairs_in(graph, rows):
    pairs = set(zip(graph.src[rows].tolist(), graph.dst[rows].tolist(), strict=True))
    return pairs if graph.directed else pairs | {pair[::-1] for pair in pairs}


@pytest.mark.parametrize("seed", range(10))
def test_ap_and_auc_equal_scikit_learn_with_ties(seed):
    rng = np.random.default_rng(seed)
    positive, negative = rng.integers(1, 3 + 5 * seed, 40), rng.integers(0, 3 + 5 * seed, 55)
    labels, scores = [1] * 40 + [0] * 55, np.append(positive, negative)
    assert average_precision(positive, negative) == pytest.approx(average_precision_score(labels, scores))
    assert roc_auc(positive, negative) == pytest.approx(roc_auc_score(labels, scores))


@each_shape
def test_the_split_follows_time_and_hides_a_tenth_of_the_nodes(shape):
    graph = random_graph(events=2_000, nodes=70, **shape)
    split, cuts = split_graph(graph), np.quantile(graph.t, [0.7, 0.85])
    visible = ~(split.unseen[graph.src] | split.unseen[graph.dst])
    assert split.unseen.sum() == 7
    assert split.train.tolist() == np.flatnonzero((graph.t <= cuts[0]) & visible).tolist()
    assert split.validation.tolist() == np.flatnonzero((graph.t > cuts[0]) & (graph.t <= cuts[1])).tolist()
    assert split.test.tolist() == np.flatnonzero(graph.t > cuts[1]).tolist()


@each_shape
def test_negatives_keep_the_rules(shape):
    graph = random_graph(events=3_000, nodes=70, **shape)
    protocol, split = protocol_of(graph)
    inductive = [event for event in split.test if split.unseen[[graph.src[event], graph.dst[event]]].any()]
    for (setting, kind), (events, src, dst) in protocol.contests.items():
        assert events.tolist() == (inductive if setting == "inductive" else split.test.tolist())
        reached = {dst for _, dst in pairs_in(graph, events if setting == "inductive" else slice(None))}
        for start in range(0, len(events), 200):
            chunk = slice(start, start + 200)
            drawn = set(zip(src[chunk].tolist(), dst[chunk].tolist(), strict=True))
            if kind == "historical":
                assert drawn <= pairs_in(graph, graph.t < graph.t[events[start]]) - pairs_in(
                    graph, events[chunk]
                )
        for event, pair in zip(events, zip(src, dst, strict=True), strict=True):
            assert pair not in pairs_in(graph, graph.t == graph.t[event])
            assert kind == "historical" or (pair[0] == graph.src[event] and pair[1] in reached)


@each_shape
def test_training_candidates_never_occur_at_their_time_and_never_name_a_hidden_node(shape):
    graph = random_graph(events=900, nodes=70, **shape)
    trainer = Trainer(graph, small_config())
    drawn = trainer.sampler.draw(np.arange(len(trainer.split.train)), np.random.default_rng(0))
    assert drawn.real.any(axis=0).all()
    assert not trainer.split.unseen[[drawn.src, drawn.dst]].any()
    for src, dst, t, real, _ in zip(*drawn, strict=True):
        happening = pairs_in(graph, graph.t == t[0])
        assert [pair in happening for pair in zip(src[real], dst[real], strict=True)].count(True) == 1


def test_random_negatives_are_uniform_over_the_possible_ones():
    history = index_history(make_graph([0, 0], [1, 2], [5, 5], 6))
    drawn = random_negatives(
        history, np.zeros(6_000, np.int64), np.arange(6), 1, False, np.random.default_rng(0)
    )
    assert Counter(drawn[:, 0].tolist()) == pytest.approx({3: 2_000, 4: 2_000, 5: 2_000}, rel=0.06)


def test_an_event_with_no_possible_negative_is_counted_and_not_scored():
    # Every fifth moment, node 0 meets both destinations at once.
    t = np.sort(np.concatenate([np.arange(100), np.arange(0, 100, 5)]))
    graph = make_graph(np.zeros(120), 1 + np.arange(120) % 2, t, 3, sources=1)
    protocol, split = protocol_of(graph)
    crowded = graph.t % 5 == 0
    assert (protocol.contests["transductive", "random"].dst == NONE).tolist() == crowded[split.test].tolist()
    trainer = Trainer(graph, small_config())
    assert trainer.train_epoch(1)["train_events"] == (~crowded[split.train]).sum()
    assert trainer.test()["transductive"]["random"]["unscored"] == crowded[split.test].sum()


def arbitrary_scorer(src, dst, t):
    return (src * 7 + dst * 13 + t) % 11


def test_figures_are_means_over_chunks_of_200():
    graph = random_graph(events=3_500, nodes=70)
    protocol, _ = protocol_of(graph)
    found = protocol.classify(arbitrary_scorer)
    for (setting, kind), (events, src, dst) in protocol.contests.items():
        true = arbitrary_scorer(graph.src[events], graph.dst[events], graph.t[events])
        scores = np.stack([true, arbitrary_scorer(src, dst, graph.t[events])], axis=1)
        chunks = [scores[start : start + 200] for start in range(0, len(events), 200)]
        expected = np.mean([average_precision_score([1, 0] * len(chunk), chunk.ravel()) for chunk in chunks])
        assert found[setting][kind]["ap"] == pytest.approx(expected)


@each_shape
def test_mrr_equals_brute_force(shape):
    graph = random_graph(events=800, nodes=70, **shape)
    protocol, split = protocol_of(graph)
    reached, ranks = {dst for _, dst in pairs_in(graph, slice(None))}, []
    for src, dst, t in zip(graph.src[split.test], graph.dst[split.test], graph.t[split.test], strict=True):
        true, happening = arbitrary_scorer(src, dst, t), pairs_in(graph, graph.t == t)
        rivals = [arbitrary_scorer(src, other, t) for other in reached if (src, other) not in happening]
        ranks.append(1 + sum(1 if rival > true else 0.5 * (rival == true) for rival in rivals))
    expected = {"mrr": np.mean(1 / np.array(ranks)), "hits_at_10": np.mean(np.array(ranks) <= 10)}
    assert protocol.rank({"rule": arbitrary_scorer})["rule"] == pytest.approx(
        expected | {"ranked": len(ranks)}
    )


def test_rivals_are_sampled_in_a_large_graph(monkeypatch):
    monkeypatch.setattr(protocol_module, "RANK_ALL_UP_TO", 20)
    monkeypatch.setattr(protocol_module, "RIVALS_SAMPLED", 10)
    protocol, _ = protocol_of(random_graph(nodes=70))
    assert protocol.rank({"flat": lambda src, dst, t: 0 * t})["flat"]["mrr"] == pytest.approx(1 / 6)


def test_a_long_period_is_ranked_on_a_fair_sample():
    graph = random_graph(events=20_000, nodes=30)
    protocol, split = protocol_of(graph)
    halfway = np.median(graph.t[split.test])
    true_ones = set(zip(graph.src.tolist(), graph.dst.tolist(), graph.t.tolist(), strict=True))

    def right_until_halfway(src, dst, t):
        return np.array([pair in true_ones for pair in zip(src, dst, t, strict=True)]) * np.sign(halfway - t)

    whole, sample, again = (protocol.rank({"": right_until_halfway}, most)[""] for most in (0, 900, 900))
    assert (whole["ranked"], sample["ranked"]) == (len(split.test), 900)
    assert whole["hits_at_10"] == pytest.approx(0.5, abs=0.01)
    assert sample == again
    assert sample["mrr"] == pytest.approx(whole["mrr"], abs=0.05)


@each_shape
def test_baselines_equal_brute_force(shape):
    graph = random_graph(events=500, nodes=50, **shape)
    history, now = index_history(graph), graph.t[400]
    src, dst = np.divmod(np.arange(2_500), 50)
    last_met = {pair: t for event, t in enumerate(graph.t) if t < now for pair in pairs_in(graph, [event])}
    degree = Counter([*graph.src[graph.t < now], *graph.dst[graph.t < now]])
    pairs = list(zip(src, dst, strict=True))
    bank, rule = (partial(f, history)(src, dst, np.full(2_500, now)) for f in (edgebank, recency_popularity))
    assert bank.tolist() == [pair in last_met for pair in pairs]
    order = [
        (1, last_met[a, b]) if (a, b) in last_met else (0, (1 + degree[a]) * (1 + degree[b]))
        for a, b in pairs
    ]
    assert np.argsort(rule, kind="stable").tolist() == sorted(range(2_500), key=order.__getitem__)


@pytest.mark.parametrize("batch_size", [1, 7, 50, 10_000])
@pytest.mark.parametrize("times", [3, 30, 3_000])
def test_steps_score_every_event_once_and_commit_only_the_past(batch_size, times):
    graph = random_graph(times=times)
    committed = scored = 0
    for commit, score in Batcher(graph, small_config(batch_size=batch_size)).steps():
        assert (commit.start, score.start) == (committed, scored)
        assert 0 < score.stop - score.start <= 1.5 * batch_size
        assert (graph.t[: commit.stop] < graph.t[score.start]).all()
        committed, scored = commit.stop, score.stop
    assert scored == graph.num_events


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        (make_graph([0, 1], [1, 0], [1, 2], 2), "too small to split"),
        (random_graph(times=1), "1 distinct times"),
        (make_graph(np.arange(90) % 5, np.full(90, 5), np.arange(90), 6, sources=5), "more destinations"),
    ],
)
def test_a_graph_that_cannot_be_trained_on_is_refused(graph, message):
    with pytest.raises(TgnError, match=message):
        Trainer(graph, small_config())


def test_the_default_preset_learns_that_some_nodes_are_never_a_destination():
    graph = replace(random_graph(sources=10), is_destination=None)
    pools = [Trainer(graph, small_config(preset=preset)).sampler.pool for preset in ("default", "paper")]
    assert pools[0].min() < 10 <= pools[1].min()


def test_a_rare_historical_negative_is_found_among_snapshots():
    # Each snapshot repeats 400 pairs, but the first has one more.
    dst = np.concatenate([[401], np.tile(np.arange(1, 401), 3)])
    history = index_history(make_graph(0 * dst, dst, np.append(0, np.arange(3).repeat(400)), 402))
    drawn = historical_negatives(
        history, np.arange(401, 1_201), first_meetings(history), np.random.default_rng(0)
    )
    assert set(drawn[1].tolist()) == {401}


@each_shape
def test_the_stated_rate_of_a_candidate_is_how_often_it_is_drawn(shape):
    graph = random_graph(events=1_500, nodes=50, **shape)
    sampler = Trainer(graph, small_config(historical_weight=0)).sampler
    drawn = sampler.draw(np.full(20_000, 700), np.random.default_rng(0))
    real = drawn.real[:, 1:]
    _, first, count = np.unique(drawn.dst[:, 1:][real], return_index=True, return_counts=True)
    np.testing.assert_allclose(count / 20_000, np.exp(drawn.log_rate[:, 1:][real][first]), rtol=0.25)
