"""The content of `model.safetensors` and of `checkpoint.safetensors`."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from tgn_core.engine.replay import Replay
from tgn_core.inputs.builder import Fitted
from tgn_core.runs.builds import Sample
from tgn_core.runs.exposure import Exposure
from tgn_core.runs.tensor_files import Tensors, damaged, load_tensors, save_tensors

V1_SCALERS = {"node_scaling": "decoder.node_scaler", "pair_scaling": "decoder.pair_scaler"}


class StoredModel(NamedTuple):
    weights: Tensors
    fitted: Fitted
    state: Tensors
    updated: int | None  # the events that had reached the state; None for all that could
    sample: Sample | None = None  # format 1 has neither of these
    exposure: Exposure | None = None


class Checkpoint(NamedTuple):
    groups: dict[str, Tensors]  # `Trainer.checkpoint`, and the `best` weights
    fitted: Fitted
    epochs: list[dict[str, Any]]


def save_model(path: Path, replay: Replay, sample: Sample, exposure: Exposure) -> None:
    """The state is that before the last timestamp, to which `Run.observe` may yet add events."""
    replay.seek(replay.builder.history.t[-1])
    groups = {"weights": replay.model.state_dict(), "inputs": _tensors(replay.builder.fitted)}
    groups |= {
        "state": replay.state,
        "sample": _tensors({"events": sample.events, "features": sample.features}),
    }
    notes = {"shape": sample.shape, "feature_names": sample.feature_names, "exposure": exposure}
    save_tensors(path, groups, notes | {"updated": replay.updated})


def load_model(path: Path) -> StoredModel:
    groups, notes = load_tensors(path)
    try:
        if notes is not None:
            fitted = _arrays(groups.get("inputs", {}))
            sample = Sample(notes["shape"], notes["feature_names"], **_arrays(groups["sample"]))
            weights, state = groups.get("weights", {}), groups.get("state", {})
            return StoredModel(weights, fitted, state, notes["updated"], sample, Exposure(*notes["exposure"]))
        # Format 1 has no digest, so this is all that can be checked.
        state = {"memory": groups["memory"]["state"], "updated_at": groups["memory"]["updated_at"]}
        if not all(tensor.isfinite().all() for tensor in [*groups["weights"].values(), state["memory"]]):
            raise damaged(path, "some numbers are not finite")
        return StoredModel(groups["weights"], _take_v1_scalers(groups["weights"]), state, None)
    except KeyError as error:
        raise damaged(path, f"it lacks {error}") from error


def save_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    save_tensors(path, checkpoint.groups | {"inputs": _tensors(checkpoint.fitted)}, checkpoint.epochs)


def load_checkpoint(path: Path) -> Checkpoint:
    groups, epochs = load_tensors(path)
    fitted = _arrays(groups.pop("inputs", {}))
    if "result" in groups:  # format 1
        groups["ema_model"] = groups.pop("result")
        for name in "model", "ema_model", "best":
            fitted = _take_v1_scalers(groups[name])
    return Checkpoint(groups, fitted, epochs)


def _take_v1_scalers(weights: Tensors) -> Fitted:
    """Format 1 kept the scale of the columns among the decoder's weights."""
    return {
        name: np.stack([weights.pop(f"{prefix}.{part}").numpy() for part in ("mean", "scale")])
        for name, prefix in V1_SCALERS.items()
    }


def _tensors(arrays: dict[str, Any]) -> Tensors:
    return {name: torch.from_numpy(np.ascontiguousarray(array)) for name, array in arrays.items()}


def _arrays(tensors: Tensors) -> dict[str, Any]:
    return {name: tensor.numpy() for name, tensor in tensors.items()}
