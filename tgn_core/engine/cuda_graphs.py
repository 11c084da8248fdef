"""Replaying a step as a CUDA graph: one launch in place of hundreds. No GPU has run this yet."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from tgn_core.engine.packing import Packed

WARM_UP_CALLS = 3  # in which Adam, cuBLAS and autograd set themselves up; a rarer shape is never captured


class GraphedStep:
    """A step for inputs of one shape. Every call takes effect once, whether it runs or is replayed.

    A graph repeats the addresses and the Python values of its capture. So the step must keep all that
    changes, even its learning rate, in tensors that change in place.
    """

    def __init__(self, step: Callable[[Any], Any], example: Packed, device: torch.device) -> None:
        self.step, self.buffer = step, torch.zeros_like(example.buffer, device=device)
        self.inputs, self.stream = example.views(self.buffer), torch.cuda.Stream(device)
        self.graph, self.calls = torch.cuda.CUDAGraph(), 0

    def __call__(self, inputs: Packed) -> Tensor | None:
        self.calls += 1
        with torch.cuda.device(self.buffer.device):
            self.buffer.copy_(inputs.buffer, non_blocking=True)
            if self.calls <= WARM_UP_CALLS:
                self._warm_up()
            else:
                if self.calls == WARM_UP_CALLS + 1:
                    # This records, and runs nothing. The loader's threads may pin memory meanwhile.
                    with torch.cuda.graph(self.graph, stream=self.stream, capture_error_mode="thread_local"):
                        self.output = self.step(self.inputs)
                self.graph.replay()
        return None if self.output is None else self.output.clone()  # the next replay overwrites it

    def _warm_up(self) -> None:
        """Run on the stream that will capture."""
        torch.cuda.synchronize()
        with torch.cuda.stream(self.stream):
            self.output = self.step(self.inputs)
        torch.cuda.synchronize()
