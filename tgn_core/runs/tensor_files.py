"""Groups of tensors as safetensors files, so that loading them runs no code."""

import json
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor
from xxhash import xxh3_128

from tgn_core.support.errors import TgnError
from tgn_core.support.storage import atomic_file

type Tensors = dict[str, Tensor]


def save_tensors(path: Path, groups: dict[str, Tensors], notes: Any = None) -> None:
    # Copied even on the CPU, since groups may share storage.
    flat = {
        f"{group}/{name}": tensor.to("cpu", copy=True).contiguous()
        for group, tensors in groups.items()
        for name, tensor in tensors.items()
    }
    text = json.dumps(notes)
    # One key, since safetensors writes several in any order.
    content = save(flat, {"checked": f"{_digest(flat, text)} {text}"})
    with atomic_file(path) as temporary:  # not `save_file`, whose own temporary file would outlive a kill
        temporary.write_bytes(content)


def load_tensors(path: Path) -> tuple[dict[str, Tensors], Any]:
    groups: dict[str, Tensors] = {}
    try:
        with safe_open(path, "pt") as file:
            flat = {key: file.get_tensor(key).clone() for key in file.keys()}  # noqa: SIM118
            metadata = file.metadata() or {}
        if (text := metadata.get("notes")) is None:  # which only format 1 has, without a digest
            digest, _, text = metadata.get("checked", "").partition(" ")
            if digest != _digest(flat, text):
                raise damaged(path, "its content does not match its digest")
        for key, tensor in flat.items():
            group, name = key.split("/", 1)
            groups.setdefault(group, {})[name] = tensor
        return groups, json.loads(text)
    except (SafetensorError, ValueError) as error:
        raise damaged(path, str(error)) from error


def damaged(path: Path, cause: str) -> TgnError:
    return TgnError(
        f"{path} is damaged ({cause}). Restore it, or train again with --overwrite; in a sweep, delete "
        "that run's folder."
    )


def _digest(flat: Tensors, notes: str) -> str:
    digest = xxh3_128(notes.encode())
    for key, tensor in sorted(flat.items()):
        digest.update(f"{key} {tensor.dtype} {list(tensor.shape)}".encode())
        digest.update(tensor.flatten().view(torch.uint8).numpy().data if tensor.numel() else b"")
    return digest.hexdigest()
