"""What the studies' commands share."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

from pipeline.cli.options import (
    PATH,
    Decorator,
    cuda_graphs_option,
    device_option,
    json_option,
    output_option,
    overwrite_option,
    settings_options,
    text_table,
)
from pipeline.reports.page import REPORT, Table
from pipeline.workers.parallel import Executor
from tgn_core.protocol.rules import SEEDS
from tgn_core.support.errors import TgnError
from tgn_core.support.settings import Settings

study_output = output_option("The study's folder.  [default: a new one under runs/]")


def study_options(config: type[Settings], dataset_required: bool = True) -> Decorator:
    """The argument and options of a study of one dataset."""

    def decorate(function: Any) -> Any:
        for option in json_option, overwrite_option, settings_options(config), study_output:
            function = option(function)
        return click.argument("dataset", type=PATH, required=dataset_required)(function)

    return decorate


def many_runs_options(function: Any) -> Any:
    """The arguments and options of a study that trains runs."""
    for option in reversed(
        [
            click.argument("datasets", metavar="DATASET...", type=PATH, nargs=-1, required=True),
            study_output,
            click.option(
                "--seeds", default=SEEDS, show_default=True, help="How many seeds; they count from 0."
            ),
            click.option(
                "--workers", type=int, help="Runs at once; they share torch's threads.  [default: 1]"
            ),
            settings_options(Executor, omit=("workers",)),
            device_option,
            cuda_graphs_option,
            json_option,
        ]
    ):
        function = option(function)
    return function


def list_option(name: str, kind: click.ParamType, help: str) -> Any:
    """Takes values with commas between, or the option several times, in the plural or the singular."""

    def split(ctx: click.Context, option: click.Parameter, given: tuple[str, ...]) -> list[Any]:
        return [kind.convert(item.strip(), option, ctx) for text in given for item in text.split(",")]

    return click.option(f"{name}s", name, multiple=True, metavar="A,B,...", callback=split, help=help)


def raise_failures(failed: list[dict[str, str]]) -> None:
    if failed:
        first, more = failed[0], f" and {len(failed) - 1} more" * (len(failed) > 1)
        raise TgnError(f"{first['run']}{more} failed; the same command tries again. {first['reason']}")


def study_text(folder: Path, tables: Iterable[Table]) -> str:
    parts = [f"{table.title}\n\n{text_table(table.rows)}" for table in tables if table.rows]
    return "\n\n".join([*parts, f"The plots and settings are in {folder / REPORT}"])
