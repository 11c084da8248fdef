"""A trained model moving through a graph's events. Evaluation and prediction both score through this."""

from collections.abc import Callable
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from xxhash import xxh3_128_digest

from tgn_core.data.graph import Floats, Graph, Ids, Times
from tgn_core.engine.devices import CPU, loader_threads, set_threads
from tgn_core.engine.feed import Feed, held_bytes
from tgn_core.inputs.blocks import in_blocks
from tgn_core.inputs.builder import InputBuilder
from tgn_core.inputs.messages import last_update, update_points
from tgn_core.models.interface import Context, Model, State
from tgn_core.support.threads import ahead

ROWS_AT_ONCE = {"cpu": 4_096, "cuda": 16_384}


class Undo(NamedTuple):
    """What the state was before the update that took in the history's last timestamp."""

    updated: int
    nodes: Tensor
    rows: State


class Replay:
    """Scores pairs at any time from the events strictly before it.

    The state follows the times asked for, so going forward is cheap and going back replays from the start.
    Up to `cache_bytes` of inputs are kept, for questions that will be asked again with other weights.
    """

    def __init__(self, model: Model, builder: InputBuilder, feed: Feed, cache_bytes: int = 0) -> None:
        set_threads(torch.get_num_threads())
        self.model, self.builder, self.feed = model, builder, feed
        self.state = self._blank(builder.graph.num_nodes + 1)
        self.updated = 0  # events that have reached the state
        self._undo: Undo | None = None
        self._cache: dict[bytes, list[Any]] = {}
        self._cache_room = cache_bytes
        self._bind()

    def append(self, graph: Graph) -> None:
        """Go on with a graph that adds later events, and perhaps nodes, to the present one."""
        known = self.builder.graph
        if self.updated == known.num_events and graph.t[known.num_events] == known.t[-1]:
            self._step_back()  # the last timestamp gains events, which must reach the state together
        self.builder.append(graph)
        self.feed.grow(self.builder.features)
        spare = known.num_nodes  # padding has written to this row, which a new node now takes
        for name, tensor in self.state.items() if graph.num_nodes > spare else ():
            rows = 1 if graph.num_nodes < len(tensor) else 2 * graph.num_nodes - spare
            if rows == 1:
                tensor[spare] = self._blank(1)[name][0]
            else:
                self.state[name] = torch.cat([tensor[:spare], self._blank(rows)[name]])
        self._undo = None
        self._bind()

    def restore(self, state: State, updated: int) -> None:
        """Take over a stored state, which `updated` events had reached."""
        for name, tensor in self.state.items():
            tensor[: len(state[name]) - 1] = state[name][:-1]
        self.updated = updated

    def rewind(self) -> None:
        """Forget every event, as is needed once the weights have changed."""
        reset(self.state, self._blank(1))
        self.updated, self._undo = 0, None

    @torch.no_grad()
    def seek(self, t: float) -> None:
        """Bring the state to where it stands for a score at time t."""
        builder, history = self.builder, self.builder.history
        if not builder.inputs.messages:
            return
        target = int(last_update(history, builder.batch_size, history.events_before(t)))
        if self.updated == target:
            return
        self._eval()
        if self.updated > target:
            self._step_back()
        if self.updated > target:
            self.rewind()
        for points in in_blocks(update_points(history, builder.batch_size, self.updated, target)):
            messages = builder.messages(points)
            steps = zip(pairwise(points.tolist()), self.feed.prepare(messages), strict=True)
            for (start, stop), inputs in steps:
                if messages and stop == len(history.t):
                    nodes = torch.from_numpy(messages.nodes.step(len(points) - 2)).to(self.feed.device)
                    self._undo = Undo(start, nodes, {name: rows[nodes] for name, rows in self.state.items()})
                self._update(inputs)
                self.updated = stop

    def score(self, src: Ids, dst: Ids, t: Times) -> Floats:
        """The logit of each pair at its time."""
        return self._each(self.builder.pairs, self._score, self.builder.orders, src, dst, t)

    def embed(self, node: Ids, t: Times) -> Floats:
        """The embedding of each node at its time."""
        return self._each(self.builder.queries, self._embed, 1, node, t)

    @torch.no_grad()
    def _each(self, build: Callable, compute: Callable, orders: int, *asked: np.ndarray) -> Floats:
        """A result for each row of `asked`, which ends in the times. They leave the device together."""
        self._eval()
        t = asked[-1]
        order = np.argsort(t, kind="stable") if (t[1:] < t[:-1]).any() else slice(None)
        asked = tuple(array[order] for array in asked)
        t, found = asked[-1], []
        cuts = self._cuts(t, ROWS_AT_ONCE.get(self.feed.device.type, 1_024) // orders)
        blocks = in_blocks(cuts, orders * np.diff(cuts).max() + 1)

        def prepare(points: Ids) -> list[Any]:
            return self._prepared(build, [*(a[points[0] : points[-1]] for a in asked), points - points[0]])

        wanted = len(blocks) > 1 and (self.builder.is_costly or self.feed.device != CPU)
        with loader_threads(wanted) as threads:
            steps = chain.from_iterable(ahead(prepare, blocks, threads))
            for (start, stop), inputs in zip(pairwise(cuts.tolist()), steps, strict=True):
                if count := stop - start:
                    self.seek(t[start])
                output = compute(inputs)
                found.append(
                    output[:count] if orders == 1 else (output[:count] + output[count : 2 * count]) / 2
                )
        results = torch.cat(found).cpu().numpy()
        if not isinstance(order, slice):
            results[order] = results.copy()
        return results

    def _cuts(self, t: Times, at_most: int) -> Ids:
        """The bounds of runs of these ascending times that see one state. No times give one empty run."""
        cuts = np.array([0, len(t)])
        if self.builder.inputs.messages and len(t) and t[0] < t[-1]:
            history, size = self.builder.history, self.builder.batch_size
            first, last = last_update(history, size, history.events_before(t[[0, -1]])).tolist()
            opens_after = history.t[update_points(history, size, first, last)[1:] - 1]
            cuts = np.union1d(cuts, np.searchsorted(t, opens_after, side="right"))
        starts = (range(start, max(stop, 1), at_most) for start, stop in pairwise(cuts.tolist()))
        return np.array([*chain.from_iterable(starts), len(t)])

    def _prepared(self, build: Callable, asked: list[np.ndarray]) -> list[Any]:
        if not (self._cache or self._cache_room > 0):
            return self.feed.prepare(build(*asked))
        key = b"".join(xxh3_128_digest(array.tobytes()) for array in asked)
        if (prepared := self._cache.get(key)) is None:
            prepared = self.feed.prepare(build(*asked))
            if self._cache_room > 0:
                self._cache[key] = prepared
                self._cache_room -= held_bytes(prepared)
        return prepared

    def _step_back(self) -> None:
        """To the state before the last timestamp, or else to the start."""
        if self._undo is None:
            return self.rewind()
        for name, rows in self._undo.rows.items():
            self.state[name][self._undo.nodes] = rows
        self.updated, self._undo = self._undo.updated, None

    def _eval(self) -> None:
        if self.model.training:  # `eval` visits every layer, which takes as long as a small step
            self.model.eval()

    def _blank(self, rows: int) -> State:
        return {name: rows.to(self.feed.device) for name, rows in self.model.eval().blank_state(rows).items()}

    def _bind(self) -> None:
        model, state = self.model, self.state

        def update(messages: Any, features: Tensor) -> None:
            model.update(messages, Context(features, state))

        self._update = self.feed.bind(update)
        self._score = self.feed.bind(lambda pairs, features: model.score(pairs, Context(features, state)))
        self._embed = self.feed.bind(lambda queries, features: model.embed(queries, Context(features, state)))


def reset(state: State, blank_row: State) -> None:
    """In place, since CUDA graphs hold on to the addresses."""
    for name, tensor in state.items():
        tensor.copy_(blank_row[name])
