from pathlib import Path
from typing import Any

import click

import pipeline
from pipeline.cli.options import (
    PATH,
    dataset_option,
    device_option,
    json_option,
    model_option,
    output_option,
    overwrite_option,
    show,
    text_table,
)
from pipeline.modelling.labels import KINDS
from pipeline.reports.labels import label_rows, label_summary, label_verdict


@click.command("classify")
@click.argument("run", type=PATH)
@output_option("The file for each event's prediction.  [default: labels.parquet in RUN]")
@click.option(
    "--kind",
    type=click.Choice(KINDS, False),
    help="What the label is.  [default: classes if it is words or has two values, else a number]",
)
@overwrite_option
@dataset_option
@model_option
@device_option
@json_option
def command(run: Path, as_json: bool, **options: Any) -> None:
    """Predict each event's label from what was known before it, beside a baseline from plain counts."""
    metrics, _, output = pipeline.classify(run, **options)
    parts = label_summary(metrics), text_table(label_rows(metrics)), label_verdict(metrics)
    show(metrics | {"output": output}, "\n\n".join([*parts, f"Predictions: {output}"]), as_json)
