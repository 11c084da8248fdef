from collections import Counter
from dataclasses import replace
from datetime import date

import numpy as np
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from tests.graphs import make_graph, random_graph, scores_on_test, small_config
from tgn_core.data.history import index_history
from tgn_core.engine.loader import training_steps
from tgn_core.engine.trainer import Trainer
from tgn_core.inputs.messages import update_points
from tgn_core.protocol import evaluator as evaluator_module
from tgn_core.protocol.evaluator import Evaluator
from tgn_core.protocol.metrics import average_precision, roc_auc
from tgn_core.protocol.negatives import NONE, Pool, first_meetings, historical_negatives, random_negatives
from tgn_core.protocol.rules import CASES, PROTOCOLS
from tgn_core.protocol.splits import period_ends, split_graph
from tgn_core.support.errors import TgnError

each_protocol = pytest.mark.parametrize("name", PROTOCOLS)
each_shape = pytest.mark.parametrize(
    "shape", [{}, {"times": 25}, {"sources": 40}, {"times": 25, "directed": False}], ids=str
)


def protocol_of(graph, name="strict"):
    split = split_graph(graph, hidden_share=PROTOCOLS[name].hidden_share)
    return Evaluator(graph, split, split.test, name), split


def growing_graph(**shape):
    """New destinations keep appearing, and there is no self-loop."""
    graph = random_graph(events=900, nodes=70, **shape)
    dst = np.where(np.arange(900) % 10 == 0, 70 + np.arange(900) // 18, graph.dst)
    kept, sources = graph.src != dst, shape.get("sources")
    return make_graph(
        graph.src[kept], dst[kept], graph.t[kept], 120, sources=sources, directed=graph.directed
    )


def known_at(graph, t):
    return {*graph.dst[graph.t < t], *([] if graph.bipartite else graph.src[graph.t < t])}


def allowed(graph, name, event, among=slice(None)):
    """The destinations that may stand against an event, as the manual words it."""
    src, t = graph.src[event], graph.t[event]
    nodes = known_at(graph, t) if name == "strict" else {dst for _, dst in pairs_in(graph, among)}
    if name != "dyglib":
        nodes -= {dst for other, dst in pairs_in(graph, graph.t == t) if other == src}
    return nodes - {src} if name in ("strict", "version1") else nodes


def is_scored(graph, name, event):
    return name != "strict" or graph.dst[event] in known_at(graph, graph.t[event])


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
    split, cuts = split_graph(graph, hidden_share=0.1), np.quantile(graph.t, [0.7, 0.85])
    visible = ~(split.unseen[graph.src] | split.unseen[graph.dst])
    assert split.unseen.sum() == 7
    assert split.train.tolist() == np.flatnonzero((graph.t <= cuts[0]) & visible).tolist()
    assert split.validation.tolist() == np.flatnonzero((graph.t > cuts[0]) & (graph.t <= cuts[1])).tolist()
    assert split.test.tolist() == np.flatnonzero(graph.t > cuts[1]).tolist()


def test_by_default_nobody_is_hidden():
    split = split_graph(random_graph())
    assert split.train.tolist() == list(range(split.validation[0]))


@pytest.mark.parametrize(
    ("split", "ends"),
    [
        ("0.8,0.1,0.1", (80, 90)),
        ("60, 20, 20", (60, 80)),
        ((0.5, 0.25, 0.25), (50, 75)),
        ("2020-02-01,2020-03-01", (31, 60)),
        ((date(2020, 1, 11), 1_577_836_800 + 20 * 86_400), (10, 20)),
    ],
)
def test_a_split_is_shares_or_dates(split, ends):
    days = make_graph(np.arange(100) % 5, np.arange(100) % 7, 1_577_836_800 + 86_400 * np.arange(100), 7)
    assert period_ends(replace(days, clock="unix"), small_config(split=split).split) == ends


@pytest.mark.parametrize("split", ["0.7,0.85", "0.5,0.2,0.2", "0.7", "1,0,0", "400,200", "5,99999", "a,b"])
def test_an_unclear_split_is_refused(split):
    with pytest.raises(TgnError, match="--split"):
        split_graph(random_graph(), split)


@each_protocol
@each_shape
def test_negatives_keep_the_rules(shape, name):
    graph = growing_graph(**shape)
    protocol, split = protocol_of(graph, name)
    inductive = [event for event in split.test if split.unseen[[graph.src[event], graph.dst[event]]].any()]
    for setting, kind in CASES:
        events, src, dst = protocol.negatives((setting, kind))
        assert events.tolist() == (inductive if setting == "inductive" else split.test.tolist())
        for start in range(0, len(events), 200) if kind == "historical" else ():
            chunk = slice(start, start + 200)
            drawn = {
                pair
                for pair in zip(src[chunk].tolist(), dst[chunk].tolist(), strict=True)
                if NONE not in pair
            }
            assert drawn <= pairs_in(graph, graph.t < graph.t[events[start]]) - pairs_in(graph, events[chunk])
        for event, pair in zip(events, zip(src, dst, strict=True), strict=True):
            if not is_scored(graph, name, event):
                assert pair[1] == NONE
            elif kind == "random":
                assert pair[0] == graph.src[event]
                assert pair[1] in allowed(
                    graph, name, event, events if setting == "inductive" else slice(None)
                )
            else:
                assert pair not in pairs_in(graph, graph.t == graph.t[event])


def test_dyglibs_negatives_may_be_true_edges():
    protocol, split = protocol_of(graph := random_graph(events=20_000, nodes=5), "dyglib")
    assert (protocol.negatives().dst == graph.dst[split.test]).mean() == pytest.approx(0.2, abs=0.02)


def test_new_destinations_are_counted_and_not_scored():
    protocol, split = protocol_of(graph := growing_graph())
    new = [not is_scored(graph, "strict", event) for event in split.test]
    assert protocol.classify(arbitrary_scorer)["transductive"]["random"]["unscored"] == sum(new) > 5
    assert protocol.describe()["new_destination_share"] == pytest.approx(np.mean(new))


def test_historical_figures_are_marked_where_pairs_never_repeat():
    once = make_graph(np.arange(900) % 30, 30 + np.arange(900) % 31, np.arange(900), 61, sources=30)
    marks = [protocol_of(g)[0].classify(arbitrary_scorer)["transductive"] for g in (once, random_graph())]
    assert [[mark[kind].get("trivial") for kind in mark] for mark in marks] == [[None, True], [None, None]]


@each_shape
def test_training_candidates_never_occur_at_their_time_and_never_name_a_hidden_node(shape):
    graph = random_graph(events=900, nodes=70, **shape)
    trainer = Trainer(graph, small_config(hidden_share=0.1))
    drawn = trainer.loader.sampler.draw(np.arange(len(trainer.split.train)), np.random.default_rng(0))
    assert drawn.mask.any(axis=0).all()
    assert not trainer.split.unseen[[drawn.src[drawn.mask], drawn.dst[drawn.mask]]].any()
    for t, src, dst, mask in zip(graph.t[trainer.split.train], *drawn[:3], strict=True):
        happening = pairs_in(graph, graph.t == t)
        assert [pair in happening for pair in zip(src[mask], dst[mask], strict=True)].count(True) == 1
        assert len(set(dst[:-1][mask[:-1]])) == mask[:-1].sum()


def test_random_negatives_are_uniform_over_the_possible_ones():
    history = index_history(make_graph([0, 0], [1, 2], [5, 5], 6))
    drawn = random_negatives(
        history,
        np.zeros(6_000, np.int64),
        Pool(np.arange(6), np.full(6, NONE), 9),
        1,
        np.random.default_rng(0),
    )
    assert Counter(drawn[:, 0].tolist()) == pytest.approx({3: 2_000, 4: 2_000, 5: 2_000}, rel=0.06)


def test_an_event_with_no_possible_negative_is_counted_and_not_scored():
    # Every fifth moment, node 0 meets both destinations at once.
    t = np.sort(np.concatenate([np.arange(100), np.arange(0, 100, 5)]))
    graph = make_graph(np.zeros(120), 1 + np.arange(120) % 2, t, 3, sources=1)
    protocol, split = protocol_of(graph)
    crowded = graph.t % 5 == 0
    assert (protocol.negatives().dst == NONE).tolist() == crowded[split.test].tolist()
    trainer = Trainer(graph, small_config())
    assert trainer.train_epoch(1)["train_events"] == (~crowded[split.train]).sum()
    assert scores_on_test(trainer)["transductive"]["random"]["unscored"] == crowded[split.test].sum()


def arbitrary_scorer(src, dst, t):
    return (src * 7 + dst * 13 + t) % 11


def test_figures_are_means_over_chunks_of_200():
    graph = random_graph(events=3_500, nodes=70)
    protocol, _ = protocol_of(graph, "dyglib")
    found = protocol.classify(arbitrary_scorer)
    for setting, kind in CASES:
        events, src, dst = protocol.negatives((setting, kind))
        true = arbitrary_scorer(graph.src[events], graph.dst[events], graph.t[events])
        scores = np.stack([true, arbitrary_scorer(src, dst, graph.t[events])], axis=1)
        chunks = [scores[start : start + 200] for start in range(0, len(events), 200)]
        expected = np.mean([average_precision_score([1, 0] * len(chunk), chunk.ravel()) for chunk in chunks])
        assert found[setting][kind]["ap"] == pytest.approx(expected)


@each_protocol
@each_shape
def test_mrr_equals_brute_force(shape, name):
    graph = growing_graph(**shape)
    (protocol, split), ranks = protocol_of(graph, name), []
    for event in (event for event in split.test if is_scored(graph, name, event)):
        src, dst, t = graph.src[event], graph.dst[event], graph.t[event]
        true = arbitrary_scorer(src, dst, t)
        others = [arbitrary_scorer(src, other, t) for other in allowed(graph, name, event) - {dst}]
        ranks.append(1 + sum(1 if other > true else 0.5 * (other == true) for other in others))
    expected = {"mrr": np.mean(1 / np.array(ranks)), "hits_at_10": np.mean(np.array(ranks) <= 10)}
    found = protocol.rank({"rule": arbitrary_scorer}).figures("rule")
    assert found == pytest.approx(expected | {"ranked": len(ranks)})


def test_mrr_equals_that_of_tgbs_evaluator(pyg):
    from tgb.linkproppred.evaluate import Evaluator as TgbEvaluator

    protocol, split = protocol_of(graph := growing_graph(sources=40, times=200), "tgb")
    peer, found = TgbEvaluator("tgbl-wiki"), []
    for event in split.test:
        src, t, others = graph.src[event], graph.t[event], np.array(list(allowed(graph, "tgb", event)))
        true, wrong = (arbitrary_scorer(src, dst, t) for dst in (graph.dst[[event]], others))
        found.append(peer.eval({"y_pred_pos": true, "y_pred_neg": wrong, "eval_metric": ["mrr"]})["mrr"])
    assert protocol.rank({"": arbitrary_scorer}).figures("")["mrr"] == pytest.approx(np.mean(found), rel=1e-6)


@pytest.mark.parametrize(("name", "others"), [("strict", 10), ("tgb", 69)])
def test_negatives_are_sampled_in_a_large_graph_unless_the_protocol_takes_all(name, others, monkeypatch):
    monkeypatch.setattr(evaluator_module, "RANK_ALL_UP_TO", 20)
    monkeypatch.setattr(evaluator_module, "SAMPLED_NEGATIVES", 10)
    protocol, _ = protocol_of(random_graph(nodes=70, events=900, times=10**7), name)
    ranks = protocol.rank({"flat": lambda src, dst, t: 0 * t})
    assert ranks.figures("flat")["mrr"] == pytest.approx(1 / (1 + others / 2))


@pytest.mark.parametrize(
    ("scorer", "message"), [(lambda *_: [1.0], "shape"), (lambda s, d, t: t * np.nan, "finite")]
)
def test_a_broken_scoring_function_is_refused(scorer, message):
    with pytest.raises(TgnError, match=message):
        protocol_of(random_graph())[0].classify(scorer)


def test_a_growing_pool_is_ranked_whole_until_it_is_too_large(monkeypatch):
    monkeypatch.setattr(evaluator_module, "RANK_ALL_UP_TO", 115)
    monkeypatch.setattr(evaluator_module, "SAMPLED_NEGATIVES", 10)
    protocol, _ = protocol_of(graph := growing_graph(times=10**7))
    ranks = protocol.rank({"flat": lambda src, dst, t: 0 * t})
    sizes = [len(known_at(graph, graph.t[event])) for event in ranks.events]
    expected = [size - 2 if size <= 116 else 10 for size in sizes]
    assert (2 * ranks.by_scorer["flat"] - 2).tolist() == expected
    assert min(expected) == 10 < max(expected)


def test_a_long_period_is_ranked_on_a_fair_sample():
    graph = random_graph(events=20_000, nodes=30)
    protocol, split = protocol_of(graph)
    halfway = np.median(graph.t[split.test])
    true_ones = set(zip(graph.src.tolist(), graph.dst.tolist(), graph.t.tolist(), strict=True))

    def right_until_halfway(src, dst, t):
        return np.array([pair in true_ones for pair in zip(src, dst, t, strict=True)]) * np.sign(halfway - t)

    whole, sample, again = (
        protocol.rank({"": right_until_halfway}, most).figures("") for most in (0, 900, 900)
    )
    assert (whole["ranked"], sample["ranked"]) == (len(split.test), 900)
    assert whole["hits_at_10"] == pytest.approx(0.5, abs=0.01)
    assert sample == again
    assert sample["mrr"] == pytest.approx(whole["mrr"], abs=0.05)


@pytest.mark.parametrize("batch_size", [1, 7, 50, 10_000])
@pytest.mark.parametrize("times", [3, 30, 3_000])
def test_steps_score_every_event_once_and_commit_only_the_past(batch_size, times):
    graph = random_graph(times=times)
    updated, scored = training_steps(update_points(index_history(graph), batch_size), 300, batch_size)
    assert (updated[0], scored[0], scored[-1]) == (0, 0, graph.num_events)
    assert (
        np.diff(updated).min() >= 0 and 0 < np.diff(scored).min() <= np.diff(scored).max() <= 1.5 * batch_size
    )
    for committed, first in zip(updated[1:], scored[:-1], strict=True):
        assert (graph.t[:committed] < graph.t[first]).all()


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
    pools = [
        Trainer(graph, small_config(preset=preset)).loader.sampler.pool for preset in ("default", "paper")
    ]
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
def test_the_stated_chance_of_a_candidate_is_how_often_it_is_drawn(shape):
    graph = random_graph(events=1_500, nodes=100, **shape)
    sampler = Trainer(graph, small_config(historical_weight=0)).loader.sampler
    drawn = sampler.draw(np.full(20_000, 700), np.random.default_rng(0))
    mask = drawn.mask[:, 1:]
    _, first, count = np.unique(drawn.dst[:, 1:][mask], return_index=True, return_counts=True)
    np.testing.assert_allclose(count / 20_000, np.exp(drawn.log_chance[:, 1:][mask][first]), rtol=0.25)
