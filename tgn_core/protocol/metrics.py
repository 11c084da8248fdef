"""Average precision, ROC AUC and ranks. Equal scores never favour the true pair."""

import numpy as np


def average_precision(positive: np.ndarray, negative: np.ndarray) -> float:
    """The mean, over the positives, of the precision among all that score at least as high."""
    hits = len(positive) - np.searchsorted(np.sort(positive), positive)
    false_alarms = len(negative) - np.searchsorted(np.sort(negative), positive)
    return float(np.mean(hits / (hits + false_alarms)))


def roc_auc(positive: np.ndarray, negative: np.ndarray) -> float:
    """The chance that a positive outscores a negative; a tie counts half."""
    negative = np.sort(negative)
    beaten = np.searchsorted(negative, positive) + np.searchsorted(negative, positive, side="right")
    return float(beaten.mean() / (2 * len(negative)))


def ranks(true: np.ndarray, negatives: np.ndarray) -> np.ndarray:
    """[events] ranks from 1, among [events, negatives] scores; a tie counts half and NaN is no negative."""
    return 1 + (negatives > true[:, None]).sum(axis=1) + (negatives == true[:, None]).sum(axis=1) / 2
