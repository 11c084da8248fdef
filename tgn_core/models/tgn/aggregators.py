"""Ways to combine a node's pending messages. Each is a weighted sum; they differ in the weights."""

import torch
from torch import Tensor, nn

from tgn_core.config import TrainConfig
from tgn_core.inputs.batches import Messages
from tgn_core.models.layers import Linear


class Aggregator(nn.Module):
    """A subclass gives each message a score. The weights are the softmax of a node's scores."""

    def __init__(self, width: int, config: TrainConfig) -> None:
        super().__init__()
        self.config = config

    def scores(self, content: Tensor, messages: Messages) -> Tensor:
        raise NotImplementedError

    def forward(self, content: Tensor, messages: Messages) -> Tensor:
        """[messages, width] to [receivers, width]."""
        scores, slot, receivers = self.scores(content, messages), messages.slot, len(messages.nodes)
        highest = scores.new_zeros(receivers).scatter_reduce(
            0, slot, scores.detach(), "amax", include_self=False
        )
        weights = (scores - highest[slot]).exp()
        weights = weights / weights.new_zeros(receivers).index_add(0, slot, weights).index_select(0, slot)
        return content.new_zeros(receivers, content.shape[1]).index_add_(0, slot, weights[:, None] * content)


class Last(Aggregator):
    def scores(self, content: Tensor, messages: Messages) -> Tensor:
        return torch.where(messages.is_latest, 0.0, -torch.inf)


class Mean(Aggregator):
    def scores(self, content: Tensor, messages: Messages) -> Tensor:
        return content.new_zeros(len(content))


class Weighted(Aggregator):
    def scores(self, content: Tensor, messages: Messages) -> Tensor:
        # A softmax is the same from any origin. From the latest time, the scores that matter are small.
        return ((messages.t - messages.updated_at[messages.slot]) / self.config.time_scale).float()


class Mlp(Aggregator):
    HIDDEN = 32

    def __init__(self, width: int, config: TrainConfig) -> None:
        super().__init__(width, config)
        self.mlp = nn.Sequential(Linear(width, self.HIDDEN), nn.ReLU(), Linear(self.HIDDEN, 1, bias=False))

    def scores(self, content: Tensor, messages: Messages) -> Tensor:
        return self.mlp(content).squeeze(1)
