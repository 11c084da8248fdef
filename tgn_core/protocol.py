"""How predictions are judged: which events, against which negatives, by which figures."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from tgn_core.data.graph import Graph, Ids, Mask, Times
from tgn_core.data.history import History
from tgn_core.data.negatives import (
    CHUNK,
    NONE,
    destinations,
    first_meetings,
    historical_negatives,
    random_negatives,
)
from tgn_core.metrics import average_precision, ranks, roc_auc
from tgn_core.support.errors import TgnError
from tgn_core.support.progress import progress

Scorer = Callable[[Ids, Ids, Times], np.ndarray]  # sources, destinations and times to scores
Name = tuple[str, str]  # of a contest: its setting and its kind of negatives

SEED = 0  # the negatives are the same for every run and every baseline
RANK_ALL_UP_TO = 2_000
RIVALS_SAMPLED = 1_000
PAIRS_AT_ONCE = 200_000


class Contest(NamedTuple):
    """Events, and one negative pair for each."""

    events: Ids
    src: Ids
    dst: Ids  # NONE where there is no possible negative


class Protocol:
    """The contests over one period of a graph."""

    def __init__(self, graph: Graph, history: History, events: Ids, unseen: Mask) -> None:
        self.graph, self.history, self.events = graph, history, events
        touches_unseen = unseen[graph.src] | unseen[graph.dst]
        inductive, pairs = events[touches_unseen[events]], first_meetings(history)
        rng = np.random.default_rng([SEED, events[0]])
        self.contests: dict[Name, Contest] = {}
        for setting, scored, nodes, seen in (
            ("transductive", events, destinations(graph), pairs),
            ("inductive", inductive, destinations(graph, inductive), pairs[touches_unseen[pairs]]),
        ):
            swapped = random_negatives(history, scored, nodes, 1, graph.has_self_loops, rng)[:, 0]
            self.contests[setting, "random"] = Contest(scored, graph.src[scored], swapped)
            self.contests[setting, "historical"] = Contest(
                scored, *historical_negatives(history, scored, seen, rng)
            )

    def classify(self, scorer: Scorer, only: Name | None = None) -> dict[str, Any]:
        """{setting: {negatives: {ap, auc, scored, unscored}}}, all from one pass through time."""
        contests = {only: self.contests[only]} if only else self.contests
        parts = [
            Contest(self.events, self.graph.src[self.events], self.graph.dst[self.events]),
            *contests.values(),
        ]
        scores = self._score(scorer, *map(np.concatenate, zip(*parts, strict=True)))
        positive, *negatives = np.split(scores, np.cumsum([len(part.events) for part in parts[:-1]]))
        results: dict[str, Any] = {setting: {} for setting, _ in contests}
        for ((setting, kind), contest), negative in zip(contests.items(), negatives, strict=True):
            results[setting][kind] = _mean_over_chunks(positive[contest.events - self.events[0]], negative)
        return results

    def rank(self, scorers: dict[str, Scorer], at_most: int = 0) -> dict[str, dict[str, float | None]]:
        """For each scorer, the MRR and hits@10 of the true destination among the same rivals.

        A period of more than `at_most` events is judged on a seeded sample of them; 0 takes all.
        """
        chosen = self.events
        if 0 < at_most < len(chosen):
            chosen = np.sort(np.random.default_rng(SEED).choice(chosen, at_most, replace=False))
        found: dict[str, list[np.ndarray]] = {name: [] for name in scorers}
        with progress("Ranking", total=len(chosen), unit=" events") as bar:
            for events, rivals in self._rivals(chosen):
                dst = np.column_stack([self.graph.dst[events], rivals])
                at = events.repeat(dst.shape[1])
                for name, scorer in scorers.items():
                    scores = self._score(scorer, at, self.graph.src[at], dst.ravel()).reshape(dst.shape)
                    found[name].append(ranks(scores[:, 0], scores[:, 1:])[rivals[:, 0] != NONE])
                bar.update(len(events))
        ranked = {name: np.concatenate(parts) for name, parts in found.items()}
        return {
            name: {"mrr": _mean(1 / rank), "hits_at_10": _mean(rank <= 10), "ranked": len(rank)}
            for name, rank in ranked.items()
        }

    def _rivals(self, chosen: Ids) -> Iterator[tuple[Ids, Ids]]:
        pool, rng = destinations(self.graph), np.random.default_rng(SEED)
        count = len(pool) if len(pool) - 1 <= RANK_ALL_UP_TO else RIVALS_SAMPLED
        for events in np.array_split(chosen, -(-len(chosen) * count // PAIRS_AT_ONCE)):
            yield events, random_negatives(self.history, events, pool, count, self.graph.has_self_loops, rng)

    def _score(self, scorer: Scorer, events: Ids, src: Ids, dst: Ids) -> np.ndarray:
        """Each pair's score at the time of its event; NaN where there is no pair."""
        scores, real = np.full(len(dst), np.nan), dst != NONE
        scores[real] = scorer(src[real], dst[real], self.graph.t[events[real]])
        if not np.isfinite(scores[real]).all():
            raise TgnError("The model's scores are not finite. Train again with a lower --learning-rate.")
        return scores


def _mean_over_chunks(positive: np.ndarray, negative: np.ndarray) -> dict[str, Any]:
    scored = np.flatnonzero(~np.isnan(negative))
    chunks = np.split(scored, np.flatnonzero(np.diff(scored // CHUNK)) + 1) if len(scored) else []
    return {
        "ap": _mean([average_precision(positive[chunk], negative[chunk]) for chunk in chunks]),
        "auc": _mean([roc_auc(positive[chunk], negative[chunk]) for chunk in chunks]),
        "scored": len(scored),
        "unscored": len(negative) - len(scored),
    }


def _mean(values: Any) -> float | None:
    return float(np.mean(values)) if len(values) else None
