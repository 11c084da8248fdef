"""Getting each step's inputs, and the edge features that they point at, onto a device."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch

from tgn_core.data.graph import Floats
from tgn_core.engine.cuda_graphs import GraphedStep
from tgn_core.engine.devices import CPU, as_tensor
from tgn_core.engine.packing import Packed, pack
from tgn_core.inputs.batches import Array, map_arrays, named_arrays
from tgn_core.inputs.blocks import Ragged, steps_of
from tgn_core.support.errors import TgnError

RESIDENT_SHARE = 0.5  # of a GPU's free memory, that the features may take


class Delivery(NamedTuple):
    inputs: Any
    features: Array | None  # the rows that they name, unless all features are on the device


class Feed:
    """Features that fit stay on the device. Otherwise each step brings the rows that it reads."""

    def __init__(self, features: Floats, device: torch.device = CPU, cuda_graphs: bool = False) -> None:
        check_graphs(device, cuda_graphs)
        self.features, self.device, self.cuda_graphs = features, device, cuda_graphs
        self.resident = as_tensor(features).to(device) if fits(features, device) else None

    def grow(self, features: Floats) -> None:
        """Go on with more rows of features. On a GPU, steps then bring their own."""
        self.features, self.resident = features, as_tensor(features) if self.device == CPU else None

    def prepare(self, block: Any) -> list[Any]:
        """Each step of a block, made ready for a bound step. Any thread may do this."""
        if self.resident is not None:
            return self._prepare(Delivery(block, None))
        return [self._prepare(self._with_own_rows(inputs))[0] for inputs in steps_of(block)]

    def bind(self, step: Callable[[Any, Any], Any]) -> Callable[[Any], Any]:
        """`step`, which takes inputs and features, as a function of what `prepare` gives."""

        def on_device(delivery: Delivery) -> Any:
            return step(delivery.inputs, self.resident if delivery.features is None else delivery.features)

        return GraphedStep(on_device, self.device) if self.cuda_graphs else partial(self._run, on_device)

    def _run(self, step: Callable[[Delivery], Any], prepared: Any) -> Any:
        if isinstance(prepared, Packed):
            prepared = prepared.views(prepared.buffer.to(self.device, non_blocking=True))
        return step(prepared)

    def _prepare(self, block: Delivery) -> list[Any]:
        if self.device != CPU or self.cuda_graphs:
            return pack(block, pinned=self.device.type == "cuda")
        return [map_arrays(lambda _, array: torch.from_numpy(array), step) for step in steps_of(block)]

    def _with_own_rows(self, inputs: Any) -> Delivery:
        """The rows of features that the inputs point at, and the inputs renumbered to point into those."""
        named = np.concatenate([array.ravel() for name, array in named_arrays(inputs) if name == "row"])
        used = np.unique(named)
        renumber: Callable[[np.ndarray], np.ndarray] = used.searchsorted
        inputs = map_arrays(lambda name, a: Ragged.of(renumber(a) if name == "row" else a), inputs)
        return Delivery(inputs, Ragged.of(self.features[used], len(named) if self.cuda_graphs else None))


def held_bytes(prepared: list[Any]) -> int:
    """Of what `Feed.prepare` gave, with its padding and any rows of features."""
    steps = (step.buffer if isinstance(step, Packed) else step for step in prepared)
    return sum(array.nbytes for step in steps for _, array in named_arrays(step))


def check_graphs(device: torch.device, cuda_graphs: bool) -> None:
    if cuda_graphs and not is_gpu(device):
        raise TgnError(f"--cuda-graphs needs a CUDA device, and this is {device}. Leave it out.")


def is_gpu(device: torch.device) -> bool:
    return device.type == "cuda"


def fits(features: Floats, device: torch.device) -> bool:
    return device.type != "cuda" or features.nbytes <= RESIDENT_SHARE * torch.cuda.mem_get_info(device)[0]
