from pathlib import Path
from typing import Any

import click

from pipeline.cli.options import PATH, json_option, settings_options
from pipeline.cli.stages import show_outcome
from pipeline.stages.commands import featurize
from pipeline.stages.featurize import feature_option_groups
from pipeline.workers.parallel import Executor


@click.command("featurize")
@click.argument("dataset", type=PATH)
@settings_options(*feature_option_groups(), Executor)
@json_option
def command(dataset: Path, as_json: bool, **options: Any) -> None:
    """Compute a feature vector for each edge, by default as the dataset last did."""
    show_outcome(featurize(dataset, **options), as_json)
