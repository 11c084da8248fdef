"""Replaying a step as a CUDA graph: one launch in place of hundreds."""

import gc
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from tgn_core.engine.packing import Packed

WARM_UP_CALLS = 2  # in which Adam, cuBLAS and autograd set themselves up; a rarer shape is never captured


class Captured(NamedTuple):
    graph: torch.cuda.CUDAGraph
    buffer: Tensor  # where it reads its inputs
    output: Tensor | None


class GraphedStep:
    """A step, with a graph for each shape of its inputs. Every call takes effect once.

    A graph repeats the addresses and the Python values of its capture. So the step must keep all that
    changes, even its learning rate, in tensors that change in place.
    """

    def __init__(self, step: Callable[[Any], Any], device: torch.device) -> None:
        self.step, self.device, self.stream = step, device, torch.cuda.Stream(device)
        self.pool = torch.cuda.graph_pool_handle()  # one graph runs at a time, so they share their memory
        self.calls: Counter[tuple[int, ...]] = Counter()
        self.captured: dict[tuple[int, ...], Captured] = {}

    def __call__(self, inputs: Packed) -> Tensor | None:
        with torch.cuda.device(self.device):
            if inputs.sizes not in self.captured:
                self.calls[inputs.sizes] += 1
                if self.calls[inputs.sizes] <= WARM_UP_CALLS:
                    return self._warm_up(inputs)
                self.captured[inputs.sizes] = self._capture(inputs)
            graph, buffer, output = self.captured[inputs.sizes]
            buffer.copy_(inputs.buffer, non_blocking=True)
            graph.replay()
            return None if output is None else output.clone()  # the next replay overwrites it

    def _warm_up(self, inputs: Packed) -> Tensor | None:
        """Run on the stream that will capture."""
        torch.cuda.synchronize()
        with torch.cuda.stream(self.stream):
            output = self.step(inputs.views(inputs.buffer.to(self.device, non_blocking=True)))
        torch.cuda.synchronize()
        return output

    def _capture(self, example: Packed) -> Captured:
        """This records, and runs nothing."""
        graph, buffer = torch.cuda.CUDAGraph(), torch.zeros_like(example.buffer, device=self.device)
        inputs, was_collecting = example.views(buffer), gc.isenabled()
        torch.cuda.synchronize()  # a capture resets the random offset, which queued replays have yet to read
        gc.disable()  # to free an earlier run's graph now would spoil the capture
        with torch.cuda.stream(self.stream):
            graph.capture_begin(self.pool, "thread_local")  # the loader's threads may pin memory meanwhile
            try:
                return Captured(graph, buffer, self.step(inputs))
            finally:
                if was_collecting:
                    gc.enable()
                graph.capture_end()
