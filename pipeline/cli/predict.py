from pathlib import Path
from typing import Any, TextIO

import click

import pipeline
from pipeline.cli.options import (
    PATH,
    at_option,
    dataset_option,
    device_option,
    json_option,
    model_option,
    output_option,
    overwrite_option,
    printable,
    show,
    text_table,
)


@click.command("predict")
@click.argument("run", type=PATH)
@click.option(
    "--node",
    "named",
    metavar="ID|NAME",
    multiple=True,
    help="An original id, an @handle or a title; repeat for more.",
)
@click.option(
    "--nodes", "listed", type=click.File(encoding="utf-8-sig"), help="A file with an id or name on each line."
)
@click.option("--pairs", type=PATH, help="Score the pairs in this table instead: src, dst and perhaps time.")
@click.option("--time", metavar="COLUMN", help="The column of times in --pairs, or `none`.")
@click.option("--top", default=10, show_default=True, help="Partners for each node.")
@at_option
@click.option("--exact", is_flag=True, help="Score every candidate, even for many nodes of a large graph.")
@click.option("--new-only", is_flag=True, help="Leave out partners that a node has already met.")
@click.option(
    "--side",
    type=click.Choice(["source", "destination"]),
    help="The end of an edge that the ids name.  [default: source]",
)
@click.option("--lasting", is_flag=True, help="Rank for the weeks ahead, not for the very next event.")
@click.option("--explain", is_flag=True, help="Give the evidence for each partner or pair.")
@click.option("--as-tested", is_flag=True, help="Use the weights from before --refit, and no saved events.")
@output_option("Write a .parquet, .json or .csv file instead of printing.")
@overwrite_option
@dataset_option
@model_option
@device_option
@json_option
def command(run: Path, named: tuple[str, ...], listed: TextIO | None, as_json: bool, **options: Any) -> None:
    """List the likeliest next partners of the nodes named, or else of every node."""
    nodes = [*named, *filter(None, map(str.strip, listed or []))] if named or listed else None
    table = pipeline.predict(run, nodes, **options)
    if output := options["output"]:
        show({"output": output, "rows": len(table)}, f"Wrote {len(table):,} rows to {output}", as_json)
    else:
        rows = table.to_pylist()
        show(rows, "" if as_json else listing(rows) or "There is no partner to suggest.", as_json)


def listing(rows: list[dict[str, Any]]) -> str:
    """Each name stands beside its id, and the evidence under its row."""
    ends = ("node", "partner", "src", "dst")
    order = [name for end in rows[0] for name in (end, *[f"{end}_name"] * (end in ends))] if rows else []
    shown = [
        name
        for name in order
        if name not in ("why", "evidence") and any(row.get(name) is not None for row in rows)
    ]
    lines = text_table({name: row[name] for name in shown} for row in rows).splitlines()
    for place, row in enumerate(rows, len(lines) - len(rows)):
        if "why" in row:
            lines[place] += "".join(f"\n    {printable(clause)}" for clause in row["why"].split("; "))
    return "\n".join(lines)
