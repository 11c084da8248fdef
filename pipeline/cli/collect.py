from pathlib import Path
from typing import Any

import click

from pipeline.acquire.snowball import SnowballPlan, collect_twitter
from pipeline.cli.options import json_option, output_option, settings_options, show


@click.command()
@click.argument("source", type=click.Choice(["twitter"], case_sensitive=False))
@output_option("Folder for the raw pages; an earlier collection there is resumed.", default="raw/twitter")
@settings_options(SnowballPlan)
@click.option("-y", "--yes", is_flag=True, help="Start without asking.")
@json_option
def command(source: str, output: Path, as_json: bool, **options: Any) -> None:
    """Collect seed tweets' verified retweeters, and their timelines, through the X API.

    Reads cost money. The bearer token comes from the environment variable X_BEARER_TOKEN.
    """
    result = collect_twitter(output, **options)
    text = (
        "{output} holds {tweets:,} tweets, at an estimated cost of ${cost:,.2f}.\n"
        "{seeds:,} seeds led to {timelines:,} timelines; {protected:,} accounts were protected, and "
        "{unavailable:,} seeds or accounts unavailable."
    ).format(**result)
    if result["short_seeds"]:
        text += f"\n{len(result['short_seeds']):,} seeds gave fewer retweeters than --retweeters asks for."
    if result["stopped_by"]:
        text += f"\nStopped by {result['stopped_by']}; raise it to go on."
    show(result, text, as_json)
