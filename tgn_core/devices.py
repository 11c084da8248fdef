"""Choosing a device, and getting a step's inputs onto it."""

import warnings
from typing import Any

import numba
import numpy as np
import torch

from tgn_core.data.batches import map_arrays
from tgn_core.support.errors import TgnError

CPU = torch.device("cpu")


def choose_device(name: str) -> torch.device:
    """`auto`, `cpu`, `cuda` or `cuda:N`."""
    gpus = torch.cuda.device_count() if name != "cpu" and torch.cuda.is_available() else 0
    choices = ["auto", "cpu", *(["cuda"] if gpus else []), *(f"cuda:{index}" for index in range(gpus))]
    if name not in choices:
        raise TgnError(f"There is no device {name!r} here. Pass --device with one of {', '.join(choices)}.")
    return torch.device(("cuda" if gpus else "cpu") if name == "auto" else name)


def match_threads() -> None:
    """Give numba's kernels as many threads as torch has, so that one setting limits both."""
    threads = torch.get_num_threads()
    numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]
    torch.set_num_threads(threads)  # numba's start-up may have changed it: they share one OpenMP


def to_device(inputs: Any, device: torch.device) -> Any:
    """An array, or nested named tuples of arrays, as tensors. On the CPU they share the arrays' memory."""
    return map_arrays(lambda _, array: as_tensor(array).to(device, non_blocking=True), inputs)


def as_tensor(array: np.ndarray) -> torch.Tensor:
    """A tensor on the same memory. That may be read-only, as mapped features are; nothing writes to them."""
    if array.flags.writeable:
        return torch.from_numpy(array)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return torch.from_numpy(array)
