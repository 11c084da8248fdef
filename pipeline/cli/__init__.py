"""The `tgn` command. Each subcommand is a module here that parses, calls one function and prints."""

import gc
import importlib
import logging
from typing import Any

import click

from pipeline import __version__
from pipeline.cli.endings import drop_unwritable_output, explain, stop_on_interrupt

PROGRAM = "program"  # a context's `obj`, where the command has the process to itself

# The summaries stand here so that `tgn --help` imports none of the modules.
COMMANDS = {
    "demo": "Generate a small synthetic dump, build it and train on it.",
    "download": "Fetch a public dataset from its publisher.",
    "collect": "Collect tweets through the X API.",
    "build": "Run ingest, filter, featurize and describe in order.",
    "ingest": "Read raw files into events.",
    "filter": "Turn events into a numbered, time-sorted graph.",
    "featurize": "Compute a feature vector for each edge.",
    "describe": "Report statistics and plot the degree distribution.",
    "rebuild": "Build a dataset again from its recipe, and compare.",
    "share": "Write a trainable copy without ids, names or texts.",
    "export": "Write a dataset as another library loads it.",
    "train": "Train a Temporal Graph Network to predict links.",
    "evaluate": "Score a run under every protocol, beside the baselines.",
    "predict": "List the likeliest next partners, or score pairs.",
    "embed": "Write node embeddings as Parquet.",
    "compare": "Compare models, settings or features, with intervals.",
    "classify": "Predict the labels of events, such as bans or stars.",
    "sweep": "Compare aggregators and batch sizes over seeds.",
    "baseline": "Predict links from network structure alone.",
    "simulate": "Show what recommendations do to the network.",
}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return importlib.import_module(f"{__name__}.{cmd_name}").command if cmd_name in COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # Click ends quietly on this one
        except Exception as error:
            if message := explain(error):
                raise click.ClickException(message) from error
            raise

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """The program's entry point. Code that runs a command through `main.main` keeps its own signals."""
        gc.set_threshold(100_000)  # imports and parsers make many objects but few cycles, so hunt seldom
        with stop_on_interrupt(), drop_unwritable_output():
            return super().__call__(*args, obj=PROGRAM, **kwargs)


class ToStandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        click.echo(self.format(record), err=True)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__)
def main() -> None:
    """From a raw dump to a temporal graph, text features and link predictions."""
    log = logging.getLogger("tgn")
    log.handlers = [ToStandardError()]
    log.setLevel(logging.INFO)
