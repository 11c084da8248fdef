"""Training a run to the end: early stopping, checkpoints and resuming."""

import copy
import math
import shutil
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from tgn_core.config import TrainConfig
from tgn_core.data.dataset import load_graph
from tgn_core.data.manifest import Manifest, fingerprint
from tgn_core.devices import choose_device
from tgn_core.run_folder import CHECKPOINT, KIND, METRICS, MODEL, SUCCESSOR, Reporter, RunConfig
from tgn_core.support.errors import TgnError
from tgn_core.support.progress import log
from tgn_core.support.settings import flag
from tgn_core.support.storage import (
    StrPath,
    all_or_nothing,
    claim_folder,
    new_folder,
    read_json,
    unchanged,
    write_json,
)
from tgn_core.tensor_files import Tensors, load_tensors, save_tensors
from tgn_core.trainer import Trainer

Epochs = list[dict[str, Any]]

ADJUSTABLE_ON_RESUME = ("epochs", "patience", "min_gain")


class Start(NamedTuple):
    """Where training takes up."""

    checkpoint: Path | None
    state: dict[str, Tensors]
    epochs: Epochs


def train(
    dataset: StrPath,
    output: StrPath | None = None,
    *,
    device: str = "auto",
    cuda_graphs: bool = False,
    resume: bool = False,
    overwrite: bool = False,
    report: Reporter | None = None,
    **settings: Any,
) -> tuple[Path, dict[str, Any]]:
    """Train on a dataset with the `TrainConfig` settings given. Returns the run's folder and its metrics."""
    dataset, folder = Path(dataset), None if output is None else Path(output)
    if resume and (folder is None or overwrite):
        raise TgnError("--resume needs the run's folder as -o, and does not go with --overwrite.")
    with ExitStack() as held:
        if folder:
            is_run = RunConfig.find(folder) is not None and (folder / CHECKPOINT).is_file()
            held.enter_context(claim_folder(folder, KIND, recognised=is_run))
            if (folder / MODEL).is_file() and not (resume or overwrite):
                raise TgnError(
                    f"{folder} already holds a run. Pass --resume to go on with it, or --overwrite."
                )
        resumed = RunConfig.find(folder) if folder and resume else None
        chosen = _adjusted(resumed.settings, settings) if resumed else TrainConfig.of(settings)
        target = choose_device(device)
        with unchanged(Manifest.read, dataset) as manifest:
            if resumed:
                resumed.check_dataset(dataset, manifest)
            graph = load_graph(dataset)
        config = RunConfig(chosen, dataset, fingerprint(manifest))
        start = _start(folder, config, resume, overwrite) if folder else Start(None, {}, [])
        if folder and _is_complete(folder, start, chosen):
            log.info(f"{folder} has already finished")
            return folder, read_json(folder / METRICS)

        # The trainer may refuse the input, so it comes before a folder is made or a checkpoint removed.
        trainer = Trainer(graph, chosen, target, cuda_graphs=cuda_graphs)
        folder = folder or held.enter_context(claim_folder(new_folder(dataset.resolve().name), KIND))
        return folder, _train(trainer, folder, config, start, report)


def best_epoch(epochs: Epochs) -> int:
    return max(epochs, key=lambda epoch: epoch["val_ap"])["epoch"]


def _finished(epochs: Epochs, config: TrainConfig) -> bool:
    scores = [epoch["val_ap"] for epoch in epochs]
    earlier, latest = scores[: -config.patience], scores[-config.patience :]
    return len(epochs) >= config.epochs or (bool(earlier) and max(latest) <= max(earlier) + config.min_gain)


def _is_complete(folder: Path, start: Start, config: TrainConfig) -> bool:
    has_results = (folder / MODEL).is_file() and (folder / METRICS).is_file()
    return has_results and start.checkpoint == folder / CHECKPOINT and _finished(start.epochs, config)


def _adjusted(earlier: TrainConfig, settings: dict[str, Any]) -> TrainConfig:
    for name, value in asdict(earlier).items():
        if settings.get(name, value) != value and name not in ADJUSTABLE_ON_RESUME:
            raise TgnError(f"The run began with {flag(name)} {value}. Resume with that, or train a new run.")
    return TrainConfig.of(asdict(earlier) | settings)


def _workplace(folder: Path) -> Path:
    """Where checkpoints go. A finished run stays as it is until its successor is whole."""
    return folder / SUCCESSOR if (folder / MODEL).is_file() else folder


def _start(folder: Path, config: RunConfig, resume: bool, overwrite: bool) -> Start:
    """The same command again goes on where it was stopped, and `resume` goes on with whatever is there."""
    work = _workplace(folder)
    repeated = RunConfig.find(work) == config and (work / CHECKPOINT).is_file()
    checkpoint = (work if repeated else folder) / CHECKPOINT
    if checkpoint.is_file() and (repeated or resume):
        try:
            return Start(checkpoint, *load_tensors(checkpoint))
        except TgnError:
            if not overwrite:
                raise
    elif checkpoint.is_file() and not overwrite:
        raise TgnError(
            f"{folder} holds an unfinished run with other settings or data. "
            "Pass --resume to go on with it, or --overwrite."
        )
    elif resume and work != folder:
        raise TgnError(f"{folder} has lost its {CHECKPOINT}. Restore it, or train again with --overwrite.")
    return Start(None, {}, [])


def _train(
    trainer: Trainer, folder: Path, config: RunConfig, start: Start, report: Reporter | None
) -> dict[str, Any]:
    (work := _workplace(folder)).mkdir(exist_ok=True)
    checkpoint, epochs = work / CHECKPOINT, start.epochs
    if start.checkpoint != checkpoint:
        checkpoint.unlink(missing_ok=True)  # first, so that it never stands beside another run's config
    config.write(work)
    when = f"after epoch {len(epochs)}" if epochs else "from the start"
    log.info(f"Training {when} on {len(trainer.split.train):,} events ({trainer.device}), into {folder}")
    _fit(trainer, checkpoint, start.state, epochs)

    metrics = {"epochs": epochs, "best_epoch": best_epoch(epochs), "test": trainer.test()}
    trainer.replay.seek(math.inf)
    memory = {"state": trainer.replay.memory.state, "updated_at": trainer.replay.memory.updated_at}
    with all_or_nothing(folder, outdated=[SUCCESSOR]) as staged:
        config.write(folder, into=staged)
        if work != folder and checkpoint.is_file():
            shutil.copyfile(checkpoint, staged / CHECKPOINT)
        save_tensors(staged / MODEL, {"weights": trainer.result.state_dict(), "memory": memory})
        write_json(staged / METRICS, metrics)
        if report:
            report(staged, config, metrics)
    return metrics


def _fit(trainer: Trainer, checkpoint: Path, state: dict[str, Tensors], epochs: Epochs) -> None:
    """Add to `epochs` until validation stops improving, and leave the best weights in `trainer.result`."""
    best = state.get("best", {})
    if state:
        trainer.load_state(state)

    while not _finished(epochs, trainer.config):
        number = len(epochs) + 1
        epoch = {"epoch": number, **trainer.train_epoch(number), "val_ap": trainer.validate()["random"]["ap"]}
        epochs.append(epoch)
        if best_epoch(epochs) == number:
            best = copy.deepcopy(trainer.result.state_dict())
        save_tensors(checkpoint, trainer.state() | {"best": best}, epochs)
        loss, ap, rate = epoch["loss"], epoch["val_ap"], epoch["train_events"] / epoch["train_seconds"]
        log.info(f"Epoch {number}: loss {loss:.4f}, validation AP {ap:.4f}, {rate:,.0f} events/s")

    trainer.result.load_state_dict(best)
