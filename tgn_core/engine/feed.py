"""Getting each step's inputs, and the edge features that they point at, onto a device."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch

from tgn_core.data.graph import Floats
from tgn_core.engine.cuda_graphs import GraphedStep
from tgn_core.engine.devices import CPU, as_tensor
from tgn_core.engine.packing import Packed
from tgn_core.inputs.batches import Array, map_arrays, named_arrays, pad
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

    def prepare(self, inputs: Any) -> Any:
        """Arrays on the host, made ready for a bound step. Any thread may do this."""
        delivery = Delivery(inputs, None) if self.resident is not None else self._with_own_rows(inputs)
        if self.device == CPU and not self.cuda_graphs:
            return map_arrays(lambda _, array: torch.from_numpy(array), delivery)
        return Packed(delivery, pinned=self.device.type == "cuda")

    def bind(self, step: Callable[[Any, Any], Any]) -> Callable[[Any], Any]:
        """`step`, which takes inputs and features, as a function of what `prepare` gives."""

        def on_device(delivery: Delivery) -> Any:
            return step(delivery.inputs, self.resident if delivery.features is None else delivery.features)

        return partial(self._replay, on_device, {}) if self.cuda_graphs else partial(self._run, on_device)

    def _run(self, step: Callable[[Delivery], Any], prepared: Any) -> Any:
        if isinstance(prepared, Packed):
            prepared = prepared.views(prepared.buffer.to(self.device, non_blocking=True))
        return step(prepared)

    def _replay(
        self, step: Callable[[Delivery], Any], by_shape: dict[tuple, GraphedStep], packed: Packed
    ) -> Any:
        if packed.shapes not in by_shape:
            by_shape[packed.shapes] = GraphedStep(step, packed, self.device)
        return by_shape[packed.shapes](packed)

    def _with_own_rows(self, inputs: Any) -> Delivery:
        """The rows of features that the inputs point at, and the inputs renumbered to point into those."""
        named = np.concatenate([array.ravel() for name, array in named_arrays(inputs) if name == "row"])
        used = np.unique(named)
        inputs = map_arrays(lambda name, a: np.searchsorted(used, a) if name == "row" else a, inputs)
        return Delivery(inputs, pad(self.features[used], len(named) if self.cuda_graphs else len(used)))


def check_graphs(device: torch.device, cuda_graphs: bool) -> None:
    if cuda_graphs and not is_gpu(device):
        raise TgnError(f"--cuda-graphs needs a CUDA device, and this is {device}. Leave it out.")


def is_gpu(device: torch.device) -> bool:
    return device.type == "cuda"


def fits(features: Floats, device: torch.device) -> bool:
    return device.type != "cuda" or features.nbytes <= RESIDENT_SHARE * torch.cuda.mem_get_info(device)[0]
