"""A trained model moving through a graph's events. Evaluation and prediction both score through this."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor

from tgn_core.data.batches import Batcher, pad
from tgn_core.data.graph import Floats, Graph, Ids, Times
from tgn_core.devices import match_threads
from tgn_core.feed import Feed
from tgn_core.model.memory import Memory
from tgn_core.model.tgn import TGN

ROWS_AT_ONCE = {"cpu": 4_096, "cuda": 8_192}


class Replay:
    """Scores pairs at any time from the events strictly before it.

    Memory follows the times asked for, so going forward is cheap and going back replays from the start.
    """

    def __init__(self, model: TGN, graph: Graph, feed: Feed | None = None) -> None:
        match_threads()
        self.model, self.graph = model, graph
        self.feed = feed or Feed(graph.features, model.gru.weight_hh.device)
        self.batcher = Batcher(graph, model.config, fixed_shapes=self.feed.fixed_shapes)
        self.history = self.batcher.history
        self.memory = Memory.blank(graph.num_nodes, model.config.memory_dim, self.feed.device)
        self.committed = 0  # events in memory
        self._commit, self._score, self._embed = (
            self.feed.bind(partial(step, self.memory)) for step in (model.commit, model.score, model.embed)
        )

    def extended(self, graph: Graph) -> "Replay":
        """The replay of a graph that adds later events and new nodes to this one."""
        longer = Replay(self.model, graph, Feed(graph.features, self.feed.device, self.feed.cuda_graphs))
        if self.committed in longer.batcher.commits:  # not so if the last timestamp has gained events
            longer.memory.restore(self.memory.state, self.memory.updated_at)
            longer.committed = self.committed
        return longer

    def rewind(self) -> None:
        """Forget every event, as is needed once the weights have changed."""
        self.memory.reset()
        self.committed = 0

    @torch.no_grad()
    def seek(self, t: float) -> None:
        """Bring memory to where it stands for a score at time t."""
        commits = self.batcher.commits
        target = np.searchsorted(commits, self.history.events_before(t), side="right")
        if self.committed > commits[target - 1]:
            self.rewind()
        for stop in commits[np.searchsorted(commits, self.committed, side="right") : target].tolist():
            self._commit(self.batcher.messages(slice(self.committed, stop)))
            self.committed = stop

    def score(self, src: Ids, dst: Ids, t: Times) -> Floats:
        """The logit of each pair at its time."""
        return self._each(t, (), lambda rows: self._score(self.batcher.pairs(src[rows], dst[rows], t[rows])))

    def embed(self, node: Ids, t: Times) -> Floats:
        """The embedding of each node at its time."""
        shape = (self.model.config.memory_dim,)
        return self._each(t, shape, lambda rows: self._embed(self.batcher.queries(node[rows], t[rows])))

    @torch.no_grad()
    def _each(self, t: Times, shape: tuple[int, ...], compute: Callable[[Ids], Tensor]) -> Floats:
        """A result for each position in `t`. They stay on the device until the end, so it never idles."""
        self.model.eval()
        order, done = np.argsort(t, kind="stable"), 0
        found = torch.empty(len(t), *shape, device=self.feed.device)
        for rows in self._in_time_order(order, t):
            padded = pad(rows, self.batcher.capacity(len(rows)), rows[0])
            found[done : (done := done + len(rows))] = compute(padded)[: len(rows)]
        results = np.empty(found.shape, np.float32)
        results[order] = found.cpu().numpy()
        return results

    def _in_time_order(self, order: Ids, t: Times) -> Iterator[Ids]:
        """`order` in groups, each yielded once memory stands where that group needs it."""
        opens_after = self.history.t[self.batcher.commits[1:] - 1]
        cuts = np.unique(np.searchsorted(t[order], opens_after, side="right"))
        for group in filter(len, np.split(order, cuts)):
            self.seek(t[group[0]])
            yield from np.array_split(group, -(-len(group) // ROWS_AT_ONCE[self.feed.device.type]))
