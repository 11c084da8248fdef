"""Replaying a step as a CUDA graph: one launch in place of hundreds. No GPU has run this yet."""

from collections.abc import Callable
from itertools import accumulate
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tgn_core.data.batches import map_arrays, named_arrays

Step = Callable[[Tensor, Any], Tensor]  # of the edge features and a named tuple of inputs

WARM_UP_CALLS = 3  # in which Adam, cuBLAS and autograd set themselves up; a rarer shape is never captured
ALIGNMENT = 256  # bytes


class GraphedStep:
    """A step for inputs of one shape. Every call takes effect once, whether it runs or is replayed.

    A graph repeats the addresses and the Python values of its capture. So the step must keep its state in
    tensors that change in place, and a new learning rate needs a new graph.
    """

    def __init__(self, step: Step, features: Tensor, example: Any) -> None:
        self.step, self.features, self.inputs = step, features, PackedInputs(example, features.device)
        self.stream = torch.cuda.Stream(features.device)
        self.graph, self.calls = torch.cuda.CUDAGraph(), 0

    def __call__(self, inputs: Any) -> Tensor:
        self.inputs.load(inputs)
        self.calls += 1
        with torch.cuda.device(self.features.device):
            if self.calls <= WARM_UP_CALLS:
                self._warm_up()
            else:
                if self.calls == WARM_UP_CALLS + 1:
                    with torch.cuda.graph(self.graph, stream=self.stream):  # records, and runs nothing
                        self._step()
                self.graph.replay()
        return self.output.clone()  # the next replay overwrites it

    def _warm_up(self) -> None:
        """Run on the stream that will capture."""
        torch.cuda.synchronize()
        with torch.cuda.stream(self.stream):
            self._step()
        torch.cuda.synchronize()

    def _step(self) -> None:
        self.output = self.step(self.features, self.inputs.tensors)


class PackedInputs:
    """Tensors at fixed addresses, all within one buffer, so that a single copy fills them."""

    def __init__(self, example: Any, device: torch.device) -> None:
        sizes = [-(-array.nbytes // ALIGNMENT) * ALIGNMENT for _, array in named_arrays(example)]
        self.on_host = torch.zeros(sum(sizes), dtype=torch.uint8)
        self.on_device = torch.zeros_like(self.on_host, device=device)

        def laid_out_in(buffer: Tensor) -> Any:
            starts = accumulate(sizes, initial=0)
            return map_arrays(lambda _, array: _view(buffer[next(starts) :], array), example)

        self.arrays = [tensor.numpy() for _, tensor in named_arrays(laid_out_in(self.on_host))]
        self.tensors = laid_out_in(self.on_device)

    def load(self, inputs: Any) -> None:
        for place, (_, array) in zip(self.arrays, named_arrays(inputs), strict=True):
            place[...] = array
        self.on_device.copy_(self.on_host)  # waits for the last step, which keeps the host one step ahead


def _view(buffer: Tensor, like: np.ndarray) -> Tensor:
    return buffer[: like.nbytes].view(torch.from_numpy(like).dtype).view(like.shape)
