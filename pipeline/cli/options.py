"""Options and output that the commands share."""

import json
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import Field, fields
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, get_args, get_origin, get_type_hints

import click

from tgn_core.protocol.rules import RANKED_EVENTS
from tgn_core.support.settings import Settings, flag

type Decorator = Callable[[Any], Any]

PATH = click.Path(path_type=Path)

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
overwrite_option = click.option("--overwrite", is_flag=True, help="Replace an earlier result.")
at_option = click.option("--at", help="A date, or seconds.  [default: just after the last event]")
device_option = click.option("--device", default="auto", show_default=True, help="auto, cpu, cuda or cuda:N.")
cuda_graphs_option = click.option(
    "--cuda-graphs", is_flag=True, help="Replay steps as CUDA graphs. Not yet tested on a GPU."
)
model_option = click.option(
    "--model",
    metavar="MODULE:CLASS",
    help="The class of a run that has your own model, which is then imported.",
)
ranked_events_option = click.option(
    "--ranked-events",
    default=RANKED_EVENTS,
    show_default=True,
    help="MRR comes from a seeded sample of this many test events; 0 ranks all.",
)
dataset_option = click.option(
    "--dataset", type=PATH, help="The run's dataset if it has moved, or a later build of it."
)


def output_option(help: str, **options: Any) -> Decorator:
    return click.option("-o", "--output", type=PATH, help=help, **options)


def settings_options(
    *groups: type[Settings], omit: Collection[str] = (), shown: Mapping[str, Any] | None = None
) -> Decorator:
    """Give a command one option for each setting. It receives only those that the user gave.

    `shown` has the defaults that the help gives in place of the settings' own.
    """
    declared: dict[str, list[tuple[Field, Any]]] = {}
    for group in groups:
        for spec in fields(group):
            declared.setdefault(spec.name, []).append((spec, get_type_hints(group)[spec.name]))
    options = {
        name: _option(*each[0], (shown or {}).get(name, each[0][0].default), shared=len(each) > 1)
        for name, each in declared.items()
        if name not in omit
    }

    def decorate(function: Any) -> Any:
        for option in reversed(options.values()):
            function = option(function)
        return function

    return decorate


def _option(spec: Field, kind: Any, default: Any, shared: bool) -> Decorator:
    """Groups that share an option share its type and help, but each checks its own choices."""
    if isinstance(kind, UnionType):
        kind = next(member for member in get_args(kind) if member is not NoneType)
    if many := get_origin(kind) is tuple:
        kind = get_args(kind)[0]
    name, help = flag(spec.name), spec.metadata["help"]
    if kind is bool:
        name = f"{name}/{flag('no_' + spec.name)}"
    elif spec.metadata["choices"] and not shared:
        kind = click.Choice(list(spec.metadata["choices"]), case_sensitive=False)
    if default not in (None, ()) and default is not False:
        help += f"  [default: {', '.join(map(str, default)) if many else default}]"
    return click.option(
        name,
        type=PATH if kind is Path else kind,
        multiple=many,
        default=None,
        help=help,
        expose_value=False,
        callback=_pass_if_given,
    )


def _pass_if_given(ctx: click.Context, option: click.Parameter, value: Any) -> None:
    if value not in (None, ()):
        ctx.params[str(option.name)] = value


def show(result: Any, text: str, as_json: bool) -> None:
    """Print a result to standard output, for a program or for a person."""
    click.echo(json.dumps(result, indent=2, default=str) if as_json else text, nl=False)
    click.echo()  # unbuffered Python hides a write that was cut short, and only the next one fails


def text_table(rows: Iterable[Mapping[str, Any]]) -> str:
    """Rows as aligned text. Ids stay as they are, even where they look like numbers."""
    from tabulate import tabulate

    cells = [{name: _cell(value) for name, value in row.items()} for row in rows]
    return tabulate(cells, headers="keys", disable_numparse=True)


def _cell(value: Any) -> str:
    return "-" if value is None else f"{value:.4f}" if isinstance(value, float) else printable(str(value))


def printable(text: str) -> str:
    """A name can neither break its line nor steer the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]", " ", text)
