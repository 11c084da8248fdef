"""The inputs of one step. Nothing here depends on weights, so it is all worked out on the host."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from tgn_core.config import TrainConfig
from tgn_core.data.graph import Graph, Ids, Times
from tgn_core.data.history import History, index_history, latest_neighbours
from tgn_core.data.pair_history import node_history, pair_history

Array = Any  # a NumPy array here, and a tensor once it is on the device


class Messages(NamedTuple):
    """Events on their way into memory: one message for each end."""

    nodes: Array  # [receivers], ascending; padding points at a spare row of memory
    updated_at: Array  # [receivers], the time of each one's latest message
    slot: Array  # [messages], the receiver's place in `nodes`
    other: Array  # [messages], the node at the other end
    row: Array  # [messages], the row of the event's features
    t: Array  # [messages], float64 seconds
    is_latest: Array  # [messages], one for each receiver


class Queries(NamedTuple):
    """Nodes to embed, each at a time of its own."""

    nodes: Array  # [distinct nodes], ascending
    slot: Array  # [queries], the place in `nodes`
    degree: Array  # [queries], how many of the neighbours below are real
    neighbour: Array  # [queries, neighbours], latest first
    row: Array  # [queries, neighbours]
    age: Array  # [queries, neighbours], float64 seconds
    history: Array  # [queries, NODE_WIDTH or 0]


class Pairs(NamedTuple):
    """Pairs to score. An undirected pair is listed in both orders, and its two scores are averaged."""

    queries: Queries
    src: Array  # [orders, pairs], the place in `queries`
    dst: Array  # [orders, pairs]
    history: Array  # [orders, pairs, PAIR_WIDTH or 0]


def named_arrays(inputs: Any, name: str = "") -> Iterator[tuple[str, Array]]:
    """The arrays in nested named tuples, each with the name of its field."""
    if hasattr(inputs, "_asdict"):
        for field, part in inputs._asdict().items():
            yield from named_arrays(part, field)
    else:
        yield name, inputs


def map_arrays(function: Callable[[str, Array], Array], inputs: Any, name: str = "") -> Any:
    """The same nested tuples, with `function(name, array)` in the place of each array."""
    if isinstance(inputs, np.ndarray):
        return function(name, inputs)
    return inputs._make(map_arrays(function, part, field) for field, part in inputs._asdict().items())


def commit_points(history: History, batch_size: int) -> Ids:
    """The numbers of events at which memory is brought up to date, starting with 0.

    There is one after every `batch_size` events, put off until the timestamp changes. A score for time t
    sees memory as of the last point that is not past `events_before(t)`, which depends on nothing at or
    after t.
    """
    return np.unique(np.append(0, history.tie_end[batch_size - 1 :: batch_size]))


class Batcher:
    """Cuts a stream of events into the inputs of steps.

    With `fixed_shapes`, sizes are padded to a power of two above the batch size. Steps then share one
    shape, apart from those that meet a timestamp with very many events. Otherwise only the counts of distinct
    nodes are padded, and only a little.
    """

    def __init__(
        self, graph: Graph, config: TrainConfig, rows: Ids | None = None, *, fixed_shapes: bool = False
    ) -> None:
        self.graph, self.config, self.fixed_shapes = graph, config, fixed_shapes
        self.history = index_history(graph, rows)
        self.commits = commit_points(self.history, config.batch_size)

    def capacity(self, events: int) -> int:
        """Never 0, so that every weight has a gradient in every step, whatever the padding."""
        usual = min(self.config.batch_size, len(self.history.t))
        return 1 << max(events - 1, usual).bit_length() if self.fixed_shapes else max(events, 1)

    def _room(self, distinct: int, at_most: int) -> int:
        """How many rows to give to distinct things. oneDNN compiles a kernel for each shape that it meets."""
        return at_most if self.fixed_shapes else min(at_most, -(-max(distinct, 1) // 32) * 32)

    def steps(self) -> Iterator[tuple[slice, slice]]:
        """For each step, the events that it commits to memory and then the events that it scores."""
        committed = 0
        for start, stop in pairwise(np.union1d(self.commits, [len(self.history.t)]).tolist()):
            parts = max(1, round((stop - start) / self.config.batch_size))
            for part in pairwise(start + (stop - start) * i // parts for i in range(parts + 1)):
                yield slice(committed, start), slice(*part)
                committed = start

    def messages(self, events: slice) -> Messages:
        history = self.history
        ends = np.stack([history.src[events], history.dst[events]], axis=1)
        t, count = history.t[events].repeat(2), ends.size
        nodes, slot = np.unique(ends.ravel(), return_inverse=True)
        latest = np.empty(len(nodes), np.int64)
        latest[slot] = np.arange(count)  # the last write wins
        size = 2 * self.capacity(len(ends))
        receivers = self._room(len(nodes), size)
        return Messages(
            nodes=pad(nodes, receivers, self.graph.num_nodes),
            updated_at=pad(t[latest], receivers),
            slot=pad(slot, size, receivers - 1),
            other=pad(ends[:, ::-1].ravel(), size),
            row=pad(history.row[events].repeat(2), size),
            t=pad(t, size),
            is_latest=pad(latest[slot] == np.arange(count), size, True),
        )

    def queries(self, node: Ids, t: Times) -> Queries:
        nodes, slot = np.unique(node, return_inverse=True)
        before = self.history.events_before(t)
        return Queries(
            pad(nodes, self._room(len(nodes), len(node)), self.graph.num_nodes),
            slot,
            *latest_neighbours(self.history, node, t, before, self.config.neighbours),
            node_history(self.history, node, t, before) if self.config.pair_history else _nothing(len(t)),
        )

    def pairs(self, src: Ids, dst: Ids, t: Times) -> Pairs:
        """A node that stands in several pairs at one time is embedded once."""
        times, moment = np.unique(t, return_inverse=True)
        ends = np.stack([src, dst])
        distinct, place = np.unique(ends * len(times) + moment, return_inverse=True)
        node, when = np.divmod(pad(distinct, self._room(len(distinct), ends.size)), len(times))
        orders = 1 if self.graph.directed else 2
        if self.config.pair_history:
            before = self.history.events_before(times)[moment]
            history = np.stack(
                [pair_history(self.history, ends[i], ends[1 - i], t, before) for i in range(orders)]
            )
        else:
            history = _nothing(orders, len(t))
        return Pairs(self.queries(node, times[when]), place[:orders], place[[1, 0][:orders]], history)


def pad(array: np.ndarray, size: int, value: float = 0) -> np.ndarray:
    """Lengthen the first axis to `size`."""
    if len(array) == size:
        return array
    return np.concatenate([array, np.full((size - len(array), *array.shape[1:]), value, array.dtype)])


def _nothing(*shape: int) -> np.ndarray:
    return np.empty((*shape, 0), np.float32)
