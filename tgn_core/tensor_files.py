"""Groups of tensors as safetensors files, so that loading them runs no code."""

import json
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from tgn_core.support.errors import TgnError
from tgn_core.support.storage import atomic_file

Tensors = dict[str, Tensor]


def save_tensors(path: Path, groups: dict[str, Tensors], notes: Any = None) -> None:
    # Copied even on the CPU, since groups may share storage.
    flat = {
        f"{group}/{name}": tensor.to("cpu", copy=True)
        for group, tensors in groups.items()
        for name, tensor in tensors.items()
    }
    with atomic_file(path) as temporary:  # not `save_file`, whose own temporary file would outlive a kill
        temporary.write_bytes(save(flat, {"notes": json.dumps(notes)}))


def load_tensors(path: Path) -> tuple[dict[str, Tensors], Any]:
    groups: dict[str, Tensors] = {}
    try:
        with safe_open(path, "pt") as file:
            for key in file.keys():  # noqa: SIM118
                group, name = key.split("/")
                groups.setdefault(group, {})[name] = file.get_tensor(key).clone()
            return groups, json.loads(file.metadata()["notes"])
    except SafetensorError as error:
        raise TgnError(
            f"{path} is damaged ({error}). Restore it, or train again with --overwrite; in a sweep, delete "
            "that run's folder."
        ) from error
