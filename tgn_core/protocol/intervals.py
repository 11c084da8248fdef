"""How far a mean over test events can be trusted: a bootstrap over blocks of time, and over seeds."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, stdtrit

LEVEL = 0.95
BLOCKS = 30  # events close in time succeed and fail together, so they are drawn together
FEWEST_BLOCKS = 5
RESAMPLES = 10_000


class Estimate(NamedTuple):
    mean: float | None = None  # None without values
    low: float | None = None  # None with too few
    high: float | None = None


def estimate(values: ArrayLike, reference: ArrayLike | None = None) -> Estimate:
    """The mean of [events] or [seeds, events] values in time order, with its 95% interval.

    With a `reference` on the same events, it is the mean of the paired differences from that.
    """
    ours = np.atleast_2d(np.asarray(values, float))
    theirs = np.zeros_like(ours[:1]) if reference is None else np.atleast_2d(np.asarray(reference, float))
    by_event = ours.mean(axis=0) - theirs.mean(axis=0)
    if (blocks := min(BLOCKS, len(by_event))) < FEWEST_BLOCKS:
        return Estimate(float(by_event.mean()) if len(by_event) else None)

    rng, edges = np.random.default_rng(0), np.arange(blocks + 1) * len(by_event) // blocks
    drawn = rng.integers(blocks, size=(RESAMPLES, blocks))
    means = np.add.reduceat(by_event, edges[:-1])[drawn].sum(axis=1) / np.diff(edges)[drawn].sum(axis=1)
    means += _luck_of_seeds(ours, rng) - _luck_of_seeds(theirs, rng)
    # Plain percentiles of few blocks are too narrow. These are as far out as Student's t would be.
    tail = ndtr(stdtrit(blocks - 1, (1 - LEVEL) / 2) * np.sqrt(blocks / (blocks - 1)))
    ends = np.quantile(means, [tail, 1 - tail]).clip(ours.min() - theirs.max(), ours.max() - theirs.min())
    return Estimate(float(by_event.mean()), *ends.tolist())


def _luck_of_seeds(values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """[resamples]: how far the mean moves when as many seeds are drawn again from these."""
    seeds = len(values)
    deviations = (values.mean(axis=1) - values.mean()) * np.sqrt(seeds / max(1, seeds - 1))
    return rng.choice(deviations, (RESAMPLES, seeds)).mean(axis=1)
