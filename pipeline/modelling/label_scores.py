"""How good predicted labels are, and how sure that is."""

from typing import Any

import numpy as np
from scipy.stats import rankdata

from pipeline.modelling.labels import Labels
from tgn_core.data.graph import Ids
from tgn_core.protocol.intervals import estimate
from tgn_core.protocol.metrics import average_precision

FEWEST_FOR_AN_INTERVAL = 5  # events outside the largest class


def measure_of(labels: Labels) -> str:
    return "auc" if labels.names else "rmse"


def score_labels(labels: Labels, events: Ids, model: np.ndarray, baseline: np.ndarray) -> dict[str, Any]:
    """The figures of both learners on these labelled events. `gain` is how far the model leads."""
    true, terms_of = labels.value[events], auc_terms if labels.names else rmse_terms
    ours, theirs = (terms_of(true, predicted[events]) for predicted in (model, baseline))
    is_sure = not labels.names or len(true) - np.bincount(true, minlength=1).max() >= FEWEST_FOR_AN_INTERVAL
    best = 1 if labels.names else np.inf

    def headline(name: str, terms: np.ndarray, bounds: tuple[float, float]) -> dict[str, Any]:
        mean, low, high = estimate(terms)
        has_interval = is_sure and low is not None and high is not None
        return {
            name: mean,
            "interval": np.clip(np.array([low, high]), *bounds).tolist() if has_interval else None,
        }

    def figures(terms: np.ndarray, predicted: np.ndarray) -> dict[str, Any]:
        return headline(measure_of(labels), terms, (0, best)) | _others(labels, true, predicted[events])

    gain = headline("mean", ours - theirs if labels.names else theirs - ours, (-best, best))
    return figures(ours, model) | {"baseline": figures(theirs, baseline), "gain": gain}


def auc_terms(true: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """A number for each event, whose mean is the AUC and varies as that does (DeLong's method).

    It is each class's AUC against the rest, weighted by its size. One class alone gives no terms.
    """
    if len(present := np.unique(true)) < 2:
        return np.empty(0)
    terms = np.zeros(len(true))
    for k in present:
        is_in, score = true == k, chances[:, k]
        others_below, share = rankdata(score), is_in.mean()
        for side in is_in, ~is_in:
            others_below[side] = (others_below[side] - rankdata(score[side])) / np.sum(~side)
        auc = others_below[is_in].mean()
        terms += share * auc + np.where(
            is_in, others_below - auc, (1 - others_below - auc) * share / (1 - share)
        )
    return terms


def rmse_terms(true: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """The same for the root of the mean squared error (the delta method)."""
    squares = np.square(true - predicted)
    return (squares + squares.mean()) / (2 * np.sqrt(squares.mean())) if squares.any() else squares


def _others(labels: Labels, true: np.ndarray, predicted: np.ndarray) -> dict[str, float | None]:
    def mean(values: np.ndarray) -> float | None:
        return float(values.mean()) if len(values) else None

    if not labels.names:
        return {"mae": mean(np.abs(true - predicted))}
    loss = {"log_loss": mean(-np.log(predicted[np.arange(len(true)), true]))}
    if labels.width > 1:
        return {"accuracy": mean(predicted.argmax(axis=1) == true)} | loss
    positive, negative = predicted[true == 1, 1], predicted[true == 0, 1]
    return {"ap": average_precision(positive, negative) if len(positive) and len(negative) else None} | loss
