"""The values of which each figure is the mean. Intervals and paired differences need them."""

from collections.abc import Mapping

import numpy as np

from tgn_core.data.history import repeats
from tgn_core.protocol.evaluator import MAIN_CASE, Case, Evaluator, Ranks, Scorer, chunk_figures

type Scorecard = dict[str, np.ndarray]  # by figure, in time order: a value for each event, or for each chunk

HISTORICAL = ("transductive", "historical")


def scorecards(evaluator: Evaluator, scorers: Mapping[str, Scorer], at_most: int) -> dict[str, Scorecard]:
    """Those of two evaluators with the same edges, split and protocol match event for event."""
    ranks = evaluator.rank(scorers, at_most)
    return {
        name: rank_values(evaluator, ranks, name)
        | chunk_values(evaluator.score_pairs(scorer, [MAIN_CASE, HISTORICAL]))
        for name, scorer in scorers.items()
    }


def rank_values(evaluator: Evaluator, ranks: Ranks, name: str) -> Scorecard:
    rank, is_repeat = ranks.by_scorer[name], repeats(evaluator.history, ranks.events)
    return {
        "mrr": 1 / rank,
        "mrr_new": 1 / rank[~is_repeat],
        "mrr_repeated": 1 / rank[is_repeat],
        "hits_at_10": (rank <= 10).astype(float),
    }


def chunk_values(scores: Mapping[Case, np.ndarray]) -> Scorecard:
    """From what `Evaluator.score_pairs` gives."""
    ap, auc = chunk_figures(scores[MAIN_CASE]).T
    return {"ap": ap, "auc": auc, "historical_ap": chunk_figures(scores[HISTORICAL])[:, 0]}
