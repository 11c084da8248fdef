"""All that is known of an event before it happens, as columns for a learner."""

from typing import NamedTuple

import numpy as np

from pipeline.modelling.label_history import Earlier, LabelHistory
from pipeline.modelling.labels import Labels
from tgn_core.data.graph import Floats, Ids
from tgn_core.data.history import count_events, count_pairs
from tgn_core.engine.replay import Replay
from tgn_core.inputs.blocks import step_of
from tgn_core.models.interface import Model

FEATURES = 8  # of a node's last event: the first that the model reads, which are principal components if cut


class Columns(NamedTuple):
    """Two [events, columns] matrices, named by the learner that reads them."""

    model: Floats
    baseline: Floats  # for the source, the destination and the pair: earlier events, and their mean label


class LabelInputs:
    def __init__(self, replay: Replay, labels: Labels, train: Ids) -> None:
        self.replay, self.graph = replay, replay.builder.graph
        graph, everything = self.graph, np.ones(self.graph.num_events, bool)
        self.label_history = LabelHistory(graph, labels, train)
        self.link_logits = replay.score(graph.src, graph.dst, graph.t)
        ends = (graph.src, graph.dst) if graph.features.shape[1] else ()
        self.earlier = [Earlier.of(end, graph.t, everything) for end in ends]

    def columns(self, events: Ids) -> Columns:
        """Quickest if the events ascend, also from one call to the next."""
        builder, graph, count = self.replay.builder, self.graph, len(events)
        src, dst, t = graph.src[events], graph.dst[events], graph.t[events]
        history, before = builder.history, builder.history.events_before(t)
        of_nodes = [count_events(history.by_node, end, before) for end in (src, dst)]
        counts = np.log1p(np.column_stack([*of_nodes, count_pairs(history, src, dst, before)[0]]))
        means, pairs = self.label_history.means(events), step_of(builder.pairs(src, dst, t))
        parts = [counts, means.reshape(count, -1), self.link_logits[events, None], pairs.columns[:count]]
        parts += [pairs.queries.columns[end[:count]] for end in (pairs.src, pairs.dst)]
        if type(self.replay.model).embed is not Model.embed:
            parts += np.split(self.replay.embed(np.append(src, dst), np.tile(t, 2)), 2)
        for listed, start, stop in self.earlier:
            last = builder.features[listed[stop[events] - 1], :FEATURES]
            parts.append(np.where((stop[events] > start[events])[:, None], last, 0))
        plain = [counts, means[:, :3, -1].reshape(count, -1)]
        return Columns(np.hstack(parts, dtype=np.float32), np.hstack(plain, dtype=np.float32))
