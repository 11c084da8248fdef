"""Rules that need no gradient, to show whether training was worth it."""

from functools import partial

import numpy as np
from numba import njit

from tgn_core.data.graph import Floats, Ids, Mask, Times
from tgn_core.data.history import History, Lists, count_pairs, count_recent_events, index_history
from tgn_core.data.kernels import FAST, node_slots
from tgn_core.data.taste import HALF_LIVES, PROFILE_SHAPE, RANK, TRAITS, Factors, Taste, write_profile
from tgn_core.protocol.evaluator import Evaluator, Scorer

BASELINES = ("edgebank", "recency_popularity", "popularity", "item_to_item")
RECENCY_WINDOW = 5_000  # events
WINDOWS = (500, 5_000, 50_000)  # among which `popularity` chooses
TUNING_EVENTS, TUNING_NEGATIVES = 1_500, 100  # from the last third of the training period


def baselines(evaluator: Evaluator, fits: Taste | None = None) -> dict[str, Scorer]:
    """Every baseline, as the evaluator's protocol and split have it. `fits` are those of its history."""
    graph, split, history = evaluator.graph, evaluator.split, evaluator.history
    bank, lag = history, evaluator.protocol.edgebank_lag
    if lag and len(split.train) < split.validation[0]:
        bank = index_history(graph, np.append(split.train, np.arange(split.validation[0], graph.num_events)))
    start = int(bank.events_before(graph.t[evaluator.events[0]]))

    late = np.arange(split.validation[0] * 2 // 3, split.validation[0])
    tuning = Evaluator(graph, split, late, evaluator.protocol.name, history)
    taste = partial(item_to_item, history, fits or Taste(), graph.is_destination)
    return {
        "edgebank": partial(edgebank, bank, start, lag or 1),
        "recency_popularity": partial(recency_popularity, history),
        "popularity": _tuned(tuning, [partial(popularity, history, window) for window in WINDOWS]),
        "item_to_item": _tuned(tuning, [partial(taste, *choice) for choice in np.ndindex(PROFILE_SHAPE[:2])]),
    }


def edgebank(history: History, start: int, lag: int, src: Ids, dst: Ids, t: Times) -> np.ndarray:
    """1 for a pair that has occurred before, else 0 (Poursafaei et al. 2022, with unlimited memory).

    From the event `start` on, it takes in events `lag` at a time.
    """
    before = history.events_before(t)
    return np.minimum(count_pairs(history, src, dst, before - np.maximum(before - start, 0) % lag)[0], 1)


def recency_popularity(history: History, src: Ids, dst: Ids, t: Times) -> np.ndarray:
    """Known pairs first, the latest on top; then the rest, by how active their nodes have been of late."""
    activity = [1 + _recent_events(history, RECENCY_WINDOW, end, t) for end in (src, dst)]
    return _with_known_pairs(history, True, lambda *_: activity[0] * activity[1], src, dst, t)


def popularity(history: History, window: int, src: Ids, dst: Ids, t: Times) -> np.ndarray:
    """The destination's events among the latest `window`."""
    return _recent_events(history, window, dst, t)


def item_to_item(
    history: History, taste: Taste, sides: Mask | None, relation: int, life: int, src: Ids, dst: Ids, t: Times
) -> np.ndarray:
    """The weights from the source's latest partners to the destination, times the root of its popularity."""
    order = np.argsort(t, kind="stable")
    src, dst, t, weights = src[order], dst[order], t[order], np.empty(len(t), np.float32)
    before = history.events_before(t)
    for part, factors in taste.periods(history, sides, before):
        _item_weights(
            weights[part], history.partners, factors, relation, life, src[part], dst[part], before[part]
        )
    scores = np.empty(len(t))
    scores[order] = (weights + 0.01) * np.sqrt(1 + _recent_events(history, RECENCY_WINDOW, dst, t))
    return scores


def _tuned(tuning: Evaluator, rules: list[Scorer]) -> Scorer:
    """The rule that ranks best in the training period, with known pairs either first or last."""
    options = {
        str((i, repeat)): partial(_with_known_pairs, tuning.history, repeat, rule)
        for i, rule in enumerate(rules)
        for repeat in (True, False)
    }
    ranks = tuning.rank(options, TUNING_EVENTS, TUNING_NEGATIVES)
    return options[max(options, key=lambda name: ranks.figures(name)["mrr"] or 0)]


def _with_known_pairs(
    history: History, first: bool, rule: Scorer, src: Ids, dst: Ids, t: Times
) -> np.ndarray:
    """New pairs by the rule, and known pairs above or below them all, the latest on top."""
    latest = count_pairs(history, src, dst, history.events_before(t))[1]
    scores, known = np.arcsinh(rule(src, dst, t), dtype=np.float64), np.flatnonzero(latest >= 0)
    scores[known] = (200 if first else -200) - np.log1p(t[known] - history.t[latest[known]])
    return scores


def _recent_events(history: History, window: int, node: Ids, t: Times) -> Ids:
    slots = node_slots(len(history.by_node.starts))
    return count_recent_events(history.by_node, slots, node, history.events_before(t), window)


@njit(cache=True, nogil=True, fastmath=FAST)
def _item_weights(
    out: Floats, lists: Lists, factors: Factors, relation: int, life: int, src: Ids, dst: Ids, before: Ids
) -> None:
    item, pointed_at, profile = factors.item, factors.pointed_at, np.empty(PROFILE_SHAPE, np.float32)
    traits = np.empty((len(HALF_LIVES), len(TRAITS)), np.float32)
    for i in range(len(src)):
        if i == 0 or src[i] != src[i - 1] or before[i] != before[i - 1]:
            write_profile(profile, traits, lists, factors, src[i], before[i])
        row, total = np.uint32(item[dst[i]] if dst[i] < len(item) else 0), np.float32(0)
        for k in range(RANK):
            total += profile[relation, life, k] * pointed_at[row, relation, k]
        out[i] = total
