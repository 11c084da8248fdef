from pathlib import Path
from typing import Any

import click

from pipeline.cli.options import PATH, json_option, output_option, overwrite_option, settings_options
from pipeline.cli.stages import show_outcome
from pipeline.stages.rebuilding import rebuild
from pipeline.workers.parallel import Executor


@click.command("rebuild")
@click.argument("recipe", type=PATH)
@output_option("The new dataset's folder.", required=True)
@click.option(
    "--inputs", type=PATH, multiple=True, help="A raw file that has moved, or its folder; may be repeated."
)
@settings_options(Executor)
@overwrite_option
@json_option
def command(recipe: Path, output: Path, inputs: tuple[Path, ...], as_json: bool, **options: Any) -> None:
    """Build a dataset again from RECIPE, its recipe.toml, and say whether the result is identical."""
    rebuilt = rebuild(recipe, output, inputs=inputs or None, **options)
    verdict = (
        "The result is identical."
        if rebuilt.identical
        else f"The result differs in {', '.join(rebuilt.different)}."
    )
    show_outcome(rebuilt, as_json, *(f"Changed: {change}" for change in rebuilt.changes), verdict)
