"""What the studies' commands share."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

from pipeline.cli.options import (
    PATH,
    Decorator,
    json_option,
    output_option,
    overwrite_option,
    settings_options,
    text_table,
)
from pipeline.reports.page import REPORT, Table
from tgn_core.support.settings import Settings

study_output = output_option("The study's folder.  [default: a new one under runs/]")


def study_options(config: type[Settings]) -> Decorator:
    """The argument and options of a study of one dataset."""

    def decorate(function: Any) -> Any:
        for option in json_option, overwrite_option, settings_options(config), study_output:
            function = option(function)
        return click.argument("dataset", type=PATH)(function)

    return decorate


def study_text(folder: Path, tables: Iterable[Table]) -> str:
    parts = [f"{table.title}\n\n{text_table(table.rows)}" for table in tables]
    return "\n\n".join([*parts, f"The plots and settings are in {folder / REPORT}"])
