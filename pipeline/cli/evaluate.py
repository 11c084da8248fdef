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
    show,
    text_table,
)
from pipeline.reports.scores import comparison_rows
from tgn_core.config import RANKED_EVENTS


@click.command("evaluate")
@click.argument("run", type=PATH)
@dataset_option
@click.option(
    "--ranked-events",
    default=RANKED_EVENTS,
    show_default=True,
    help="MRR comes from a seeded sample of this many test events; 0 ranks all.",
)
@device_option
@cuda_graphs_option
@json_option
def command(run: Path, as_json: bool, **options: Any) -> None:
    """Score RUN on the test period under every protocol, beside two baselines that need no training."""
    metrics = pipeline.evaluate(run, **options)
    show(metrics, text_table(comparison_rows(metrics)), as_json)
