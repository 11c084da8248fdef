import sys
from typing import Any

import click

from pipeline.cli import PROGRAM
from pipeline.cli.sources import SourceCommands
from pipeline.sources import SOURCES
from pipeline.stages import commands
from pipeline.stages.attributes import Attributes
from pipeline.stages.ingest import Window
from pipeline.stages.outcome import Outcome
from pipeline.workers.parallel import Executor


class WithoutPandas:
    """Makes it seem not to be installed. Arrow loads it unasked, which takes as long as reading 100 MB."""

    def find_spec(self, name: str, *_: Any, **__: Any) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


def ingest(source: str, *arguments: Any, **options: Any) -> Outcome:
    is_all_ours = source in SOURCES.builtin and "scheduler" not in options  # a plugin or Dask may want it
    if is_all_ours and click.get_current_context().obj == PROGRAM:
        sys.meta_path.insert(0, WithoutPandas())
    return commands.ingest(source, *arguments, **options)


command = SourceCommands(
    ingest,
    [Window, Attributes, Executor],
    help="Read raw files into events. `tgn ingest SOURCE --help` lists the options.",
)
