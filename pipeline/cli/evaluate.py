from pathlib import Path
from typing import Any

import click

import pipeline
from pipeline.cli.options import (
    PATH,
    cuda_graphs_option,
    dataset_option,
    device_option,
    json_option,
    model_option,
    ranked_events_option,
    show,
    text_table,
)
from pipeline.reports.scores import comparison_rows, score_notes
from tgn_core.protocol.rules import PROTOCOLS


@click.command("evaluate")
@click.argument("run", type=PATH)
@click.option("--protocol", type=click.Choice(list(PROTOCOLS), False), help="[default: the run's own]")
@dataset_option
@model_option
@ranked_events_option
@device_option
@cuda_graphs_option
@json_option
def command(run: Path, as_json: bool, **options: Any) -> None:
    """Score RUN on the test period beside the baselines, with ranking."""
    metrics = pipeline.evaluate(run, **options)
    show(metrics, "\n".join([text_table(comparison_rows(metrics)), "", *score_notes(metrics)]), as_json)
