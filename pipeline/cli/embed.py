from pathlib import Path
from typing import Any

import click

import pipeline
from pipeline.cli.options import (
    PATH,
    at_option,
    dataset_option,
    device_option,
    json_option,
    model_option,
    output_option,
    overwrite_option,
    show,
)


@click.command("embed")
@click.argument("run", type=PATH)
@output_option("The .parquet, .json or .csv file to write.", required=True)
@at_option
@overwrite_option
@dataset_option
@model_option
@device_option
@json_option
def command(run: Path, output: Path, as_json: bool, **options: Any) -> None:
    """Write the embedding of every node, with its original id and its name."""
    rows = len(pipeline.embed(run, output, **options))
    show({"output": output, "rows": rows}, f"Wrote {rows:,} embeddings to {output}", as_json)
