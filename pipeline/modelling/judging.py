"""A model on the test period: its scores, how it stands against the baselines, and some of its answers."""

import copy
from typing import Any

import numpy as np
from scipy.special import digamma

from tgn_core.data.graph import Graph, Ids
from tgn_core.engine.replay import Replay
from tgn_core.protocol.baselines import baselines
from tgn_core.protocol.evaluator import Evaluator, Scorer
from tgn_core.protocol.intervals import estimate
from tgn_core.protocol.metrics import ranks
from tgn_core.protocol.negatives import NONE
from tgn_core.protocol.scorecard import Scorecard, chunk_values, rank_values
from tgn_core.protocol.splits import Split
from tgn_core.support.times import format_time

QUICK_PAIRS = 200_000  # fewer than one validation scores
FEWEST_QUICK_EVENTS = 30
EXAMPLES, SUGGESTIONS = 6, 3


def judge(evaluator: Evaluator, replay: Replay, ranked_events: int | None = None) -> dict[str, Any]:
    """The parts of `metrics.json` that come from the test period.

    Without `ranked_events` it is quick: the verdict ranks a small sample, or none where AP is the headline,
    and `test` gets no figure from that.
    """
    figure, is_quick = evaluator.protocol.headline, ranked_events is None
    if ranked_events is None:
        ranked_events = max(FEWEST_QUICK_EVENTS, QUICK_PAIRS // evaluator.ranking_size)
    scorers = baselines(evaluator, replay.builder.taste) | {"model": replay.score}
    cards: dict[str, Scorecard] = {name: {} for name in scorers}
    results: dict[str, Any] = {}
    chance = 0.5

    # Each of the three passes starts from this state, or it would replay all the earlier events.
    replay.seek(evaluator.graph.t[evaluator.events[0]])
    start = copy.deepcopy(replay.state), replay.updated
    for name in ["model"] if is_quick and figure == "mrr" else scorers:
        scores = evaluator.score_pairs(scorers[name])
        results[name], cards[name] = evaluator.summarise(scores), chunk_values(scores)
    if figure == "mrr" or not is_quick:
        replay.restore(*start)
        ranked = evaluator.rank(scorers | {"tie": lambda src, dst, t: np.zeros(len(t))}, ranked_events)
        cards = {name: rank_values(evaluator, ranked, name) | card for name, card in cards.items()}
        if not is_quick:
            results = {name: found | ranked.figures(name) for name, found in results.items()}
        if figure == "mrr" and len(ranked.events):
            chance = _chance_mrr(2 * ranked.by_scorer["tie"] - 1)
    replay.restore(*start)

    ours = cards.pop("model")
    best = max(cards, key=lambda name: cards[name][figure].sum())
    found = {
        "test": results.pop("model") | evaluator.describe(),
        "periods": describe_periods(evaluator.graph, evaluator.split),
        "verdict": {"figure": figure, "baseline": best, "chance": chance, "quick": is_quick},
        "intervals": {name: _intervals(values, cards[best].get(name)) for name, values in ours.items()},
        "examples": _examples(evaluator, replay.score),
    }
    return found if is_quick else found | {"baselines": results, "best_baseline": best}


def _chance_mrr(candidates: np.ndarray) -> float:
    """In a random order of n, the mean reciprocal rank is (1 + 1/2 + ... + 1/n) / n."""
    return float(np.mean((digamma(candidates + 1) + np.euler_gamma) / candidates))


def _intervals(ours: np.ndarray, theirs: np.ndarray | None) -> dict[str, Any]:
    found = {"count": len(ours), "model": estimate(ours)._asdict()}
    if theirs is None:
        return found
    return found | {"baseline": estimate(theirs)._asdict(), "difference": estimate(ours, theirs)._asdict()}


def describe_periods(graph: Graph, split: Split) -> dict[str, Any]:
    return {
        name: {
            "first": format_time(graph.t[events[0]], graph.clock),
            "last": format_time(graph.t[events[-1]], graph.clock),
            "events": len(events),
        }
        for name, events in (
            ("training", split.train),
            ("validation", split.validation),
            ("test", split.test),
        )
    }


def _examples(evaluator: Evaluator, scorer: Scorer) -> list[dict[str, Any]]:
    """A seeded draw of test events, so that misses show as often as they happen."""
    graph, rows = evaluator.graph, []
    for events, negatives in evaluator.ranking_negatives(evaluator.ranked_events(EXAMPLES)):
        for event, others in zip(events, negatives, strict=True):
            candidates = np.append(others[others != NONE], graph.dst[event])  # last, to win no tie
            each = np.full(len(candidates), event)
            scores = scorer(graph.src[each], candidates, graph.t[each])
            source, destination = _labels(graph, np.array([graph.src[event], graph.dst[event]]))
            rows.append(
                {
                    "time": format_time(graph.t[event], graph.clock),
                    "source": source,
                    "destination": destination,
                    "rank": float(ranks(scores[-1:], scores[None, :-1])[0]),
                    "candidates": len(candidates),
                    "top": _labels(graph, candidates[np.argsort(-scores, kind="stable")[:SUGGESTIONS]]),
                }
            )
    return rows


def _labels(graph: Graph, nodes: Ids) -> list[str]:
    return [(graph.names is not None and graph.names[node]) or graph.keys[node] for node in nodes]
