"""Where training takes up in a folder that may hold a finished run, an unfinished one, or both."""

from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from tgn_core.config import TrainConfig
from tgn_core.runs.epochs import has_finished
from tgn_core.runs.folder import CHECKPOINT, METRICS, MODEL, SUCCESSOR, TESTED_MODEL, RunConfig
from tgn_core.runs.weights import Checkpoint, load_checkpoint
from tgn_core.support.errors import TgnError
from tgn_core.support.settings import flag

ADJUSTABLE_ON_RESUME = ("epochs", "patience", "min_gain")


class Start(NamedTuple):
    path: Path
    checkpoint: Checkpoint


def adjusted(earlier: TrainConfig, settings: dict[str, Any]) -> TrainConfig:
    config = TrainConfig.of(asdict(earlier) | settings)
    for name, value in asdict(earlier).items():
        if getattr(config, name) != value and name not in ADJUSTABLE_ON_RESUME:
            raise TgnError(f"The run began with {flag(name)} {value}. Resume with that, or train a new run.")
    return config


def workplace(folder: Path) -> Path:
    """Where checkpoints go. A finished run stays as it is until its successor is whole."""
    return folder / SUCCESSOR if (folder / MODEL).is_file() else folder


def find_start(folder: Path, config: RunConfig, resume: bool, overwrite: bool) -> Start | None:
    """The same command again goes on where it was stopped, and `resume` goes on with whatever is there."""
    work = workplace(folder)
    repeated = RunConfig.find(work) == config and (work / CHECKPOINT).is_file()
    path = (work if repeated else folder) / CHECKPOINT
    if path.is_file() and (repeated or resume):
        try:
            return Start(path, load_checkpoint(path))
        except TgnError:
            if not overwrite:
                raise
    elif path.is_file() and not overwrite:
        raise TgnError(
            f"{folder} holds an unfinished run with other settings or data. "
            "Pass --resume to go on with it, or --overwrite."
        )
    elif resume and work != folder:
        raise TgnError(f"{folder} has lost its {CHECKPOINT}. Restore it, or train again with --overwrite.")
    return None


def is_complete(folder: Path, start: Start, config: RunConfig) -> bool:
    results = [MODEL, METRICS, *[TESTED_MODEL] * config.refit]
    has_results = all((folder / name).is_file() for name in results) and start.path == folder / CHECKPOINT
    return has_results and has_finished(start.checkpoint.epochs, config.settings)


def begin(folder: Path, config: RunConfig, start: Start | None) -> Path:
    """Make the workplace that of this run, and return the path of its checkpoint."""
    (work := workplace(folder)).mkdir(exist_ok=True)
    if not start or start.path != work / CHECKPOINT:
        (work / CHECKPOINT).unlink(missing_ok=True)  # first, so that it never stands beside another's config
    config.write(work)
    return work / CHECKPOINT
