"""Working out the inputs that a model has declared, for any pairs at any times."""

import copy
from dataclasses import replace
from typing import Self

import numpy as np

from tgn_core.data.appending import Appender, Buffers
from tgn_core.data.graph import Floats, Graph, Ids, Times
from tgn_core.data.history import index_history
from tgn_core.data.kernels import node_slots
from tgn_core.data.taste import Taste
from tgn_core.inputs import attributes, content
from tgn_core.inputs.batches import Inputs, Messages, Neighbours, Pairs, Queries, Widths
from tgn_core.inputs.blocks import Ragged, bounds_of, round_up, step_of_rows
from tgn_core.inputs.groups import Group, node_groups, pair_groups
from tgn_core.inputs.messages import make_messages
from tgn_core.inputs.queries import Found, find_queries, latest_neighbours
from tgn_core.inputs.scaling import mean_and_scale, standardise

Fitted = dict[str, Floats]  # what is learned from the training period, and stored with the weights


class InputBuilder:
    """Its methods may be called from several threads, but for `fit_scaling` and `append`.

    Inputs come as `blocks`, whose steps lie between `points` or `bounds`; without those there is one step.
    With `fixed_shapes`, sizes are padded to very few values, as CUDA graphs need.
    """

    def __init__(
        self, graph: Graph, inputs: Inputs, batch_size: int, fitted: Fitted, *, fixed_shapes: bool = False
    ) -> None:
        self.graph, self.batch_size, self.fitted, self.fixed_shapes = graph, batch_size, fitted, fixed_shapes
        features_vary = "projection" in fitted and bool(fitted["projection"][1].any())  # their scales
        self.inputs = replace(
            inputs,
            content=inputs.content and features_vary,
            attributes="source_projection" in fitted,
        )
        self.history, self.taste = index_history(graph), Taste()
        self.codes, self.features = self._encode(graph.features)
        self.node_codes = attributes.encode_nodes(graph, fitted)
        node, pair = (sum(group.width for group in each) for each in (self.node_groups(), self.pair_groups()))
        self.widths = Widths(node, pair, self.features.shape[1])
        self._appender: Appender | None = None
        self._buffers = Buffers()

    @staticmethod
    def fit_features(graph: Graph, inputs: Inputs, train: Ids) -> Fitted:
        """The first part of what is fitted. `fit_scaling` adds the rest."""
        width = graph.features.shape[1]
        needed = width and (inputs.content or 0 < inputs.feature_dim < width)
        fitted = {"projection": content.fit_projection(graph.features, train)} if needed else {}
        if inputs.attributes and graph.node_features is not None and graph.node_features.shape[1]:
            fitted |= attributes.fit_projections(graph, train)
        return fitted

    def fit_scaling(self, src: Ids, dst: Ids, t: Times) -> None:
        """Learn the scale of the columns from pairs of the training period."""
        pairs = self.pairs(src, dst, t)
        for kind, columns in ("node", pairs.queries.columns.rows), ("pair", pairs.columns.rows):
            self.fitted[f"{kind}_scaling"] = mean_and_scale(columns, np.arange(len(columns)))

    def restricted(self, rows: Ids) -> Self:
        """A builder that knows only the events at `rows`, and shares what is fitted."""
        other = copy.copy(self)
        other.history, other.taste = index_history(self.graph, rows), Taste()
        return other

    def append(self, graph: Graph) -> None:
        """Go on with a graph that adds later events, and perhaps nodes, to the present one."""
        new = np.arange(self.graph.num_events, graph.num_events)
        self._appender = self._appender or Appender(self.history)
        self.history = self._appender.append(
            graph.src[new], graph.dst[new], graph.t[new], new, graph.num_nodes
        )
        codes, features = self._encode(graph.features[new])
        self.codes = self._buffers.extended("codes", self.codes, codes)
        is_cut = self.widths.edge < graph.features.shape[1]
        self.features = (
            self._buffers.extended("features", self.features, features) if is_cut else graph.features
        )
        self.graph = graph

    @property
    def orders(self) -> int:
        """In how many orders `pairs` lists each pair."""
        return 1 if self.graph.directed else 2

    @property
    def is_costly(self) -> bool:
        """Whether building pairs takes about as long as a model's arithmetic on them."""
        return self.widths.pair > 0

    def messages(self, points: Ids) -> Messages | None:
        usual = min(self.batch_size, len(self.history.t)) if self.fixed_shapes else None
        return make_messages(self.history, points, usual) if self.inputs.messages else None

    def queries(self, node: Ids, t: Times, bounds: Ids | None = None) -> Queries:
        """One for each node, in this order."""
        bounds = np.array([0, len(t)]) if bounds is None else bounds
        found = find_queries(node_slots(self.graph.num_nodes), node, node, t, bounds)
        slot = found.slot[found.ends[0] + found.bounds[step_of_rows(bounds)]]
        found = found._replace(slot=slot, node=node, bounds=bounds, sources=np.diff(bounds))
        sizes = self._sizes(found.sources)
        return self._queries(found, t, self.history.events_before(t), sizes, sizes)

    def pairs(self, src: Ids, dst: Ids, t: Times, bounds: Ids | None = None) -> Pairs:
        """Each step's pairs in this order, and then reversed if they are undirected.

        It is quickest if times ascend, and the pairs of one source and time are adjacent.
        """
        bounds, before = np.array([0, len(t)]) if bounds is None else bounds, self.history.events_before(t)
        if self.orders == 2:
            order = np.argsort(np.tile(step_of_rows(bounds), 2), kind="stable")
            both: list[tuple[np.ndarray, np.ndarray]] = [(src, dst), (dst, src), (t, t), (before, before)]
            (src, dst, t, before), bounds = (np.append(*halves)[order] for halves in both), 2 * bounds
        found = find_queries(node_slots(self.graph.num_nodes), src, dst, t, bounds)
        sizes = self._sizes(np.diff(bounds))
        if self.fixed_shapes:
            attended = round_up(found.sources, 1, 512)
            room = sizes + attended
        else:
            attended, room = self._sizes(found.sources), self._sizes(np.diff(found.bounds))
        if self.inputs.destination_neighbours:
            found, attended = found._replace(sources=np.diff(found.bounds)), room
        queries = self._queries(found, t[found.pair], before[found.pair], room, attended)
        columns = self._columns("pair", self.pair_groups(), src, dst, t, before)
        return Pairs(queries, *(Ragged(rows, bounds, sizes) for rows in (*found.ends, columns)))

    def node_groups(self) -> list[Group]:
        return node_groups(self.inputs, self.history, self.node_codes)

    def pair_groups(self) -> list[Group]:
        return pair_groups(self.inputs, self.graph, self.history, self.taste, self.codes, self.node_codes)

    def _queries(self, found: Found, t: Times, before: Ids, sizes: Ids, attended: Ids) -> Queries:
        bounds = bounds_of(found.sources)
        first = np.arange(bounds[-1]) + (found.bounds - bounds)[:-1].repeat(found.sources)
        neighbours = latest_neighbours(
            self.history, found.node[first], t[first], before[first], self.inputs.neighbours
        )
        distinct = sizes if self.fixed_shapes else self._sizes(np.diff(found.node_bounds))
        return Queries(
            Ragged(found.nodes, found.node_bounds, distinct, self.graph.num_nodes),
            Ragged(found.slot, found.bounds, sizes),
            Ragged(self._columns("node", self.node_groups(), found.node, t, before), found.bounds, sizes),
            Neighbours(*(Ragged(rows, bounds, attended) for rows in neighbours)),
        )

    def _columns(self, kind: str, groups: list[Group], *asked: np.ndarray) -> Floats:
        columns, at = np.empty((len(asked[0]), getattr(self.widths, kind)), np.float32), 0
        for group in groups:
            group.write(columns, at, *asked)
            at += group.width
        standardise(columns, self.fitted.get(f"{kind}_scaling"))
        return columns

    def _encode(self, features: Floats) -> tuple[content.Codes, Floats]:
        """The codes from which content is compared, and the edge features as the model gets them."""
        if "projection" not in self.fitted:
            return np.empty((len(features), 0), np.int8), features
        codes, width = content.project(features, self.fitted["projection"]), self.inputs.feature_dim
        is_cut = 0 < width < features.shape[1]
        return codes, codes[:, :width].astype(np.float32) if is_cut else features

    def _sizes(self, counts: Ids) -> Ids:
        return round_up(counts, 2, 512) if self.fixed_shapes else round_up(counts, 8, 32)
