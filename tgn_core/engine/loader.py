"""The training events as batches, in time order."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tgn_core.config import TrainConfig
from tgn_core.data.graph import Ids
from tgn_core.engine.sampler import CandidateSampler
from tgn_core.inputs.batches import Array, Messages, Pairs, map_arrays
from tgn_core.inputs.blocks import Ragged, bounds_of, fixed_events, in_blocks, step_of_rows
from tgn_core.inputs.builder import InputBuilder
from tgn_core.inputs.messages import update_points

SCALING_SAMPLE = 2_000  # events from which the columns' scale and a batch's size are learned
# In a long epoch the model cannot learn its negatives by heart, so the same batches may serve again.
REUSED_FROM_STEPS, REUSED_BYTES = 500, 2**31
KEPT_UNITS = 2_048  # to a standard deviation: kept columns are 16-bit integers, so that twice as many fit


class Batch(NamedTuple):
    messages: Messages | None  # events scored in earlier steps
    pairs: Pairs
    place: Array  # [events, candidates, orders], in `pairs`
    mask: Array  # [events, candidates], as in `Candidates`
    log_chance: Array


class Loader:
    """A block of batches depends only on the seed, the epoch and its number, so any thread may build it."""

    def __init__(self, builder: InputBuilder, num_events: int, config: TrainConfig) -> None:
        self.builder, self.num_events, self.config = builder, num_events, config
        self.sampler = CandidateSampler(builder.graph, builder.history, num_events, config)
        points = update_points(builder.history, config.batch_size, 0, num_events)
        updated, scored = training_steps(points, num_events, config.batch_size)
        self._sample = np.arange(0, num_events, -(-num_events // SCALING_SAMPLE))
        self._drawn = self.sampler.draw(self._sample, np.random.default_rng(config.seed))
        self._drawn.mask[:, 0] = True
        pairs = builder.orders * self._drawn.mask.sum(axis=1).mean()  # to an event
        self.num_steps = len(scored) - 1
        self.blocks = list(
            zip(*(in_blocks(p, pairs * config.batch_size) for p in (updated, scored)), strict=True)
        )
        attending = pairs if builder.inputs.destination_neighbours else 1
        event_bytes = pairs * (2 * (builder.widths.node + builder.widths.pair) + 64)
        event_bytes += 24 * attending * builder.inputs.neighbours
        is_worth_it = builder.is_costly and self.num_steps >= REUSED_FROM_STEPS
        self.reused_events = REUSED_BYTES // event_bytes if is_worth_it else 0
        self._kept: dict[int, Batch] = {}

    def fit_scaling(self) -> None:
        src, dst, mask, _ = self._drawn
        self.builder.fit_scaling(
            src[mask], dst[mask], self.builder.history.t[self._sample].repeat(mask.sum(axis=1))
        )

    def block(self, epoch: int, number: int) -> Batch:
        updated, scored = self.blocks[number]
        if scored[-1] > self.reused_events:
            return self._build(updated, scored, [epoch, number])
        if number not in self._kept:
            built = self._build(updated, scored, [1, number])
            self._kept[number] = scale_columns(built, KEPT_UNITS, np.int16)
        return scale_columns(self._kept[number], 1 / KEPT_UNITS, np.float32)

    def forget(self) -> None:
        """Free the kept blocks. They would come out the same again."""
        self._kept.clear()

    def _build(self, updated: Ids, scored: Ids, seed: list[int]) -> Batch:
        builder, events, bounds = self.builder, np.arange(scored[0], scored[-1]), scored - scored[0]
        src, dst, mask, log_chance = self.sampler.draw(
            events, np.random.default_rng([self.config.seed, *seed])
        )
        counts, step, sizes = mask.sum(axis=1), step_of_rows(bounds), np.diff(bounds)
        if builder.fixed_shapes:
            sizes = fixed_events(sizes, min(self.config.batch_size, self.num_events))
        pair_bounds = bounds_of(counts)[bounds]
        place = (mask.cumsum().reshape(mask.shape) - 1 - pair_bounds[step, None]) * mask
        place = place[..., None] + np.diff(pair_bounds)[step, None, None] * np.arange(builder.orders)
        return Batch(
            builder.messages(updated),
            builder.pairs(src[mask], dst[mask], builder.history.t[events].repeat(counts), pair_bounds),
            *(Ragged(rows, bounds, sizes) for rows in (place, mask, log_chance)),
        )


def scale_columns(block: Batch, factor: float, dtype: type) -> Batch:
    def scale(name: str, array: Ragged) -> Ragged:
        if name != "columns":
            return array
        rows: np.ndarray = np.empty(array.rows.shape, dtype)
        return replace(array, rows=np.multiply(array.rows, np.float32(factor), rows, casting="unsafe"))

    return map_arrays(scale, block)


def training_steps(points: Ids, num_events: int, batch_size: int) -> tuple[Ids, Ids]:
    """Two lists of bounds: of the events that reach the state in each step, and of those then scored.

    The events between two `points`, at which the state is updated, are scored in steps of about `batch_size`.
    """
    points = np.union1d(points, [num_events])
    parts = np.maximum(1, np.round(np.diff(points) / batch_size)).astype(int)
    part = np.arange(parts.sum()) - bounds_of(parts)[:-1].repeat(parts)
    start, events, parts = (array.repeat(parts) for array in (points[:-1], np.diff(points), parts))
    return np.append(0, start), np.append(start + events * part // parts, num_events)
