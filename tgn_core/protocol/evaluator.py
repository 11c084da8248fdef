"""How a scoring function is judged: on which events, against which negatives, by which figures."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tgn_core.data.graph import Graph, Ids, Times
from tgn_core.data.history import History, first_events, index_history, repeats
from tgn_core.protocol.metrics import average_precision, ranks, roc_auc
from tgn_core.protocol.negatives import (
    CHUNK,
    NONE,
    Pool,
    destinations,
    first_meetings,
    historical_negatives,
    known_pool,
    random_negatives,
)
from tgn_core.protocol.rules import CASES, PROTOCOLS, RANKED_EVENTS, Protocol
from tgn_core.protocol.splits import Split
from tgn_core.support.errors import TgnError
from tgn_core.support.progress import progress

type Scorer = Callable[[Ids, Ids, Times], np.ndarray]  # sources, destinations and times to scores
type Case = tuple[str, str]  # a setting and a kind of negatives

MAIN_CASE = CASES[0]
SEED = 0  # the negatives are the same for every run and every baseline
RANK_ALL_UP_TO = 2_000
SAMPLED_NEGATIVES = 1_000
PAIRS_AT_ONCE = 500_000
FEW_REPEATS = 0.05  # below this share of events, "has met before" alone tells historical negatives apart


class Negatives(NamedTuple):
    """Events, and one negative pair for each."""

    events: Ids
    src: Ids
    dst: Ids  # NONE where the event is not scored


class Ranks(NamedTuple):
    events: Ids  # those that had a negative to be ranked against
    by_scorer: dict[str, np.ndarray]  # the true destination's rank in each

    def figures(self, name: str) -> dict[str, Any]:
        rank = self.by_scorer[name]
        return {"mrr": _mean(1 / rank), "hits_at_10": _mean(rank <= 10), "ranked": len(rank)}


class Evaluator:
    """Judges any scoring function on some events of a graph, usually `split.test`, under one protocol."""

    def __init__(
        self,
        graph: Graph,
        split: Split,
        events: Ids,
        protocol: str = "strict",
        history: History | None = None,
    ) -> None:
        if protocol not in PROTOCOLS:
            raise TgnError(f"--protocol must be one of {', '.join(PROTOCOLS)}, not {protocol!r}.")
        self.graph, self.split, self.events = graph, split, events
        self.protocol: Protocol = PROTOCOLS[protocol]
        self.history = history or index_history(graph)
        self.is_new = first_events(self.history)[graph.dst[events]] >= self.history.events_before(
            graph.t[events]
        )
        self.is_scored = ~(self.is_new & self.protocol.known_only)
        self.pool = self._pool(slice(None))
        self._negatives: dict[Case, Negatives] = {}
        self._rng = np.random.default_rng([SEED, events[0]])

    def negatives(self, case: Case = MAIN_CASE) -> Negatives:
        for needed in CASES[len(self._negatives) : CASES.index(case) + 1]:  # in order: they share a generator
            self._negatives[needed] = self._draw(needed)
        return self._negatives[case]

    def score_pairs(self, scorer: Scorer, cases: list[Case] = CASES) -> dict[Case, np.ndarray]:
        """For each case, [2, events] scores of the true pairs and of their negatives; NaN if not scored.

        They all come from one pass through time.
        """
        graph, events = self.graph, self.events
        true = Negatives(events, graph.src[events], np.where(self.is_scored, graph.dst[events], NONE))
        parts = [true, *map(self.negatives, cases)]
        at, src, dst = map(np.concatenate, zip(*parts, strict=True))
        scores, present = np.full(len(dst), np.nan), dst != NONE
        scores[present] = _checked(scorer, src[present], dst[present], graph.t[at[present]])
        positive, *negatives = np.split(scores, np.cumsum([len(part.events) for part in parts[:-1]]))
        return {
            case: np.stack([positive[np.searchsorted(events, part.events)], negative])
            for case, part, negative in zip(cases, parts[1:], negatives, strict=True)
        }

    def classify(self, scorer: Scorer, cases: list[Case] = CASES) -> dict[str, Any]:
        """{setting: {negatives: {ap, auc, scored, unscored}}}, with `trivial` where a figure is so."""
        return self.summarise(self.score_pairs(scorer, cases))

    def summarise(self, by_case: Mapping[Case, np.ndarray]) -> dict[str, Any]:
        results: dict[str, Any] = {setting: {} for setting, _ in by_case}
        for (setting, kind), scores in by_case.items():
            chunks, scored = chunk_figures(scores), int(np.isfinite(scores[1]).sum())
            figures = {"ap": _mean(chunks[:, 0]), "auc": _mean(chunks[:, 1])}
            results[setting][kind] = figures | {"scored": scored, "unscored": scores.shape[1] - scored}
            if kind == "historical" and self.repeat_share < FEW_REPEATS:
                results[setting][kind]["trivial"] = True
        return results

    def rank(
        self, scorers: Mapping[str, Scorer], at_most: int = RANKED_EVENTS, negatives: int | None = None
    ) -> Ranks:
        """Each scorer's rank of the true destination among the same negatives.

        Of more than `at_most` events a seeded sample is taken; 0 takes all. `negatives` is how many each
        event gets, if not as many as the protocol says.
        """
        chosen = self.ranked_events(at_most)
        ranked, found = [chosen[:0]], {name: [np.empty(0)] for name in scorers}
        with progress("Ranking", total=len(chosen), unit=" events", delay=1) as bar:
            for events, others in self.ranking_negatives(chosen, negatives):
                candidates = np.column_stack([self.graph.dst[events], others])
                present = candidates != NONE
                counts, scores = present.sum(axis=1), np.full(candidates.shape, np.nan)
                src, t = self.graph.src[events].repeat(counts), self.graph.t[events].repeat(counts)
                dst = candidates[present]
                for name, scorer in scorers.items():
                    scores[present] = _checked(scorer, src, dst, t)
                    found[name].append(ranks(scores[:, 0], scores[:, 1:])[counts > 1])
                ranked.append(events[counts > 1])
                bar.update(len(events))
        return Ranks(np.concatenate(ranked), {name: np.concatenate(parts) for name, parts in found.items()})

    def ranked_events(self, at_most: int = RANKED_EVENTS) -> Ids:
        events = self.events[self.is_scored]
        if 0 < at_most < len(events):
            return np.sort(np.random.default_rng(SEED).choice(events, at_most, replace=False))
        return events

    def ranking_negatives(self, events: Ids, count: int | None = None) -> Iterator[tuple[Ids, Ids]]:
        """Parts of `events`, each with its [events, negatives] nodes, among which `NONE` is no node."""
        is_own, count = (
            count is None,
            self.ranking_size if count is None else min(count, len(self.pool.nodes)),
        )
        rng, filtered = np.random.default_rng(SEED), self.protocol.filtered
        for start in range(0, len(events), step := max(1, PAIRS_AT_ONCE // count)):
            part = events[start : start + step]
            drawn = random_negatives(self.history, part, self.pool, count, rng, filtered=filtered)
            if is_own:
                drawn[self._is_sampled(part), SAMPLED_NEGATIVES:] = NONE
            yield part, np.where(drawn == self.graph.dst[part, None], NONE, drawn)

    @property
    def ranking_size(self) -> int:
        """The most negatives that the protocol ranks an event against."""
        size = len(self.pool.nodes)
        if self.protocol.ranks_all:
            return size
        return min(size, SAMPLED_NEGATIVES if self._is_sampled(self.events[:1])[0] else RANK_ALL_UP_TO + 1)

    def _is_sampled(self, events: Ids) -> np.ndarray:
        """Whether the pool is too large to rank whole at each event's time."""
        sizes = self.pool.sizes(self.history.events_before(self.graph.t[events]))
        return (sizes - 1 > RANK_ALL_UP_TO) & (not self.protocol.ranks_all)

    def describe(self) -> dict[str, Any]:
        """What `metrics.json` says of the events, beside any scores."""
        return {"new_destination_share": float(self.is_new.mean()), "repeat_share": self.repeat_share}

    @cached_property
    def repeat_share(self) -> float:
        return float(repeats(self.history, self.events).mean())

    @cached_property
    def _first_meetings(self) -> Ids:
        return first_meetings(self.history)

    def _pool(self, rows: Ids | slice) -> Pool:
        if self.protocol.known_only:
            return known_pool(self.graph, self.history)
        nodes, history = destinations(self.graph, rows), self.history
        has_self_pairs = self.protocol.any_self_pair or history.first_self_loop < len(history.t)
        return Pool(nodes, np.full(len(nodes), NONE), NONE if has_self_pairs else len(history.t))

    def _draw(self, case: Case) -> Negatives:
        graph, (setting, kind), unseen, rng = self.graph, case, self.split.unseen, self._rng

        def in_setting(events: Ids) -> np.ndarray:
            return unseen[graph.src[events]] | unseen[graph.dst[events]] | (setting == "transductive")

        events = self.events[chosen := in_setting(self.events)]
        if kind == "random":
            pool, src = self.pool if setting == "transductive" else self._pool(events), graph.src[events]
            dst = random_negatives(self.history, events, pool, 1, rng, filtered=self.protocol.filtered)[:, 0]
        else:
            pairs = self._first_meetings[in_setting(self._first_meetings)]
            src, dst = historical_negatives(self.history, events, pairs, rng)
        return Negatives(events, src, np.where(self.is_scored[chosen], dst, NONE))


def chunk_figures(scores: np.ndarray) -> np.ndarray:
    """[chunks, 2]: the AP and AUC of each chunk of consecutive events, from one case of `score_pairs`."""
    scored = np.flatnonzero(~np.isnan(scores[1]))
    chunks = np.split(scored, np.flatnonzero(np.diff(scored // CHUNK)) + 1) if len(scored) else []
    figures = [(average_precision(*scores[:, chunk]), roc_auc(*scores[:, chunk])) for chunk in chunks]
    return np.reshape(figures, (-1, 2))


def _checked(scorer: Scorer, src: Ids, dst: Ids, t: Times) -> np.ndarray:
    scores = np.asarray(scorer(src, dst, t))
    if scores.shape != t.shape:
        raise TgnError(f"A scoring function gave an array of shape {scores.shape} for {len(t):,} pairs.")
    if not np.isfinite(scores).all():
        raise TgnError(
            "Some scores are not finite. If they are a model's, train with a lower --learning-rate."
        )
    return scores


def _mean(values: np.ndarray) -> float | None:
    return float(np.mean(values)) if len(values) else None
