"""Fitting a discrete power law to the tail of a distribution, after Clauset, Shalizi and Newman (2009)."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_ndtr, zeta

MIN_TAIL = 20  # observations; fewer fit anything
MIN_DISTINCT = 3
MAX_CANDIDATES = 1_000
ALPHA_RANGE = (1.001, 20.0)
SIGNIFICANCE = 0.1


@dataclass(frozen=True)
class PowerLaw:
    alpha: float
    x_min: int
    tail: int  # observations at or above x_min
    ks_distance: float
    lognormal_ratio: float  # Vuong's normalised log-likelihood ratio; above 0 favours the power law
    lognormal_p: float
    better_fit: str  # "power law", "lognormal" or "neither"


def fit_power_law(observations: np.ndarray) -> PowerLaw | None:
    """The maximum-likelihood fit, from the x_min where it lies closest to the data. None if too few."""
    values, counts = np.unique(observations, return_counts=True)
    tails = np.cumsum(counts[::-1])[::-1]
    candidates = min(int((tails >= MIN_TAIL).sum()), len(values) - MIN_DISTINCT + 1, MAX_CANDIDATES)
    if candidates < 1:
        return None
    mean_logs = np.cumsum((counts * np.log(values))[::-1])[::-1] / tails
    alphas = _best_alphas(values[:candidates], mean_logs[:candidates])
    distances = [
        np.abs(tails[i:] / tails[i] - survival(values[i:], alpha, values[i])).max()
        for i, alpha in enumerate(alphas)
    ]
    best = int(np.argmin(distances))
    ratio = _against_lognormal(values[best:], counts[best:], alphas[best])
    p = math.erfc(abs(ratio) / math.sqrt(2))
    better = "neither" if p >= SIGNIFICANCE else "power law" if ratio > 0 else "lognormal"
    return PowerLaw(
        float(alphas[best]), int(values[best]), int(tails[best]), float(distances[best]), ratio, p, better
    )


def survival(x: np.ndarray, alpha: float, x_min: int) -> np.ndarray:
    """P(X >= x)"""
    return zeta(alpha, x) / zeta(alpha, x_min)


def _best_alphas(x_mins: np.ndarray, mean_logs: np.ndarray) -> np.ndarray:
    """The log-likelihood is concave in alpha, so bisect on its slope, for every x_min at once."""
    low, high = (np.full(len(x_mins), bound) for bound in ALPHA_RANGE)
    step = 1e-6
    for _ in range(30):
        middle = (low + high) / 2
        rising = np.log(zeta(middle - step, x_mins) / zeta(middle + step, x_mins)) / (2 * step) > mean_logs
        low, high = np.where(rising, middle, low), np.where(rising, high, middle)
    return (low + high) / 2


def _against_lognormal(values: np.ndarray, counts: np.ndarray, alpha: float) -> float:
    """Compare with the best lognormal that is rounded to whole numbers and cut off at the same x_min."""

    def log_probabilities(parameters: np.ndarray) -> np.ndarray:
        mu, sigma = parameters[0], np.exp(parameters[1])
        lower, upper = (log_ndtr((mu - np.log(values + half)) / sigma) for half in (-0.5, 0.5))
        return lower + np.log(np.maximum(-np.expm1(upper - lower), 1e-300)) - lower[0]

    logs = np.repeat(np.log(values), counts)
    start = [logs.mean(), np.log(logs.std())]
    fit = minimize(
        lambda x: -counts @ log_probabilities(x), start, method="Nelder-Mead", bounds=[(-1e4, 50), (-9, 6)]
    )
    gaps = np.repeat(
        -alpha * np.log(values) - np.log(zeta(alpha, values[0])) - log_probabilities(fit.x), counts
    )
    return float(gaps.sum() / (gaps.std() * math.sqrt(len(gaps)))) if gaps.std() else 0.0
