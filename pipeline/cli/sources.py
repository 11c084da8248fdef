"""The subcommands of `build` and `ingest`."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from pipeline.cli.options import PATH, json_option, output_option, overwrite_option, settings_options
from pipeline.cli.stages import show_outcome
from pipeline.sources import SOURCES
from pipeline.stages.commands import NAMED_AFTER_INPUT
from pipeline.stages.outcome import Outcome
from tgn_core.support.settings import Settings


class SourceCommands(click.Group):
    """A subcommand for each source, so that each has its own options and help."""

    def __init__(self, function: Callable[..., Outcome], groups: list[type[Settings]], help: str) -> None:
        super().__init__(function.__name__, help=help, subcommand_metavar="SOURCE INPUT...")
        self.function, self.groups = function, groups

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(SOURCES.working())

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        source = SOURCES[cmd_name]
        default = "the input's name" if cmd_name in NAMED_AFTER_INPUT else cmd_name

        @click.command(cmd_name, help=inspect.getdoc(source))
        @click.argument("inputs", metavar="INPUT...", nargs=-1, required=True, type=PATH)
        @output_option(f"The dataset folder.  [default: {default} under processed/]")
        @settings_options(source, *self.groups, shown=source.recipe)
        @overwrite_option
        @json_option
        def command(inputs: tuple[Path, ...], output: Path | None, as_json: bool, **options: Any) -> None:
            show_outcome(self.function(cmd_name, inputs, output, **options), as_json)

        return command
