"""A stand-in for CUDA graphs on the CPU, as strict as the real ones about what a replay repeats.

A capture records torch's operators with their very arguments, and leaves no effect. A replay runs those
operators again on the same tensors, and none of the Python around them.
"""

from contextlib import nullcontext

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from tgn_core.engine import feed
from tgn_core.models.tgn import attention

NEEDS_THE_HOST = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}


def tensors(tree):
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


class RecordedGraph(TorchDispatchMode):
    replays = captures = 0

    def __init__(self):
        super().__init__()
        self.calls, self.overwritten = [], []

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        if operator.namespace == "profiler":
            return operator(*args, **kwargs or {})
        indexing = operator is torch.ops.aten.index.Tensor and args[1][0].dtype != torch.bool
        assert indexing or not NEEDS_THE_HOST & set(operator.tags), f"{operator} cannot be captured"
        for argument, value in zip(operator._schema.arguments, args, strict=False):
            if argument.is_write and torch.Tag.inplace_view not in operator.tags:
                self.overwritten += [(tensor.data, tensor.detach().clone()) for tensor in tensors(value)]
        result = operator(*args, **kwargs or {})
        if not operator.is_view and torch.Tag.inplace_view not in operator.tags:
            self.calls.append((operator, args, kwargs or {}, tensors(result)))
        return result

    def capture_begin(self, *_):
        RecordedGraph.captures += 1
        self.__enter__()

    def capture_end(self):
        self.__exit__(None, None, None)
        for tensor, before in reversed(self.overwritten):
            tensor.copy_(before)

    @torch.no_grad()
    def replay(self):
        RecordedGraph.replays += 1
        for operator, args, kwargs, outputs in self.calls:
            for output, value in zip(outputs, tensors(operator(*args, **kwargs)), strict=True):
                if output.data_ptr() != value.data_ptr():
                    output.data.copy_(value)


def pretend_the_cpu_has_graphs(monkeypatch):
    monkeypatch.setattr(RecordedGraph, "replays", 0)
    monkeypatch.setattr(RecordedGraph, "captures", 0)
    monkeypatch.setattr(feed, "is_gpu", lambda device: True)
    monkeypatch.setattr(attention, "fused_pool", attention.tensor_pool)
    monkeypatch.setattr(torch.cuda, "CUDAGraph", RecordedGraph)
    for name in "Stream", "stream", "device", "synchronize", "graph_pool_handle":
        monkeypatch.setattr(torch.cuda, name, lambda *_: nullcontext())
