from pathlib import Path
from typing import Any

import click

import pipeline
from pipeline.cli.options import PATH, json_option, output_option, overwrite_option, show
from pipeline.exports import FORMATS
from tgn_core.protocol.rules import PROTOCOLS


@click.command("export")
@click.argument("dataset", type=PATH)
@click.option(
    "--format",
    required=True,
    type=click.Choice(list(FORMATS), case_sensitive=False),
    help="Who will load it.",
)
@output_option("The export's folder.  [default: a new one under runs/]")
@click.option("--name", help="The name in the files' names.  [default: the dataset's]")
@click.option(
    "--protocol",
    type=click.Choice(list(PROTOCOLS), False),
    default="strict",
    help="Of the negatives in npz.  [default: strict]",
)
@click.option("--since", help="For graphml and gexf: take events from this date or second on.")
@click.option("--until", help="And before this one.")
@overwrite_option
@json_option
def command(dataset: Path, output: Path | None, as_json: bool, **options: Any) -> None:
    """Write DATASET as another library loads it, with a map back to the original ids."""
    folder, record = pipeline.export(dataset, output, **options)
    heading = f"Wrote {record['events']:,} events and {record['nodes']:,} nodes to {folder}:"
    lines = [heading, *(f"  {name}" for name in record["files"]), *record["notes"], record["usage"]]
    show({"folder": folder, **record}, "\n".join(lines), as_json)
