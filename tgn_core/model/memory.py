"""What the network remembers of each node."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor


@dataclass
class Memory:
    """One row for each node, and a spare one that takes the writes of padding."""

    state: Tensor  # [nodes + 1, memory_dim]
    updated_at: Tensor  # [nodes + 1], float64 seconds; NaN until the first message
    last_message: Tensor | None = None  # [nodes + 1, message width]; training redoes the last update from it

    @classmethod
    def blank(cls, nodes: int, width: int, device: torch.device, message_width: int | None = None) -> Self:
        return cls(
            torch.zeros(nodes + 1, width, device=device),
            torch.full((nodes + 1,), torch.nan, dtype=torch.float64, device=device),
            torch.zeros(nodes + 1, message_width, device=device) if message_width else None,
        )

    def reset(self) -> None:
        self.state.zero_()
        self.updated_at.fill_(torch.nan)

    def write(self, nodes: Tensor, state: Tensor, updated_at: Tensor, message: Tensor) -> None:
        self.state.index_copy_(0, nodes, state)
        self.updated_at.index_copy_(0, nodes, updated_at)
        if self.last_message is not None:
            self.last_message.index_copy_(0, nodes, message)

    def restore(self, state: Tensor, updated_at: Tensor) -> None:
        """Take over another memory's rows. Nodes that it lacks stay as they are."""
        known = len(state) - 1
        self.state[:known], self.updated_at[:known] = state[:known], updated_at[:known]
