"""Standardised edge features, so that a word count does not drown the rest."""

import math

import torch
from torch import Tensor, nn

from tgn_core.data.graph import Floats, Ids
from tgn_core.inputs.scaling import LIMIT, mean_and_scale


class Scaler(nn.Module):
    """(x - mean) · scale, kept within ±limit. It changes nothing unless it is `active` and fitted."""

    mean: Tensor
    scale: Tensor

    def __init__(self, width: int, active: bool = True) -> None:
        super().__init__()
        self.limit = LIMIT if active else math.inf
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("scale", torch.ones(width))

    def fit(self, values: Floats, rows: Ids) -> None:
        self.mean[:], self.scale[:] = torch.from_numpy(mean_and_scale(values, rows))

    def forward(self, values: Tensor) -> Tensor:
        return ((values - self.mean) * self.scale).clamp(-self.limit, self.limit)
