from pathlib import Path
from typing import Any

import click

from pipeline.cli.options import PATH, json_option, settings_options
from pipeline.cli.stages import show_outcome
from pipeline.stages.filter import Filter, filter_events


@click.command("filter")
@click.argument("dataset", type=PATH)
@settings_options(Filter)
@json_option
def command(dataset: Path, as_json: bool, **options: Any) -> None:
    """Turn events into a numbered, time-sorted graph. The source's own defaults override those shown."""
    show_outcome(filter_events(dataset, **options), as_json)
