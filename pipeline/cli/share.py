from pathlib import Path
from typing import Any

import click

from pipeline.cli.options import PATH, json_option, output_option, overwrite_option, show
from pipeline.stages.sharing import notice, share


@click.command("share")
@click.argument("dataset", type=PATH)
@output_option("The copy's folder.", required=True)
@click.option(
    "--features/--no-features", default=True, help="Keep the edge and node features.  [default: yes]"
)
@click.option("--seed", type=int, help="Repeats a shuffle, so keep it secret.  [default: a new shuffle]")
@overwrite_option
@json_option
def command(dataset: Path, output: Path, as_json: bool, **options: Any) -> None:
    """Copy DATASET without ids, names or texts, and say what can still identify people."""
    shared = share(dataset, output, **options)
    heading = f"Wrote {shared.events:,} events and {shared.nodes:,} nodes to {shared.dataset}."
    show(shared._asdict(), f"{heading}\n{notice(shared.risks)}", as_json)
