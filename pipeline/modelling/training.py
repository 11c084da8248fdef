"""Training a run, from a dataset's folder to a run's folder with its report."""

import shutil
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from pipeline.modelling.evaluation import evaluator_for
from pipeline.modelling.judging import judge
from pipeline.reports.run import report_run
from tgn_core.config import TrainConfig
from tgn_core.data.dataset import load_graph
from tgn_core.data.graph import Graph
from tgn_core.data.manifest import Manifest, fingerprint
from tgn_core.engine.devices import choose_device
from tgn_core.engine.trainer import Trainer
from tgn_core.models.lookup import model_class
from tgn_core.runs import resuming, starting
from tgn_core.runs.builds import take_sample, with_node_features
from tgn_core.runs.epochs import best_epoch, is_still_rising, train_epochs
from tgn_core.runs.exposure import Exposure
from tgn_core.runs.folder import (
    CHECKPOINT,
    KIND,
    LABELS,
    METRICS,
    MODEL,
    OBSERVED,
    SUCCESSOR,
    TESTED_MODEL,
    RunConfig,
    read_metrics,
)
from tgn_core.runs.opening import read_finished
from tgn_core.runs.weights import StoredModel, load_model, save_model
from tgn_core.support.errors import TgnError
from tgn_core.support.progress import log
from tgn_core.support.storage import (
    StrPath,
    all_or_nothing,
    claim_folder,
    file_digest,
    new_folder,
    unchanged,
    write_json,
)


class Trained(NamedTuple):
    folder: Path
    metrics: dict[str, Any]  # as in metrics.json


class Job(NamedTuple):
    """What is to be trained, and on what."""

    config: RunConfig
    graph: Graph
    manifest: Manifest
    parent: StoredModel | None = None  # the weights to fine-tune


def train(
    dataset: StrPath,
    output: StrPath | None = None,
    *,
    init_from: StrPath | None = None,
    refit: bool = False,
    device: str = "auto",
    cuda_graphs: bool = False,
    resume: bool = False,
    overwrite: bool = False,
    **settings: Any,
) -> Trained:
    """Train a model and score it on the test period. `settings` are those of `tgn_core.TrainConfig`.

    Among them, `model` may be a subclass of `tgn_core.Model`. The run goes into `output`, or into a new
    folder under `runs/`. `init_from` is a run to fine-tune, whose settings are then the defaults. With
    `refit`, the model goes on to learn from all events once the test scores are taken.
    """
    dataset, folder = Path(dataset), None if output is None else Path(output)
    parent = None if init_from is None else Path(init_from).resolve()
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
        target, resumed = choose_device(device), RunConfig.find(folder) if folder and resume else None
        if folder and resumed:
            job = _resumed(dataset, folder, resumed, parent, settings)
        else:
            job = _fine_tuning(dataset, parent, settings) if parent else _new(dataset, settings)
        job = job._replace(config=(config := replace(job.config, refit=refit or job.config.refit)))
        model_type = model_class(config.settings, settings.get("model"))
        start = resuming.find_start(folder, config, resume, overwrite) if folder else None
        if folder and start and resuming.is_complete(folder, start, config):
            log.info(f"{folder} has already finished")
            return Trained(folder, read_metrics(folder))

        # The trainer may refuse the input, so it comes before a folder is made or a checkpoint removed.
        fitted = start.checkpoint.fitted if start else job.parent.fitted if job.parent else None
        trainer = Trainer(
            job.graph, config.settings, target, model_type=model_type, fitted=fitted, cuda_graphs=cuda_graphs
        )
        if job.parent and config.init_from:
            starting.start_from(trainer, job.parent, config.init_from)
        folder = folder or held.enter_context(claim_folder(new_folder(dataset.resolve().name), KIND))
        predecessor = folder if resumed and (folder / MODEL).is_file() else config.unchanged_parent()
        return Trained(folder, _train(trainer, folder, job, start, predecessor))


def _new(dataset: Path, settings: dict[str, Any]) -> Job:
    chosen = TrainConfig.of(settings)
    with unchanged(Manifest.read, dataset) as manifest:
        graph = load_graph(dataset)
    return Job(
        RunConfig(chosen, dataset, fingerprint(manifest), manifest.node_feature_names), graph, manifest
    )


def _fine_tuning(dataset: Path, folder: Path, settings: dict[str, Any]) -> Job:
    Manifest.read(dataset)  # or a wrong name would be taken for a dataset that the run has lost
    parent = read_finished(folder, dataset)
    config = RunConfig(
        starting.fine_tuning_settings(parent, settings),
        dataset,
        fingerprint(parent.manifest),
        parent.config.node_feature_names,
        folder,
        file_digest(folder / MODEL),
    )
    return Job(config, parent.graph, parent.manifest, parent.stored)


def _resumed(
    dataset: Path, folder: Path, earlier: RunConfig, parent: Path | None, settings: dict[str, Any]
) -> Job:
    config = replace(earlier, settings=resuming.adjusted(earlier.settings, settings), dataset=dataset)
    if parent not in (None, earlier.init_from):
        raise TgnError(f"The run did not begin from {parent}. Leave out --init-from, or train a new run.")
    with unchanged(Manifest.read, dataset) as manifest:
        graph = load_graph(dataset)
    if not earlier.fits(manifest):
        raise TgnError(
            f"{dataset} is not the build that this run was trained on. To go on with a later one, train a "
            f"new run with --init-from {folder}."
        )
    job = Job(config, with_node_features(graph, manifest, config.node_feature_names, dataset), manifest)
    if config.init_from is None or (folder / CHECKPOINT).is_file() or (folder / MODEL).is_file():
        return job
    if not config.unchanged_parent():
        raise TgnError(f"{config.init_from}, where the run began, has changed. Train again with --overwrite.")
    return job._replace(parent=load_model(config.init_from / MODEL))


def _train(
    trainer: Trainer, folder: Path, job: Job, start: resuming.Start | None, predecessor: Path | None
) -> dict[str, Any]:
    """The run takes over the saved events of its `predecessor`."""
    config, graph, split = job.config, job.graph, trainer.split
    checkpoint = resuming.begin(folder, config, start)
    when = (
        f"after epoch {len(start.checkpoint.epochs)}" if start else f"from {config.init_from or 'the start'}"
    )
    log.info(f"Training {when} on {len(split.train):,} events ({trainer.device}), into {folder}")
    epochs = train_epochs(trainer, checkpoint, start.checkpoint if start else None)
    metrics: dict[str, Any] = {
        "protocol": config.settings.protocol,
        "epochs": epochs,
        "best_epoch": best_epoch(epochs, config.settings),
        "still_rising": is_still_rising(epochs, config.settings),
        **judge(evaluator_for(trainer.graph, config.settings, trainer.builder.history), trainer.replay),
    }
    sample = take_sample(graph, job.manifest)
    exposure = Exposure.of(graph, split.validation[0], split.test[0])
    with all_or_nothing(folder, outdated=[SUCCESSOR, TESTED_MODEL, LABELS, OBSERVED]) as staged:
        config.write(folder, into=staged)
        if checkpoint.parent != folder and checkpoint.is_file():
            shutil.copyfile(checkpoint, staged / CHECKPOINT)
        if predecessor and (predecessor / OBSERVED).is_file():
            shutil.copyfile(predecessor / OBSERVED, staged / OBSERVED)
        save_model(staged / (TESTED_MODEL if config.refit else MODEL), trainer.replay, sample, exposure)
        if config.refit:
            log.info(f"Refitting on all {graph.num_events:,} events")
            refitted, figures = starting.refit(trainer, metrics["best_epoch"] + 1)
            exposure = Exposure.of(graph, graph.num_events, graph.num_events)
            save_model(staged / MODEL, refitted.replay, sample, exposure)
            metrics["refit"] = {"events": graph.num_events, "weights": MODEL, "tested_weights": TESTED_MODEL}
            metrics["refit"] |= figures
        write_json(staged / METRICS, metrics)
        report_run(staged, config, metrics)
    return metrics
