"""What training minimises."""

from torch import Tensor
from torch.nn.functional import softplus

from tgn_core.config import TrainConfig
from tgn_core.engine.sampler import HISTORICAL_EVERY


def link_loss(logits: Tensor, mask: Tensor, log_chance: Tensor, config: TrainConfig) -> Tensor:
    """The mean over events. Each tensor is [events, candidates], laid out as `Candidates` are.

    Cross-entropy gives scores their meaning across sources, and a softmax gives the order for one source.
    """
    random, ranked = slice(1, 1 + config.negatives), slice(1 + config.negatives + config.hard_negatives)
    wrong = (softplus(logits[:, random]) * mask[:, random]).sum(1) / mask[:, random].sum(1).clamp(min=1)
    loss = softplus(-logits[:, 0]) + wrong
    if config.historical_weight:
        loss = loss + config.historical_weight * HISTORICAL_EVERY * softplus(logits[:, -1]) * mask[:, -1]
    if config.ranking_weight:
        # Without the correction, recent partners would be punished for being drawn often.
        corrected = (logits - log_chance).masked_fill(~mask, -1e4)[:, ranked]
        loss = loss - config.ranking_weight * corrected.log_softmax(1)[:, 0]
    return (loss * mask[:, 0]).sum() / mask[:, 0].sum().clamp(min=1)
