from pathlib import Path
from typing import Any

import click

import pipeline
from pipeline.cli.options import (
    PATH,
    cuda_graphs_option,
    device_option,
    json_option,
    output_option,
    overwrite_option,
    settings_options,
    show,
    text_table,
)
from pipeline.reports.page import REPORT
from pipeline.reports.scores import score_notes, score_rows
from tgn_core.config import TrainConfig
from tgn_core.runs.folder import LEARNING_CURVE, METRICS


@click.command("train")
@click.argument("dataset", type=PATH)
@output_option("The run's folder.  [default: a new one under runs/]")
@settings_options(TrainConfig)
@click.option(
    "--init-from", type=PATH, metavar="RUN", help="Fine-tune this run, whose settings become the defaults."
)
@click.option("--refit", is_flag=True, help="Once the test scores are taken, learn from all events too.")
@device_option
@cuda_graphs_option
@click.option("--resume", is_flag=True, help="Go on with the run in -o, perhaps for more --epochs.")
@overwrite_option
@json_option
def command(dataset: Path, output: Path | None, as_json: bool, **options: Any) -> None:
    """Train a Temporal Graph Network or another model on DATASET, and score it on the test period.

    The defaults shown are those of the default preset.
    """
    folder, metrics = pipeline.train(dataset, output, **options)
    show({"run": folder, **metrics}, summary(folder, metrics), as_json)


def summary(folder: Path, metrics: dict[str, Any]) -> str:
    epoch = f"epoch {metrics['best_epoch']} of {len(metrics['epochs'])}"
    heading = f"Test scores under the {metrics['protocol']} protocol, with the weights of {epoch}:"
    names = {"Scores": METRICS, "Plot": LEARNING_CURVE, "Report": REPORT}
    files = "\n".join(f"{label}: {folder / name}" for label, name in names.items())
    notes = "\n".join(score_notes(metrics))
    return "\n\n".join([heading, text_table(score_rows(metrics["test"])), notes, files])
