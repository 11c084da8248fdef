"""The files of a run, and its `config.json`. Imports no heavy library."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from tgn_core.config import TrainConfig
from tgn_core.data.manifest import Manifest, fingerprint
from tgn_core.protocol.rules import CASES, PROTOCOLS
from tgn_core.support.errors import TgnError
from tgn_core.support.storage import file_digest, read_json, read_record, relative_path, write_json

FORMAT_VERSION = 2
KIND = "run"

CONFIG = "config.json"
CHECKPOINT = "checkpoint.safetensors"  # all that `resume` needs, written after every epoch
MODEL = "model.safetensors"  # the best weights, and the state that they give by the last event
TESTED_MODEL = "tested.safetensors"  # after a refit, the earlier weights, to which the scores belong
OBSERVED = "observed.parquet"  # the events that `Run.save` has kept
METRICS = "metrics.json"
EPOCH_KEYS = ("epoch", "train_seconds", "train_events", "loss", "val_ap")
LEARNING_CURVE = "learning_curve.png"
LABELS = "labels.parquet"  # of `classify`
SUCCESSOR = ".next"  # the config and checkpoint of a run that will replace the finished one

# What format 1 had no settings for. Those that do nothing without pair history keep their defaults there.
V1_SETTINGS = {"protocol": "version1", "attention": "both", "feature_dim": 0}
V1_SETTINGS |= dict.fromkeys(("habits", "taste", "content", "attributes", "source_bias"), False)
V1_WITH_PAIR_HISTORY = {"walk_partners": 64, "decoder_dim": 128}


@dataclass(frozen=True)
class RunConfig:
    """The settings, and which dataset they were used on. Equal configs give the same epochs."""

    settings: TrainConfig
    dataset: Path = field(compare=False)
    fingerprint: str
    node_feature_names: list[str] = field(default_factory=list, compare=False)  # in the model's order
    init_from: Path | None = field(default=None, compare=False)  # the run that this one fine-tunes
    init_digest: str | None = None  # of that run's weights
    refit: bool = field(default=False, compare=False)

    def write(self, folder: Path, into: Path | None = None) -> None:
        """`into` is where the file waits on its way to `folder`."""
        path = relative_path(self.dataset, folder)
        dataset = {"path": path, "fingerprint": self.fingerprint, "node_features": self.node_feature_names}
        content = {"format_version": FORMAT_VERSION, "dataset": dataset, **asdict(self.settings)}
        if self.init_from:
            content["init_from"] = {"path": relative_path(self.init_from, folder), "digest": self.init_digest}
        write_json((into or folder) / CONFIG, content | {"refit": self.refit})

    @classmethod
    def read(cls, folder: Path) -> Self:
        content = read_record(
            folder, CONFIG, KIND, command="train", keys={"format_version"}, newest=FORMAT_VERSION
        )
        try:
            if content.pop("format_version") == 1:
                content |= V1_SETTINGS | (V1_WITH_PAIR_HISTORY if content["pair_history"] else {})
            dataset, parent = content.pop("dataset"), content.pop("init_from", None)
            refit = content.pop("refit", False)
            return cls(
                TrainConfig(**content),
                (folder / dataset["path"]).resolve(),
                dataset["fingerprint"],
                dataset.get("node_features", []),
                parent and (folder / parent["path"]).resolve(),
                parent and parent["digest"],
                refit,
            )
        except (AttributeError, KeyError, TypeError) as error:
            raise TgnError(
                f"{folder / CONFIG} is damaged. Restore it, or train into a new folder."
            ) from error

    @classmethod
    def find(cls, folder: Path) -> Self | None:
        return cls.read(folder) if (folder / CONFIG).is_file() else None

    def unchanged_parent(self) -> Path | None:
        """The run that this one fine-tunes, if it still has the weights that it had."""
        path = self.init_from and self.init_from / MODEL
        return self.init_from if path and path.is_file() and file_digest(path) == self.init_digest else None

    def fits(self, manifest: Manifest) -> bool:
        """Whether this is the very build that the run was trained on."""
        return manifest.is_current("featurize") and fingerprint(manifest) == self.fingerprint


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
