"""Training a grid of runs, and only those that the study's folder lacks."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from functools import partial
from itertools import count
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.modelling.training import train
from pipeline.reports.page import dataset_title
from pipeline.reports.scores import SETTINGS
from pipeline.reports.sweep import report_sweep
from pipeline.studies.messages import count_messages
from pipeline.studies.sweep_grid import PRESET, SEEDS, VARIED, grid, paper_network
from pipeline.workers.parallel import Executor
from pipeline.workers.process import WorkerLost
from tgn_core.config import TrainConfig
from tgn_core.data.dataset import check_stages, load_graph
from tgn_core.data.manifest import Manifest, fingerprint
from tgn_core.engine.devices import choose_device
from tgn_core.protocol.splits import split_graph
from tgn_core.runs.folder import CONFIG, METRICS, RunConfig, read_metrics
from tgn_core.support.errors import TgnError
from tgn_core.support.progress import log
from tgn_core.support.storage import StrPath, all_or_nothing, claim_folder, new_folder

KIND = "sweep"
RUNS = "runs"
RESULTS = "results.parquet"


class Sweep(NamedTuple):
    folder: Path
    results: list[dict[str, Any]]  # one for each finished run, as in results.parquet
    failed: list[dict[str, str]]  # `run` and `reason`


class Dataset(NamedTuple):
    path: Path
    title: str
    fingerprint: str


class Job(NamedTuple):
    dataset: Path
    folder: Path
    config: TrainConfig


def sweep(
    datasets: StrPath | Sequence[StrPath],
    output: StrPath | None = None,
    *,
    aggregators: Sequence[str] = (),
    batch_sizes: Sequence[int] = (),
    seeds: int = SEEDS,
    workers: int | None = None,
    scheduler: str | None = None,
    device: str = "auto",
    cuda_graphs: bool = False,
    **settings: Any,
) -> Sweep:
    """Train every aggregator at every batch size with seeds 0 to `seeds` - 1, and write tables and plots.

    With neither list the grid is the paper's. `settings` are those of `tgn_core.TrainConfig`, starting from
    the paper preset. The results cover all runs in `output` with these datasets and settings, earlier ones
    too. A run that fails is listed in `failed`, and is tried again by the next call.

    Runs are trained one at a time, or `workers` at once, or on the Dask cluster at the address `scheduler`.
    Where there are several GPUs, each local worker takes its own.
    """
    for name in settings.keys() & VARIED.keys():
        raise TgnError(f"A sweep varies {name!r}. Pass {VARIED[name]!r} instead.")
    executor = Executor(1 if workers is None and scheduler is None else workers, scheduler)
    shared = TrainConfig.of({"preset": PRESET, **settings})
    configs = grid(shared, list(aggregators), [int(size) for size in batch_sizes], seeds)
    opened = _open_datasets([datasets] if isinstance(datasets, str | PathLike) else datasets)
    if not scheduler:  # whose workers have devices of their own
        choose_device(device)

    with claim_folder(new_folder(KIND) if output is None else Path(output), KIND) as folder:
        jobs = list(_unfinished(folder, opened, configs))
        log.info(f"{len(jobs)} of {len(configs) * len(opened)} runs to train, into {folder}")
        failed = list(_train_all(jobs, executor, folder, device=device, cuda_graphs=cuda_graphs))
        results = [row for dataset in opened for row in _results(folder, dataset, shared)]
        if not results:
            raise TgnError(f"No run finished. {failed[0]['run']}: {failed[0]['reason']}")
        common = {name: value for name, value in asdict(shared).items() if name not in VARIED}
        with all_or_nothing(folder) as staged:
            pq.write_table(pa.Table.from_pylist(results), staged / RESULTS)
            report_sweep(staged, results, failed, common)
    return Sweep(folder, results, failed)


def _open_datasets(paths: Sequence[StrPath]) -> list[Dataset]:
    found: dict[str, Dataset] = {}
    titles: Counter[str] = Counter()
    for path in map(Path, paths):
        manifest, title = Manifest.read(path), dataset_title(path)
        check_stages(path, manifest, ["filter", "featurize"])
        if (key := fingerprint(manifest)) in found:
            raise TgnError(f"{found[key].path} and {path} hold the same graph and features. Name only one.")
        titles[title] += 1
        found[key] = Dataset(path, title if titles[title] == 1 else f"{title} #{titles[title]}", key)
    if not found:
        raise TgnError("Name at least one dataset.")
    return list(found.values())


def _runs_on(dataset: Dataset, folder: Path) -> dict[TrainConfig, Path]:
    """A run is known by its config.json, never by the name of its folder."""
    runs = {path.parent: RunConfig.read(path.parent) for path in sorted(folder.glob(f"{RUNS}/*/{CONFIG}"))}
    return {run.settings: path for path, run in runs.items() if run.fingerprint == dataset.fingerprint}


def _unfinished(folder: Path, datasets: list[Dataset], configs: list[TrainConfig]) -> Iterator[Job]:
    taken = {path.parent for path in folder.glob(f"{RUNS}/*/{CONFIG}")}
    for dataset in datasets:
        begun = _runs_on(dataset, folder)
        for config in configs:
            name = f"{dataset.path.resolve().name}-{config.aggregator}-{config.batch_size}-seed{config.seed}"
            places = (folder / RUNS / (f"{name}-{number}" if number > 1 else name) for number in count(1))
            run = begun.get(config) or next(place for place in places if place not in taken)
            taken.add(run)
            if config not in begun or not (run / METRICS).is_file():
                yield Job(dataset.path, run, config)


def _train_all(jobs: list[Job], executor: Executor, study: Path, **hardware: Any) -> Iterator[dict[str, str]]:
    """Yield the failures."""
    if not jobs:
        return
    if executor.scheduler:
        jobs = [Job(job.dataset.absolute(), job.folder.absolute(), job.config) for job in jobs]
    work = partial(_train_one, **hardware)
    done = 0
    try:
        with executor.map(
            work,
            jobs,
            len(jobs),
            reads=[job.dataset for job in jobs],
            writes=study,
            device=hardware["device"],
        ) as reasons:
            for done, reason in enumerate(reasons, 1):
                name, outcome = jobs[done - 1].folder.name, f"failed: {reason}" if reason else "finished"
                log.info(f"Run {done} of {len(jobs)}, {name}, {outcome}")
                if reason:
                    yield {"run": name, "reason": reason}
    except WorkerLost as error:
        unfinished = (job.folder for job in jobs[done:] if not (job.folder / METRICS).is_file())
        yield from ({"run": run.name, "reason": str(error)} for run in unfinished)


def _train_one(job: Job, **hardware: Any) -> str | None:
    """Why the run failed, if it did."""
    try:
        train(job.dataset, job.folder, resume=True, **hardware, **asdict(job.config))
    except Exception as error:
        reason = " ".join(str(error).split())
        return reason if isinstance(error, TgnError) else f"{type(error).__name__}: {reason}"
    return None


def _results(folder: Path, dataset: Dataset, shared: TrainConfig) -> Iterator[dict[str, Any]]:
    if fingerprint(Manifest.read(dataset.path)) != dataset.fingerprint:
        raise TgnError(f"{dataset.path} was rebuilt during the sweep. Run the same command again.")
    runs = {
        (config.aggregator, config.batch_size, config.seed): run
        for config, run in _runs_on(dataset, folder).items()
        if (run / METRICS).is_file()
        and replace(config, **{name: getattr(shared, name) for name in VARIED}) == shared
    }
    graph, network = load_graph(dataset.path, features=False), paper_network(dataset.path)
    split = split_graph(graph, shared.split, shared.hidden_share or 0)
    messages = {size: count_messages(graph, split, size) for size in {size for _, size, _ in runs}}
    for (aggregator, batch_size, seed), run in sorted(runs.items()):
        metrics = read_metrics(run)
        yield {
            "dataset": dataset.title,
            "protocol": shared.protocol,
            "aggregator": aggregator,
            "batch_size": batch_size,
            "seed": seed,
            **{
                f"{setting}_{prefix}{figure}": metrics["test"][setting][negatives][figure]
                for negatives, prefix in (("random", ""), ("historical", "historical_"))
                for setting in SETTINGS
                for figure in ("ap", "auc")
            },
            "val_ap": metrics["epochs"][metrics["best_epoch"] - 1]["val_ap"],
            "best_epoch": metrics["best_epoch"],
            "epochs": len(metrics["epochs"]),
            "train_seconds": sum(epoch["train_seconds"] for epoch in metrics["epochs"]),
            **messages[batch_size],
            "paper_network": network,
            "run": run.relative_to(folder).as_posix(),
        }
