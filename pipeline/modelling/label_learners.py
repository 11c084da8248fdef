"""From columns to labels. Positives may be few, so every learner is held on a short rein."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import StandardScaler

from pipeline.modelling.labels import Labels
from tgn_core.data.graph import Floats, Ids

MAX_EVENTS = 200_000  # to learn one number from; several classes share them
MIN_OF_A_CLASS = 300
MAX_IMBALANCE = 100  # events of the largest class for each of the next, beyond which they add only time
MAX_BOOSTED_CLASSES = 10  # each class takes trees of its own
LIMIT = 5.0  # in standard deviations
LEAST_PROBABILITY = 1e-7  # also that of a class which has not occurred yet
BOOSTING = {
    "max_iter": 150,
    "learning_rate": 0.04,
    "max_depth": 4,
    "min_samples_leaf": 40,
    "l2_regularization": 20,
    "max_features": 0.2,
    "max_bins": 63,
    "early_stopping": False,
    "random_state": 0,
}


class Sample(NamedTuple):
    events: Ids
    share: np.ndarray  # [classes], or [1] for a number: how much of each was drawn


def draw_sample(labels: Labels, events: Ids) -> Sample:
    """The labelled `events`, less a random part of any class that has more than enough."""
    group = labels.value[events] if labels.names else np.zeros_like(events)
    sizes = np.bincount(group, minlength=len(labels.names))
    enough = max(MAX_EVENTS // (labels.width * len(sizes)), MIN_OF_A_CLASS)
    if labels.names:
        enough = min(enough, MAX_IMBALANCE * max(np.sort(sizes)[-2], MAX_IMBALANCE))
    share = enough / np.maximum(sizes, enough)
    return Sample(events[np.random.default_rng(0).random(len(events)) < share[group]], share)


def steadied(model: np.ndarray, baseline: np.ndarray) -> np.ndarray:
    """With several classes there are many more weights to overfit, so the baseline has a third of the say."""
    return softmax((2 * np.log(model) + np.log(baseline)) / 3, axis=1)


class Learner:
    """The mean of a linear model and of boosted trees; or, if `plain`, a linear model with little penalty."""

    def __init__(self, labels: Labels, sample: Sample, columns: Floats, *, plain: bool) -> None:
        self.classes, self.share = len(labels.names), sample.share
        # Many are constant, such as the destinations' attributes at the source, and trees are slow on those.
        varies = np.ptp(columns, axis=0) > 0
        self.used = np.flatnonzero(varies | ~varies.any())
        self.scaler = StandardScaler(copy=False).fit(columns[:, self.used])
        self.members: list[Any]
        if self.classes:
            self.members = [_logistic(1 if plain else 100)]
            trees = HistGradientBoostingClassifier(**BOOSTING)
        else:
            self.members = [Ridge(1 if plain else 300)]
            trees = HistGradientBoostingRegressor(**BOOSTING)
        if not plain and self.classes <= MAX_BOOSTED_CLASSES:
            self.members.append(trees)
        scaled = self._scaled(columns)
        for member in self.members:
            _fit(member, scaled, labels.value[sample.events])

    def predict(self, columns: Floats) -> np.ndarray:
        """[events] numbers, or [events, classes] probabilities."""
        scaled = self._scaled(columns)
        if not self.classes:
            return np.mean([member.predict(scaled) for member in self.members], axis=0)
        chances = np.zeros((len(self.members), len(columns), self.classes))
        for own, member in zip(chances, self.members, strict=True):
            own[:, member.classes_] = member.predict_proba(scaled)
        logits = np.log(chances.clip(LEAST_PROBABILITY)).mean(axis=0)
        return softmax(logits - np.log(self.share), axis=1)  # as if no class had been thinned

    def _scaled(self, columns: Floats) -> np.ndarray:
        return self.scaler.transform(columns[:, self.used].astype(np.float64)).clip(-LIMIT, LIMIT)


def _fit(member: Any, columns: np.ndarray, values: np.ndarray) -> None:
    """scikit-learn bins large inputs on threads, which in a race may empty the warning filters and then warn
    of that for every column. So they get a copy of the filters, and only other warnings are passed on.
    """
    with warnings.catch_warnings(record=True) as caught:
        member.fit(columns, values)
    for each in caught:
        if "sklearn.utils.parallel.delayed" not in str(each.message):
            warnings.warn_explicit(each.message, each.category, each.filename, each.lineno)


def _logistic(alpha: float) -> LogisticRegression:
    """scikit-learn 1.10 replaces `C` with `alpha`, and GPU images lag behind."""
    model = LogisticRegression(max_iter=1_000)
    return model.set_params(**({"alpha": alpha} if hasattr(model, "alpha") else {"C": 1 / alpha}))
