from pathlib import Path
from typing import Any

import click

import pipeline
from pipeline.cli.options import PATH, device_option, model_option, show
from pipeline.cli.studies import study_options, study_text
from pipeline.reports.simulation import simulation_table
from pipeline.studies.simulate import SimulationConfig


@click.command("simulate")
@click.option("--run", type=PATH, help="A run whose model recommends too. DATASET defaults to its own.")
@study_options(SimulationConfig, dataset_required=False)
@model_option
@device_option
def command(dataset: Path | None, output: Path | None, as_json: bool, **options: Any) -> None:
    """Let recommenders rewire the network of DATASET, and follow its modularity and inequality.

    Each step removes links at random and adds as many of the best absent pairs.
    """
    folder, metrics, *_ = pipeline.simulate(dataset, output, **options)
    show({"folder": folder, **metrics}, study_text(folder, [simulation_table(metrics)]), as_json)
