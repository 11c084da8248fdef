"""The training events as batches, in time order."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tgn_core.config import TrainConfig
from tgn_core.engine.sampler import CandidateSampler
from tgn_core.inputs.batches import Array, Messages, Pairs, pad
from tgn_core.inputs.builder import InputBuilder
from tgn_core.inputs.messages import update_points

SCALING_SAMPLE = 2_000  # events from which the columns' scale is learned
# In a long epoch the model cannot learn its negatives by heart, so the same batches may serve again.
REUSED_FROM_STEPS, REUSED_BYTES = 500, 2**31


class Batch(NamedTuple):
    messages: Messages | None  # events scored in earlier steps
    pairs: Pairs
    place: Array  # [orders, events, candidates], in `pairs`
    mask: Array  # [events, candidates], as in `Candidates`
    log_chance: Array


class Step(NamedTuple):
    updated: slice  # the events that reach the model's state
    scored: slice  # and those that it then learns from


class Loader:
    """A batch depends only on the seed, the epoch and its number, so any thread may build it."""

    def __init__(self, builder: InputBuilder, num_events: int, config: TrainConfig) -> None:
        self.builder, self.num_events, self.config = builder, num_events, config
        self.sampler = CandidateSampler(builder.graph, builder.history, num_events, config)
        self.steps = training_steps(
            update_points(builder.history, config.batch_size, 0, num_events), num_events, config.batch_size
        )
        widths, pairs = builder.widths, builder.orders * (1 + config.negatives + config.hard_negatives)
        batch_bytes = 4 * pairs * config.batch_size * (widths.node + widths.pair + 16)
        is_worth_it = builder.is_costly and len(self.steps) >= REUSED_FROM_STEPS
        self.reused_steps = REUSED_BYTES // batch_bytes if is_worth_it else 0
        self._kept: dict[int, Batch] = {}

    def fit_scaling(self) -> None:
        events = np.arange(0, self.num_events, -(-self.num_events // SCALING_SAMPLE))
        src, dst, mask, _ = self.sampler.draw(events, np.random.default_rng(self.config.seed))
        mask[:, 0] = True
        self.builder.fit_scaling(
            src[mask], dst[mask], self.builder.history.t[events].repeat(mask.sum(axis=1))
        )

    def batch(self, epoch: int, number: int) -> Batch:
        if number >= self.reused_steps:
            return self._build(epoch, number)
        if number not in self._kept:
            self._kept[number] = self._build(1, number)
        return self._kept[number]

    def _build(self, epoch: int, number: int) -> Batch:
        builder, (updated, scored) = self.builder, self.steps[number]
        rng = np.random.default_rng([self.config.seed, epoch, number])
        src, dst, mask, log_chance = self.sampler.draw(np.arange(scored.start, scored.stop), rng)
        t = builder.history.t[scored].repeat(mask.sum(axis=1))
        size = len(mask)
        if builder.fixed_shapes:
            size = 1 << max(size - 1, min(self.config.batch_size, self.num_events)).bit_length()
        place = pad(np.where(mask, mask.cumsum().reshape(mask.shape) - 1, 0), size)
        return Batch(
            builder.messages(updated),
            builder.pairs(src[mask], dst[mask], t),
            np.stack([place + order * len(t) for order in range(builder.orders)]),
            pad(mask, size),
            pad(log_chance, size),
        )


def training_steps(points: np.ndarray, num_events: int, batch_size: int) -> list[Step]:
    """The events between two updates of the state are scored in steps of about `batch_size`."""
    steps, updated = [], 0
    for start, stop in pairwise(np.union1d(points, [num_events]).tolist()):
        parts = max(1, round((stop - start) / batch_size))
        for part in pairwise(start + (stop - start) * i // parts for i in range(parts + 1)):
            steps.append(Step(slice(updated, start), slice(*part)))
            updated = start
    return steps
