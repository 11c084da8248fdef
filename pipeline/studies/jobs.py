"""The runs of a study: which of them its folder already has, and training the others."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from itertools import count
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from pipeline.modelling.training import train
from pipeline.reports.page import dataset_title
from pipeline.workers.parallel import Executor
from pipeline.workers.process import WorkerLost
from tgn_core.config import TrainConfig
from tgn_core.data.dataset import check_stages
from tgn_core.data.manifest import Manifest, fingerprint
from tgn_core.engine.devices import choose_device
from tgn_core.engine.feed import check_graphs
from tgn_core.models.lookup import Named
from tgn_core.runs.folder import CONFIG, METRICS, RunConfig
from tgn_core.support.errors import TgnError
from tgn_core.support.progress import log
from tgn_core.support.storage import StrPath

RUNS = "runs"
RESULTS = "results.parquet"

type Failure = dict[str, str]  # `run` and `reason`


class Dataset(NamedTuple):
    path: Path
    title: str
    fingerprint: str

    def check_unchanged(self, kind: str) -> None:
        if fingerprint(Manifest.read(self.path)) != self.fingerprint:
            raise TgnError(f"{self.path} was rebuilt during the {kind}. Run the same command again.")


class Job(NamedTuple):
    dataset: Path
    folder: Path
    config: TrainConfig
    model: Named = None  # as the user named it

    def is_trained(self) -> bool:
        return (self.folder / CONFIG).is_file() and (self.folder / METRICS).is_file()


class Hardware(NamedTuple):
    executor: Executor
    device: str
    cuda_graphs: bool

    @classmethod
    def of(cls, workers: int | None, scheduler: str | None, device: str, cuda_graphs: bool) -> "Hardware":
        """Refuses at once what would fail every run."""
        executor = Executor(1 if workers is None and scheduler is None else workers, scheduler)
        if not scheduler or device == "cpu":  # a cluster's workers have devices of their own
            check_graphs(choose_device(device), cuda_graphs)
        return cls(executor, device, cuda_graphs)


def check_seeds(seeds: int) -> None:
    if seeds < 1:
        raise TgnError(f"--seeds is how many seeds to run, and must be at least 1, not {seeds}.")


def open_datasets(paths: StrPath | Sequence[StrPath]) -> list[Dataset]:
    found: dict[str, Dataset] = {}
    titles: Counter[str] = Counter()
    for path in map(Path, [paths] if isinstance(paths, str | PathLike) else paths):
        manifest, title = Manifest.read(path), dataset_title(path)
        check_stages(path, manifest, ["filter", "featurize"])
        if (key := fingerprint(manifest)) in found:
            raise TgnError(f"{found[key].path} and {path} hold the same graph and features. Name only one.")
        titles[title] += 1
        found[key] = Dataset(path, title if titles[title] == 1 else f"{title} #{titles[title]}", key)
    if not found:
        raise TgnError("Name at least one dataset.")
    return list(found.values())


class RunIndex:
    """The runs in a folder. Each is known by its config.json, never by the name of its own folder."""

    def __init__(self, parent: Path) -> None:
        self.parent = parent
        self.taken = {path.parent for path in parent.glob(f"*/{CONFIG}")}
        self.runs = {RunConfig.read(run): run for run in sorted(self.taken)}

    def on(self, dataset: Dataset) -> dict[TrainConfig, Path]:
        return {
            run.settings: path for run, path in self.runs.items() if run.fingerprint == dataset.fingerprint
        }

    def job(self, dataset: Dataset, config: TrainConfig, label: str, model: Named = None) -> Job:
        """The run with these settings, in a new folder if it has not begun."""
        if (key := RunConfig(config, dataset.path, dataset.fingerprint)) not in self.runs:
            name = f"{dataset.path.resolve().name}-{label}-seed{config.seed}"
            places = (self.parent / (f"{name}-{number}" if number > 1 else name) for number in count(1))
            self.runs[key] = next(place for place in places if place not in self.taken)
            self.taken.add(self.runs[key])
        return Job(dataset.path, self.runs[key], config, model)


def train_job(job: Job, **device: Any) -> None:
    if not job.is_trained():
        settings: dict[str, Any] = asdict(job.config) | {"model": job.model or job.config.model}
        train(job.dataset, job.folder, resume=True, **device, **settings)


def run_jobs(
    asked: Sequence[Job],
    work: Callable[..., None],
    is_done: Callable[[Job], bool],
    hardware: Hardware,
    study: Path,
) -> list[Failure]:
    """Call `work(job, device=, cuda_graphs=)` for each that is not done. A failure stops no other."""
    jobs, (executor, device, cuda_graphs) = [job for job in asked if not is_done(job)], hardware
    log.info(f"{len(jobs)} of {len(asked)} runs to do, into {study}")
    if executor.scheduler:
        jobs = [job._replace(dataset=job.dataset.absolute(), folder=job.folder.absolute()) for job in jobs]

    def attempt(job: Job) -> str | None:
        try:
            work(job, device=device, cuda_graphs=cuda_graphs)
        except Exception as error:
            reason = " ".join(str(error).split())
            return reason if isinstance(error, TgnError) else f"{type(error).__name__}: {reason}"
        return None

    def failures() -> Iterator[Failure]:
        done, reads = 0, [job.dataset for job in jobs]
        try:
            with executor.map(attempt, jobs, len(jobs), reads=reads, writes=study, device=device) as reasons:
                for done, reason in enumerate(reasons, 1):
                    name, outcome = jobs[done - 1].folder.name, f"failed: {reason}" if reason else "finished"
                    log.info(f"Run {done} of {len(jobs)}, {name}, {outcome}")
                    if reason:
                        yield {"run": name, "reason": reason}
        except WorkerLost as error:
            lost = (job for job in jobs[done:] if not is_done(job))
            yield from ({"run": job.folder.name, "reason": str(error)} for job in lost)

    return list(failures()) if jobs else []
