from pathlib import Path
from typing import Any

import click

import pipeline
from pipeline.cli.options import settings_options, show
from pipeline.cli.studies import list_option, many_runs_options, raise_failures, study_text
from pipeline.reports.paper import PAPER
from pipeline.reports.sweep import sweep_tables
from pipeline.studies.sweep_grid import AGGREGATOR, BATCH_SIZE, BATCH_SIZES, PRESET, VARIED
from tgn_core.config import AGGREGATORS, PRESETS, TrainConfig

HELP = f"""Train every aggregator at every batch size with several seeds, on each DATASET.

This is the study of the paper "{PAPER}".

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


@click.command("sweep", help=HELP)
@list_option("--aggregator", click.Choice(list(AGGREGATORS), False), f"Any of {', '.join(AGGREGATORS)}.")
@list_option("--batch-size", click.INT, "Any sizes from 1 up.")
@many_runs_options
@settings_options(TrainConfig, omit=VARIED, shown=PRESETS[PRESET] | {"preset": PRESET})
def command(datasets: tuple[Path, ...], output: Path | None, as_json: bool, **options: Any) -> None:
    study = pipeline.sweep(datasets, output, **options)
    text = study_text(study.folder, sweep_tables(study.results))
    if any(row["paper_network"] for row in study.results):
        text = f'The paper is "{PAPER}".\n\n{text}'
    show(study._asdict(), text, as_json)
    raise_failures(study.failed)
