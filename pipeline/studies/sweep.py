"""Training a grid of runs, and only those that the study's folder lacks."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.modelling.evaluation import scores_under
from pipeline.reports.paper import paper_network
from pipeline.reports.scores import SETTINGS
from pipeline.reports.sweep import report_sweep
from pipeline.studies.jobs import (
    RESULTS,
    RUNS,
    Dataset,
    Failure,
    Hardware,
    Job,
    RunIndex,
    open_datasets,
    run_jobs,
    train_job,
)
from pipeline.studies.messages import count_messages
from pipeline.studies.sweep_grid import PRESET, VARIED, as_in_version_1, grid
from tgn_core.config import TrainConfig
from tgn_core.data.dataset import load_graph
from tgn_core.data.manifest import Manifest
from tgn_core.models.lookup import model_class
from tgn_core.protocol.rules import SEEDS
from tgn_core.protocol.splits import split_graph
from tgn_core.runs.folder import METRICS, read_metrics
from tgn_core.support.errors import TgnError
from tgn_core.support.progress import log
from tgn_core.support.storage import StrPath, all_or_nothing, claim_folder, new_folder

KIND = "sweep"


class Sweep(NamedTuple):
    folder: Path
    results: list[dict[str, Any]]  # one for each finished run, as in results.parquet
    failed: list[Failure]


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

    With neither list the grid is that of "Link Prediction in Time Varying Social Networks". `settings` are
    those of `tgn_core.TrainConfig`, starting from the paper preset. The results cover all runs in `output`
    with these datasets and settings, earlier ones too. A run that fails is listed in `failed`, and is tried
    again by the next call. A study of format version 1 goes on under its own protocol unless one is given.

    Runs are trained one at a time, or `workers` at once, or on the Dask cluster at the address `scheduler`.
    Where there are several GPUs, each local worker takes its own.
    """
    for name in settings.keys() & VARIED.keys():
        raise TgnError(f"A sweep varies {name!r}. Pass {VARIED[name]!r} instead.")
    hardware, settings = Hardware.of(workers, scheduler, device, cuda_graphs), {"preset": PRESET, **settings}
    shared, model = TrainConfig.of(settings), settings.get("model")
    model_class(shared, model)
    cells, opened = grid(aggregators, batch_sizes, seeds), open_datasets(datasets)
    for cell in cells:
        replace(shared, **cell)  # refuses a bad value before a folder is made

    with claim_folder(new_folder(KIND) if output is None else Path(output), KIND) as folder:
        index, older = RunIndex(folder / RUNS), as_in_version_1(settings)
        has_older = any(_alike(index, dataset, older) for dataset in opened)
        if has_older and settings.get("protocol") in (None, older.protocol):
            log.info(f"Going on under this study's protocol, {older.protocol}. --protocol adds another.")
            shared = older
        jobs = [
            index.job(dataset, replace(shared, **cell), "{aggregator}-{batch_size}".format(**cell), model)
            for dataset in opened
            for cell in cells
        ]
        failed = run_jobs(jobs, train_job, Job.is_trained, hardware, folder)
        by_protocol = {older.protocol: older} | {shared.protocol: shared}
        results = [
            row
            for dataset in opened
            for config in by_protocol.values()
            for row in _results(folder, dataset, _alike(index, dataset, config), config)
        ]
        if not results:
            raise TgnError(f"No run finished. {failed[0]['run']}: {failed[0]['reason']}")
        common = {name: value for name, value in asdict(shared).items() if name not in VARIED}
        with all_or_nothing(folder) as staged:
            pq.write_table(pa.Table.from_pylist(results), staged / RESULTS)
            report_sweep(staged, results, failed, common)
    return Sweep(folder, results, failed)


def _alike(index: RunIndex, dataset: Dataset, shared: TrainConfig) -> dict[tuple[str, int, int], Path]:
    """The runs that differ from `shared` only in their aggregator, batch size and seed."""
    return {
        (config.aggregator, config.batch_size, config.seed): run
        for config, run in index.on(dataset).items()
        if replace(config, **{name: getattr(shared, name) for name in VARIED}) == shared
    }


def _results(
    folder: Path, dataset: Dataset, runs: dict[tuple[str, int, int], Path], shared: TrainConfig
) -> Iterator[dict[str, Any]]:
    dataset.check_unchanged(KIND)
    if not (runs := {cell: run for cell, run in runs.items() if (run / METRICS).is_file()}):
        return
    graph = load_graph(dataset.path, features=False)
    network = paper_network(graph.num_nodes, graph.num_events, Manifest.read(dataset.path).synthetic)
    split = split_graph(graph, shared.split, shared.hidden_share or 0)
    messages = {size: count_messages(graph, split, size) for size in {size for _, size, _ in runs}}
    for (aggregator, batch_size, seed), run in sorted(runs.items()):
        metrics = read_metrics(run)
        test = scores_under(shared.protocol, metrics)["test"]
        yield {
            "dataset": dataset.title,
            "protocol": shared.protocol,
            "aggregator": aggregator,
            "batch_size": batch_size,
            "seed": seed,
            **{
                f"{setting}_{prefix}{figure}": test[setting][negatives][figure]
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
