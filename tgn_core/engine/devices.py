"""Choosing a device, and sharing the processor's cores."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numba
import numpy as np
import torch

from tgn_core.support.errors import TgnError

CPU = torch.device("cpu")
MOST_LOADERS = 12  # beyond this, the GIL leaves nothing to gain


def choose_device(name: str) -> torch.device:
    """`auto`, `cpu`, `cuda` or `cuda:N`."""
    gpus = torch.cuda.device_count() if name != "cpu" and torch.cuda.is_available() else 0
    choices = ["auto", "cpu", *(["cuda"] if gpus else []), *(f"cuda:{index}" for index in range(gpus))]
    if name not in choices:
        raise TgnError(f"There is no device {name!r} here. Pass --device with one of {', '.join(choices)}.")
    return torch.device(("cuda" if gpus else "cpu") if name == "auto" else name)


def set_threads(threads: int) -> None:
    """For torch and numba's kernels alike, so that one setting limits both."""
    numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]
    torch.set_num_threads(threads)  # second, as numba's start-up may change it: they share one OpenMP


@contextmanager
def loader_threads(wanted: bool) -> Iterator[int]:
    """Yield how many threads should build inputs ahead. Torch meanwhile keeps to half of the cores, since
    its threads spin while they wait for one another.
    """
    cores = torch.get_num_threads()
    if not wanted or cores == 1:
        yield 0
        return
    set_threads(cores // 2)
    try:
        yield min(cores, MOST_LOADERS)
    finally:
        set_threads(cores)


def as_tensor(array: np.ndarray) -> torch.Tensor:
    """A tensor on the same memory. That may be read-only, as mapped features are; nothing writes to them."""
    if array.flags.writeable:
        return torch.from_numpy(array)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return torch.from_numpy(array)
