"""The Temporal Graph Network. It holds only weights: memory and edge features are handed in."""

import torch
from torch import Tensor, nn

from tgn_core.config import AGGREGATORS, TrainConfig
from tgn_core.data.batches import Messages, Pairs, Queries
from tgn_core.model import aggregators
from tgn_core.model.attention import Attention
from tgn_core.model.decoder import Decoder
from tgn_core.model.layers import GRUCell
from tgn_core.model.memory import Memory
from tgn_core.model.scaling import Scaler
from tgn_core.model.time_encoding import TimeEncoder


class TGN(nn.Module):
    def __init__(self, config: TrainConfig, feature_width: int) -> None:
        super().__init__()
        self.config = config
        key_width = config.memory_dim + feature_width + config.time_dim
        self.message_width = config.memory_dim + key_width
        self.scaler = Scaler(feature_width, config.scale_features)
        self.time = TimeEncoder(config.time_encoding, config.time_dim)
        self.aggregator = getattr(aggregators, AGGREGATORS[config.aggregator])(self.message_width, config)
        self.gru = GRUCell(self.message_width, config.memory_dim)
        self.attention = Attention(config, key_width)
        self.decoder = Decoder(config)

    def commit(self, memory: Memory, features: Tensor, messages: Messages) -> Tensor:
        """Fold messages into memory. Returns the aggregates, through which an aggregator learns."""
        with torch.no_grad():
            receiver = messages.nodes[messages.slot]
            since_update = (messages.t - memory.updated_at[receiver]).nan_to_num(0).clamp(min=0)
            parts = [
                memory.state.index_select(0, receiver),
                memory.state.index_select(0, messages.other),
                self.scaler(features.index_select(0, messages.row)),
                self.time(since_update),
            ]
        aggregate = self.aggregator(torch.cat(parts, dim=1), messages)
        with torch.no_grad():
            memory.write(messages.nodes, self.update(aggregate), messages.updated_at, aggregate)
        return aggregate

    def update(self, aggregate: Tensor) -> Tensor:
        """A node's next memory. Every message begins with its present one, and so does their weighted sum."""
        return self.gru(aggregate, aggregate[:, : self.config.memory_dim].detach())

    def recall(self, memory: Memory, nodes: Tensor, receivers: Tensor, aggregate: Tensor) -> Tensor:
        """The memory of `nodes`, with its last update done again so that gradients reach the GRU.

        They reach the aggregator too, for the nodes among the `receivers` of the latest commit.
        """
        assert memory.last_message is not None
        message = memory.last_message.index_select(0, nodes)
        if aggregate.requires_grad:
            place = torch.searchsorted(receivers, nodes).clamp(max=len(receivers) - 1)
            message = torch.where(
                (receivers[place] == nodes)[:, None], aggregate.index_select(0, place), message
            )
        return self.update(message) * ~memory.updated_at[nodes, None].isnan()

    def embed(self, memory: Memory, features: Tensor, queries: Queries, own: Tensor | None = None) -> Tensor:
        """[queries, memory_dim]. `own` stands in for the memory of `queries.nodes` during training."""
        if own is None:
            own = memory.state.index_select(0, queries.nodes)
        return self.attention(own, queries, memory.state, features, self.scaler, self.time)

    def score(self, memory: Memory, features: Tensor, pairs: Pairs, own: Tensor | None = None) -> Tensor:
        """[pairs] logits."""
        return self.decoder(self.embed(memory, features, pairs.queries, own), pairs)
