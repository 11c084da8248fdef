"""Getting each step's inputs, and the edge features that they point at, onto a device."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tgn_core.cuda_graphs import GraphedStep, Step
from tgn_core.data.batches import map_arrays, named_arrays
from tgn_core.data.graph import Floats
from tgn_core.devices import CPU, to_device
from tgn_core.support.errors import TgnError

RESIDENT_SHARE = 0.5  # of a GPU's free memory, that the features may take


class Feed:
    """Features that fit stay on the device. Otherwise each step brings the rows that it reads."""

    def __init__(self, features: Floats, device: torch.device = CPU, cuda_graphs: bool = False) -> None:
        if cuda_graphs and not is_gpu(device):
            raise TgnError(f"--cuda-graphs needs a CUDA device, and this is {device}. Leave it out.")
        self.features, self.device, self.cuda_graphs = features, device, cuda_graphs
        self.fixed_shapes = cuda_graphs or device.type != "cpu"
        self.resident = to_device(features, device) if fits(features, device) else None

    def bind(self, step: Step) -> Callable[[Any], Tensor]:
        """`step`, as a function of arrays on the host."""
        if not self.cuda_graphs:
            return partial(self._run, step)
        return partial(self._replay, step, {})

    def _run(self, step: Step, inputs: Any) -> Tensor:
        features = self.resident
        if features is None:
            inputs, rows = self._with_own_rows(inputs)
            features = to_device(rows, self.device)
        return step(features, to_device(inputs, self.device))

    def _replay(self, step: Step, by_shape: dict[tuple, GraphedStep], inputs: Any) -> Tensor:
        shapes = tuple(array.shape for _, array in named_arrays(inputs))
        if shapes not in by_shape:
            features = self.resident
            if features is None:
                most = sum(rows.size for rows in _row_numbers(inputs))
                features = torch.zeros(most, self.features.shape[1], device=self.device)
            by_shape[shapes] = GraphedStep(step, features, inputs)
        graphed = by_shape[shapes]
        if self.resident is None:
            inputs, rows = self._with_own_rows(inputs)
            graphed.features[: len(rows)].copy_(torch.from_numpy(rows))
        return graphed(inputs)

    def _with_own_rows(self, inputs: Any) -> tuple[Any, Floats]:
        """The rows of features that the inputs point at, and the inputs renumbered to point into those."""
        used = np.unique(np.concatenate([rows.ravel() for rows in _row_numbers(inputs)]))
        inputs = map_arrays(lambda name, a: np.searchsorted(used, a) if name == "row" else a, inputs)
        return inputs, self.features[used]


def is_gpu(device: torch.device) -> bool:
    return device.type == "cuda"


def fits(features: Floats, device: torch.device) -> bool:
    return device.type != "cuda" or features.nbytes <= RESIDENT_SHARE * torch.cuda.mem_get_info(device)[0]


def _row_numbers(inputs: Any) -> list[np.ndarray]:
    return [array for name, array in named_arrays(inputs) if name == "row"]
