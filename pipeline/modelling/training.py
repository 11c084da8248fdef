"""Training a run, from a dataset's folder to a run's folder with its report."""

import shutil
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

from pipeline.reports.run import report_run
from tgn_core.config import TrainConfig
from tgn_core.data.dataset import load_graph
from tgn_core.data.manifest import Manifest, fingerprint
from tgn_core.engine.devices import choose_device
from tgn_core.engine.trainer import Trainer
from tgn_core.models.lookup import model_class
from tgn_core.runs import resuming
from tgn_core.runs.epochs import best_epoch, train_epochs
from tgn_core.runs.folder import CHECKPOINT, KIND, METRICS, MODEL, SUCCESSOR, RunConfig, read_metrics
from tgn_core.runs.weights import save_model
from tgn_core.support.errors import TgnError
from tgn_core.support.progress import log
from tgn_core.support.storage import StrPath, all_or_nothing, claim_folder, new_folder, unchanged, write_json


class Trained(NamedTuple):
    folder: Path
    metrics: dict[str, Any]  # as in metrics.json


def train(
    dataset: StrPath,
    output: StrPath | None = None,
    *,
    device: str = "auto",
    cuda_graphs: bool = False,
    resume: bool = False,
    overwrite: bool = False,
    **settings: Any,
) -> Trained:
    """Train a model and score it on the test period. `settings` are those of `tgn_core.TrainConfig`.

    Among them, `model` may be a subclass of `tgn_core.Model`. The run goes into `output`, or into a new
    folder under `runs/`.
    """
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
        chosen = resuming.adjusted(resumed.settings, settings) if resumed else TrainConfig.of(settings)
        model_type, target = model_class(chosen, settings.get("model")), choose_device(device)
        with unchanged(Manifest.read, dataset) as manifest:
            if resumed:
                resumed.check_dataset(dataset, manifest)
            graph = load_graph(dataset)
        config = RunConfig(chosen, dataset, fingerprint(manifest))
        start = resuming.find_start(folder, config, resume, overwrite) if folder else None
        if folder and start and resuming.is_complete(folder, start, chosen):
            log.info(f"{folder} has already finished")
            return Trained(folder, read_metrics(folder))

        # The trainer may refuse the input, so it comes before a folder is made or a checkpoint removed.
        fitted = start.checkpoint.fitted if start else None
        trainer = Trainer(
            graph, chosen, target, model_type=model_type, fitted=fitted, cuda_graphs=cuda_graphs
        )
        folder = folder or held.enter_context(claim_folder(new_folder(dataset.resolve().name), KIND))
        return Trained(folder, _train(trainer, folder, config, start))


def _train(trainer: Trainer, folder: Path, config: RunConfig, start: resuming.Start | None) -> dict[str, Any]:
    checkpoint = resuming.begin(folder, config, start)
    when = f"after epoch {len(start.checkpoint.epochs)}" if start else "from the start"
    log.info(f"Training {when} on {len(trainer.split.train):,} events ({trainer.device}), into {folder}")
    epochs = train_epochs(trainer, checkpoint, start.checkpoint if start else None)
    metrics = {
        "protocol": config.settings.protocol,
        "epochs": epochs,
        "best_epoch": best_epoch(epochs, config.settings),
        "test": trainer.test(),
    }
    with all_or_nothing(folder, outdated=[SUCCESSOR]) as staged:
        config.write(folder, into=staged)
        if checkpoint.parent != folder and checkpoint.is_file():
            shutil.copyfile(checkpoint, staged / CHECKPOINT)
        save_model(staged / MODEL, trainer.replay)
        write_json(staged / METRICS, metrics)
        report_run(staged, config, metrics)
    return metrics
