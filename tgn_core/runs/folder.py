"""The files of a run, and its `config.json`. Imports no heavy library."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from tgn_core.config import TrainConfig
from tgn_core.data.manifest import Manifest, fingerprint
from tgn_core.protocol.rules import CASES, PROTOCOLS
from tgn_core.support.errors import TgnError
from tgn_core.support.storage import check_version, read_json, relative_path, settle, write_json

FORMAT_VERSION = 2
KIND = "run"

CONFIG = "config.json"
CHECKPOINT = "checkpoint.safetensors"  # all that `resume` needs, written after every epoch
MODEL = "model.safetensors"  # the best weights, and the state that they give by the last event
METRICS = "metrics.json"
EPOCH_KEYS = ("epoch", "train_seconds", "train_events", "loss", "val_ap")
LEARNING_CURVE = "learning_curve.png"
SUCCESSOR = ".next"  # the config and checkpoint of a run that will replace the finished one

# What format 1 had no settings for. Those that do nothing without pair history keep their defaults there.
V1_SETTINGS = {"protocol": "version1", "attention": "both", "feature_dim": 0}
V1_SETTINGS |= dict.fromkeys(("habits", "taste", "content"), False) | {"weight_decay": 0.0}
V1_WITH_PAIR_HISTORY = {"walk_partners": 64, "decoder_dim": 128}


@dataclass(frozen=True)
class RunConfig:
    """The settings, and which dataset they were used on. Equal configs give the same run."""

    settings: TrainConfig
    dataset: Path = field(compare=False)
    fingerprint: str

    def write(self, folder: Path, into: Path | None = None) -> None:
        """`into` is where the file waits on its way to `folder`."""
        path = relative_path(self.dataset, folder)
        dataset = {"path": path, "fingerprint": self.fingerprint}
        content = {"format_version": FORMAT_VERSION, "dataset": dataset, **asdict(self.settings)}
        write_json((into or folder) / CONFIG, content)

    @classmethod
    def read(cls, folder: Path) -> Self:
        settle(folder)
        if not (folder / CONFIG).is_file():
            raise TgnError(f"{folder} is not a run: it has no {CONFIG}. Make one with `tgn train`.")
        content = read_json(folder / CONFIG)
        if not isinstance(content, dict) or "format_version" not in content:
            raise TgnError(f"{folder} is not a run: another program wrote its {CONFIG}.")
        check_version(folder, content, FORMAT_VERSION)
        try:
            if content.pop("format_version") == 1:
                content |= V1_SETTINGS | (V1_WITH_PAIR_HISTORY if content["pair_history"] else {})
            dataset = content.pop("dataset")
            return cls(TrainConfig(**content), (folder / dataset["path"]).resolve(), dataset["fingerprint"])
        except (KeyError, TypeError) as error:
            raise TgnError(
                f"{folder / CONFIG} is damaged. Restore it, or train into a new folder."
            ) from error

    @classmethod
    def find(cls, folder: Path) -> Self | None:
        return cls.read(folder) if (folder / CONFIG).is_file() else None

    def check_dataset(self, dataset: Path, manifest: Manifest) -> None:
        if "featurize" not in manifest.stages or fingerprint(manifest) != self.fingerprint:
            raise TgnError(
                f"{dataset} is not the dataset that this run was trained on; it may have been rebuilt. "
                "Build it as it was, or train a new run."
            )


def read_metrics(folder: Path) -> dict[str, Any]:
    """A finished run's `metrics.json`, with all that a summary of it reads."""
    path, fix = folder / METRICS, "Restore it, or delete it and run `tgn train` with --resume."
    if not path.is_file():
        raise TgnError(f"{path} is missing. Run `tgn train` with --resume to write it again.")
    metrics = read_json(path)
    try:
        metrics.setdefault("protocol", V1_SETTINGS["protocol"])
        numbers = [epoch[key] for epoch in metrics["epochs"] for key in EPOCH_KEYS]
        numbers += [metrics["epochs"][metrics["best_epoch"] - 1]["epoch"]]
        for scores in [metrics["test"], *metrics.get("baselines", {}).values()]:
            found = [scores[setting][kind] for setting, kind in CASES]
            numbers += [figures[key] or 0 for figures in found for key in ("ap", "auc", "scored", "unscored")]
        is_whole = metrics["protocol"] in PROTOCOLS and all(isinstance(n, int | float) for n in numbers)
    except (AttributeError, LookupError, TypeError):
        is_whole = False
    if not is_whole:
        raise TgnError(f"{path} is damaged: it lacks some of a run's scores. {fix}")
    return metrics
