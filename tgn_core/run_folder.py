"""The files of a run, and its `config.json`. Imports no heavy library."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from tgn_core.config import TrainConfig
from tgn_core.data.manifest import Manifest, fingerprint
from tgn_core.support.errors import TgnError
from tgn_core.support.storage import check_version, read_json, relative_path, settle, write_json

FORMAT_VERSION = 1
KIND = "run"

CONFIG = "config.json"
CHECKPOINT = "checkpoint.safetensors"  # all that `resume` needs, written after every epoch
MODEL = "model.safetensors"  # the best weights, and the memory that they give after the last event
METRICS = "metrics.json"
LEARNING_CURVE = "learning_curve.png"
SUCCESSOR = ".next"  # the config and checkpoint of a run that will replace the finished one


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
            del content["format_version"]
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


# Writes a run's plot and page into a folder, from its config and metrics, to be committed with them.
Reporter = Callable[[Path, RunConfig, dict[str, Any]], None]
