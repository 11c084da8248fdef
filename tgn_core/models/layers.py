"""Torch's layers, with their large CPU products sent to oneDNN.

Torch gives float32 products to MKL, which on AMD processors runs at half of oneDNN's rate.
"""

from functools import cache
from typing import Any

import torch
from torch import Tensor, nn

WORTH_IT = 4_000_000  # multiplications; below this, the detour costs more than it saves


def linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`torch.nn.functional.linear`, for [rows, width] inputs."""
    if (
        inputs.is_cpu
        and inputs.dtype == torch.float32
        and len(inputs) * weight.numel() > WORTH_IT
        and onednn()
    ):
        return _Linear.apply(inputs, weight, bias)
    return nn.functional.linear(inputs, weight, bias)


@cache
def onednn() -> bool:
    """Whether this torch has the operator, which is private, and it does what we expect of it."""
    try:
        ones = torch.ones(1, 3)
        return torch.backends.mkl.is_available() and _product(ones, ones, torch.ones(1)).item() == 4
    except (AttributeError, RuntimeError, TypeError):
        return False


def _product(left: Tensor, right: Tensor, bias: Tensor | None = None) -> Tensor:
    """left · rightᵀ + bias, by the operator that `torch.compile` uses."""
    return torch.ops.mkldnn._linear_pointwise(left, right, bias, "none", [], "")


def _sum_of_outer_products(left: Tensor, right: Tensor) -> Tensor:
    """leftᵀ · right. The operator copies its first argument to transpose it, so that one is the narrower."""
    if left.shape[1] > right.shape[1]:
        return _sum_of_outer_products(right, left).T
    return _product(left.T, right.contiguous().T)


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(inputs, weight)
        return _product(inputs, weight, bias)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        (inputs, weight), gradient = ctx.saved_tensors, gradients[0]
        to_inputs, to_weight, to_bias = ctx.needs_input_grad
        return (
            _product(gradient, weight.T) if to_inputs else None,
            _sum_of_outer_products(gradient, inputs) if to_weight else None,
            gradient.sum(0) if to_bias else None,
        )


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)


class GRUCell(nn.GRUCell):
    def forward(self, input: Tensor, hx: Tensor) -> Tensor:  # type: ignore[override]
        if not input.is_cpu:
            return super().forward(input, hx)
        sizes = [2 * self.hidden_size, self.hidden_size]
        gates, candidate = linear(input, self.weight_ih, self.bias_ih).split(sizes, dim=1)
        own_gates, own_candidate = linear(hx, self.weight_hh, self.bias_hh).split(sizes, dim=1)
        reset, keep = (gates + own_gates).sigmoid().chunk(2, dim=1)
        return torch.addcmul(candidate, reset, own_candidate).tanh().lerp(hx, keep)
