"""The Temporal Graph Network. It holds only weights: memory and edge features are handed in."""

from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from tgn_core.config import AGGREGATORS, TrainConfig
from tgn_core.data.graph import Floats, Ids
from tgn_core.inputs.batches import Inputs, Messages, Neighbours, Pairs, Queries, Widths
from tgn_core.models.decoder import Decoder, decoder_inputs
from tgn_core.models.interface import Context, Model, State
from tgn_core.models.layers import GRUCell
from tgn_core.models.tgn.attention import Attention
from tgn_core.models.tgn.scaling import Scaler
from tgn_core.models.tgn.time_encoding import TimeEncoder


class Aggregates(NamedTuple):
    """The combined messages of one update, through which an aggregator learns."""

    receivers: Tensor
    messages: Tensor


class TGN(Model):
    def __init__(self, config: TrainConfig, widths: Widths) -> None:
        super().__init__(config, widths)
        key_width = config.memory_dim + widths.edge + config.time_dim
        self.message_width = config.memory_dim + key_width
        self.scaler = Scaler(widths.edge, config.scale_features)
        self.time = TimeEncoder(config.time_encoding, config.time_dim)
        self.aggregator = AGGREGATORS[config.aggregator](self.message_width, config)
        self.gru = GRUCell(self.message_width, config.memory_dim)
        self.attention = Attention(config, key_width)
        hidden, depth = (config.decoder_dim, 2) if widths.pair else (config.memory_dim, 1)
        self.decoder = Decoder(
            config.memory_dim + widths.node, widths.pair, hidden, depth, config.source_bias
        )

    @classmethod
    def inputs(cls, config: TrainConfig) -> Inputs:
        return replace(
            decoder_inputs(config),
            neighbours=config.neighbours,
            destination_neighbours=config.attention == "both",
            messages=True,
            feature_dim=config.feature_dim,
        )

    def fit(self, features: Floats, train: Ids) -> None:
        if self.config.scale_features:
            self.scaler.fit(features, train)

    def blank_state(self, rows: int) -> State:
        state = {
            "memory": torch.zeros(rows, self.config.memory_dim),
            "updated_at": torch.full((rows,), torch.nan, dtype=torch.float64),  # until the first message
        }
        return state | ({"last_message": torch.zeros(rows, self.message_width)} if self.training else {})

    def update(self, messages: Messages, context: Context) -> Aggregates:
        state = context.state
        with torch.no_grad():
            receiver = messages.nodes[messages.slot]
            since_update = (messages.t - state["updated_at"][receiver]).nan_to_num(0).clamp(min=0)
            parts = [
                state["memory"].index_select(0, receiver),
                state["memory"].index_select(0, messages.other),
                self.scaler(context.features.index_select(0, messages.row)),
                self.time(since_update),
            ]
        aggregate = self.aggregator(torch.cat(parts, dim=1), messages)
        with torch.no_grad():
            state["memory"].index_copy_(0, messages.nodes, self._next_memory(aggregate))
            state["updated_at"].index_copy_(0, messages.nodes, messages.updated_at)
            if "last_message" in state:
                state["last_message"].index_copy_(0, messages.nodes, aggregate)
        return Aggregates(messages.nodes, aggregate)

    def embed(self, queries: Queries, context: Context) -> Tensor:
        return self._attend(self._memory(queries.nodes, context), queries.slot, queries.neighbours, context)

    def score(self, pairs: Pairs, context: Context) -> Tensor:
        queries, attended = pairs.queries, len(pairs.queries.neighbours.count)
        memory = self._memory(queries.nodes, context)
        # The first queries' nodes are among the first nodes.
        embeddings = self._attend(memory[:attended], queries.slot[:attended], queries.neighbours, context)
        sources = destinations = torch.cat([embeddings, queries.columns[:attended]], dim=1)
        if self.config.attention != "both":
            destinations = torch.cat([memory.index_select(0, queries.slot), queries.columns], dim=1)
        return self.decoder(sources, destinations, pairs)

    def _attend(self, memory: Tensor, slot: Tensor, neighbours: Neighbours, context: Context) -> Tensor:
        table = context.state["memory"]
        return self.attention(memory, slot, neighbours, table, context.features, self.scaler, self.time)

    def _next_memory(self, aggregate: Tensor) -> Tensor:
        """Every message begins with the receiver's present memory, and so does their weighted sum."""
        return self.gru(aggregate, aggregate[:, : self.config.memory_dim].detach())

    def _memory(self, nodes: Tensor, context: Context) -> Tensor:
        """In training, each node's last update is done again, so that gradients reach the GRU.

        They reach the aggregator too, for the nodes that were updated in this step.
        """
        if context.update is None:
            return context.state["memory"].index_select(0, nodes)
        (receivers, aggregate), state = context.update, context.state
        message = state["last_message"].index_select(0, nodes)
        if aggregate.requires_grad:
            place = torch.searchsorted(receivers, nodes).clamp(max=len(receivers) - 1)
            is_fresh = (receivers[place] == nodes)[:, None]
            message = torch.where(is_fresh, aggregate.index_select(0, place), message)
        return self._next_memory(message) * ~state["updated_at"].index_select(0, nodes).isnan()[:, None]
