from pathlib import Path
from typing import Any

import click

import pipeline
from pipeline.cli.options import ranked_events_option, settings_options, show
from pipeline.cli.studies import list_option, many_runs_options, raise_failures, study_text
from pipeline.reports.comparison import comparison_tables
from tgn_core.config import MODELS, PRESETS, TrainConfig
from tgn_core.support.settings import flag

HELP = """Compare models, presets, settings or builds of one DATASET, beside the baselines.

Every combination is trained with several seeds, and scored on the same events and negatives. Several
DATASETs must have the same edges. Any other training setting, such as --epochs, applies to all runs.

Run it again with the same -o to go on: finished runs are reused and interrupted ones resume.

\b
Examples:
  tgn compare processed/plain processed/with-text -o runs/text
  tgn compare processed/wikipedia --models tgn,counts,mixer:Mixer
  tgn compare processed/wikipedia --variant "no taste: taste=false" --variant memory-dim=64
"""


@click.command()
@settings_options(TrainConfig)
def any_settings() -> None:
    """Lends its options' types to the settings of a variant."""


def parse_variants(ctx: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, Any]:
    options, variants = {each.opts[0]: each for each in any_settings.params}, {}
    for text in given:
        name = text.partition("=")[0].rpartition(":")[0]
        pairs = [word.partition("=") for word in text[len(name) :].removeprefix(":").split()]
        if not pairs or not all(flag(key) in options and value for key, _, value in pairs):
            example = "'no taste: taste=false', with the options of `tgn train`"
            raise click.BadParameter(f"write SETTING=VALUE as in {example}; not {text!r}.")
        if (name := name.strip() or text) in variants:
            raise click.BadParameter(f"two are called {name!r}.")
        variants[name] = {
            key.replace("-", "_"): options[flag(key)].type.convert(value, option, ctx)
            for key, _, value in pairs
        }
    return variants


@click.command("compare", help=HELP)
@list_option("--model", click.STRING, f"Any of {', '.join(MODELS)} and package.module:Class.  [default: tgn]")
@list_option(
    "--preset", click.Choice(list(PRESETS), False), f"Any of {', '.join(PRESETS)}.  [default: default]"
)
@click.option(
    "--variant",
    "variants",
    multiple=True,
    metavar="'[NAME:] SETTING=VALUE ...'",
    callback=parse_variants,
    help="Also train each model with these settings changed. May be repeated.",
)
@click.option("--reference", help="The contender from which differences are taken.  [default: the first]")
@ranked_events_option
@many_runs_options
@settings_options(TrainConfig, omit=("model", "preset", "seed"))
def command(datasets: tuple[Path, ...], output: Path | None, as_json: bool, **options: Any) -> None:
    study = pipeline.compare(
        datasets, output, **{name: value for name, value in options.items() if value != []}
    )
    text = study_text(study.folder, comparison_tables(study.results))
    show(study._asdict(), "\n".join([*study.verdicts, "", text]), as_json)
    raise_failures(study.failed)
