from pathlib import Path
from typing import Any

import click

import pipeline
from pipeline.cli.options import PATH, cuda_graphs_option, device_option, json_option, settings_options, show
from pipeline.cli.studies import study_output, study_text
from pipeline.reports.sweep import sweep_tables
from pipeline.studies.sweep_grid import AGGREGATOR, BATCH_SIZE, BATCH_SIZES, PRESET, SEEDS, VARIED
from pipeline.workers.parallel import Executor
from tgn_core.config import AGGREGATORS, PRESETS, TrainConfig
from tgn_core.support.errors import TgnError

HELP = f"""Train every aggregator at every batch size with several seeds, on each DATASET.

\b
The grid:
  neither list        the paper's: all four aggregators at {BATCH_SIZE}, and {AGGREGATOR} at
                      {",".join(map(str, BATCH_SIZES))}
  --aggregators only  those, at batch size {BATCH_SIZE}
  --batch-sizes only  those, with {AGGREGATOR}
  both                every combination

Run it again with the same -o to go on: finished runs are reused and interrupted ones resume. The tables
cover every run in that folder with the same datasets and settings, so seeds and batch sizes can be added
later.

Any other training setting, such as --epochs, applies to all runs. The defaults shown are the paper preset's.

\b
Example:
  tgn sweep processed/wikipedia -o runs/study --batch-sizes 10,200,5000 --seeds 2 --epochs 5
"""


def list_option(name: str, kind: click.ParamType, help: str) -> Any:
    """Takes values with commas between, or the option several times, in the plural or the singular."""

    def split(ctx: click.Context, option: click.Parameter, given: tuple[str, ...]) -> list[Any]:
        return [kind.convert(item.strip(), option, ctx) for text in given for item in text.split(",")]

    return click.option(f"{name}s", name, multiple=True, metavar="A,B,...", callback=split, help=help)


@click.command("sweep", help=HELP)
@click.argument("datasets", metavar="DATASET...", type=PATH, nargs=-1, required=True)
@study_output
@list_option("--aggregator", click.Choice(list(AGGREGATORS), False), f"Any of {', '.join(AGGREGATORS)}.")
@list_option("--batch-size", click.INT, "Any sizes from 1 up.")
@click.option("--seeds", default=SEEDS, show_default=True, help="How many seeds; they count from 0.")
@click.option("--workers", type=int, help="Runs at once; they share torch's threads.  [default: 1]")
@settings_options(Executor, omit=("workers",))
@settings_options(TrainConfig, omit=VARIED, shown=PRESETS[PRESET] | {"preset": PRESET})
@device_option
@cuda_graphs_option
@json_option
def command(datasets: tuple[Path, ...], output: Path | None, as_json: bool, **options: Any) -> None:
    study = pipeline.sweep(datasets, output, **options)
    show(study._asdict(), study_text(study.folder, sweep_tables(study.results)), as_json)
    if study.failed:
        first, others = study.failed[0], len(study.failed) - 1
        more = f" and {others} more" if others else ""
        raise TgnError(f"{first['run']}{more} failed; the same command tries again. {first['reason']}")
