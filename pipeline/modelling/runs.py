"""Training and evaluating a run, with its reports."""

from pathlib import Path
from typing import Any, NamedTuple

from pipeline.reports.run import report_run
from tgn_core import evaluation, training
from tgn_core.support.storage import StrPath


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
    """Train a TGN and score it on the test period. `settings` are those of `tgn_core.TrainConfig`.

    The run goes into `output`, or into a new folder under `runs/`.
    """
    folder, metrics = training.train(
        dataset,
        output,
        device=device,
        cuda_graphs=cuda_graphs,
        resume=resume,
        overwrite=overwrite,
        report=report_run,
        **settings,
    )
    return Trained(folder, metrics)


def evaluate(run: StrPath, *, dataset: StrPath | None = None, **options: Any) -> dict[str, Any]:
    """Score a run and the baselines under every protocol, ranking included. Returns the new metrics.json.

    `options` are `device`, `cuda_graphs` and `ranked_events`.
    """
    return evaluation.evaluate(run, dataset=dataset, report=report_run, **options)
