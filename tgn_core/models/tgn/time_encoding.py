"""Time spans as vectors of cosines."""

import math

import torch
from torch import Tensor, nn


class TimeEncoder(nn.Module):
    """cos(w·x + b), where x is the span in seconds, or log(1 + span) for the `log` kind."""

    initial_frequency: Tensor

    def __init__(self, kind: str, width: int) -> None:
        super().__init__()
        self.logarithmic = kind == "log"
        highest, lowest = (0.5, -1.0) if self.logarithmic else (0.0, -9.0)
        self.register_buffer("initial_frequency", torch.logspace(highest, lowest, width, dtype=torch.float64))
        # w is learned as a factor on its first value: Adam's steps would swamp a frequency of 1e-9.
        self.log_factor = nn.Parameter(torch.zeros(width), requires_grad=kind == "learned")
        self.phase = nn.Parameter(torch.zeros(width), requires_grad=kind == "learned")

    def waves(self, span: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """x, w and b in float64, with angles in whole turns."""
        frequency = self.initial_frequency * self.log_factor.double().exp()
        return (
            span.log1p() if self.logarithmic else span,
            frequency / math.tau,
            self.phase.double() / math.tau,
        )

    def forward(self, span: Tensor) -> Tensor:
        """[...] float64 seconds to [..., width] float32."""
        return cosines(*self.waves(span))


def cosines(x: Tensor, frequency: Tensor, phase: Tensor) -> Tensor:
    # Whole turns go first: in float32 an angle of a million is off by a tenth of a radian.
    return (torch.addcmul(phase, x[..., None], frequency).frac().float() * math.tau).cos()
