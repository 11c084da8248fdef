"""A node's embedding: attention over its latest events."""

import torch
from torch import Tensor, nn

from tgn_core.config import TrainConfig
from tgn_core.inputs.batches import Neighbours
from tgn_core.models.layers import Linear, linear
from tgn_core.models.tgn.fused_pooling import fused_pool
from tgn_core.models.tgn.scaling import Scaler
from tgn_core.models.tgn.time_encoding import TimeEncoder, cosines

KEY_VALUES_AT_ONCE = 2**23  # on a GPU: 32 MB


class Attention(nn.Module):
    """Multi-head attention that never projects a neighbour.

    With one query a node, q·(Kx) = (Kᵀq)·x and Σ a(Vx) = V(Σ ax): the key projection folds into the query
    and the value projection follows the sum. The result is the same for a fraction of the arithmetic.
    """

    def __init__(self, config: TrainConfig, key_width: int) -> None:
        super().__init__()
        width = config.memory_dim
        self.heads, self.head_width, self.dropout = config.heads, width // config.heads, config.dropout
        self.query = Linear(width, width)
        self.key = Linear(key_width, width, bias=False)
        self.value = Linear(key_width, width, bias=False)
        self.merge = nn.Sequential(Linear(2 * width, width), nn.ReLU(), Linear(width, width))

    def forward(
        self,
        own: Tensor,
        slot: Tensor,
        neighbours: Neighbours,
        memory: Tensor,
        features: Tensor,
        scaler: Scaler,
        time: TimeEncoder,
    ) -> Tensor:
        """[queries, memory_dim]. A query's own memory is `own[slot]`, and its neighbours' is in `memory`."""
        query = (self.query(own) * self.head_width**-0.5).chunk(self.heads, dim=1)
        folded = [*map(linear, query, self.key.weight.T.chunk(self.heads, dim=1))]
        shape = len(slot), self.heads, neighbours.age.shape[1]
        kept = nn.functional.dropout(own.new_ones(shape), self.dropout, self.training)
        pool = fused_pool if own.is_cpu else tensor_pool
        pooled = pool(folded, *time.waves(neighbours.age), kept, slot, neighbours, memory, features, scaler)
        values = map(linear, pooled, self.value.weight.chunk(self.heads))
        return self.merge(torch.cat([*values, own.index_select(0, slot)], dim=1))


def tensor_pool(
    folded: list[Tensor],  # for each head, [distinct nodes, key width]
    x: Tensor,  # these three are `TimeEncoder.waves`
    frequency: Tensor,
    phase: Tensor,
    kept: Tensor,  # [queries, heads, neighbours], dropout's factors
    slot: Tensor,
    neighbours: Neighbours,
    memory: Tensor,
    features: Tensor,
    scaler: Scaler,
) -> tuple[Tensor, ...]:
    """For each head, [queries, key width]: the neighbours' keys, summed by their attention weights."""
    queries, pooled = torch.stack(folded, dim=1), []
    size = max(1, KEY_VALUES_AT_ONCE // (kept.shape[2] * queries.shape[2]))
    for part in (slice(start, start + size) for start in range(0, len(slot), size)):
        ages = cosines(x[part], frequency, phase)
        keys = torch.cat([memory[neighbours.node[part]], scaler(features[neighbours.row[part]]), ages], 2)
        mask = torch.arange(keys.shape[1], device=keys.device) < neighbours.count[part, None, None]
        scores = torch.einsum("qhw,qkw->qhk", queries.index_select(0, slot[part]), keys)
        weights = scores.masked_fill(~mask, torch.finfo(scores.dtype).min).softmax(2) * mask * kept[part]
        pooled.append(torch.einsum("qhk,qkw->qhw", weights, keys))
    return torch.cat(pooled).unbind(1)
