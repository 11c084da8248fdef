"""The one way to write a `report.html`: a single file with its pictures inside, and no scripts."""

import base64
import re
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from pathlib import Path
from typing import Any, NamedTuple

from pipeline import __version__
from tgn_core.data.manifest import Manifest
from tgn_core.support.storage import atomic_file

REPORT = "report.html"

POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1d2329; background: #fff; max-width: 60rem;
       margin: 2.5rem auto; padding: 0 1.2rem; overflow-wrap: break-word }
h1 { font-size: 1.7rem; line-height: 1.25; margin-bottom: .4rem }
h2 { font-size: 1.15rem; margin: 2.2rem 0 .3rem }
section { break-inside: avoid; overflow-x: auto }
section p, footer { color: #59636e; font-size: .92rem; margin: 0 0 .6rem }
footer { margin-top: 3rem }
img { max-width: 100% }
table { border-collapse: collapse; font-size: .92rem; font-variant-numeric: tabular-nums }
th, td { padding: .3rem .7rem; text-align: left; vertical-align: top; border-bottom: 1px solid #e3e6ea }
th { border-bottom-color: #1d2329; vertical-align: bottom }
.figure { text-align: right }
td.figure { white-space: nowrap }
"""
FIGURE = re.compile(r"[-+\d.,e%±*\[\] ]*")  # a cell that aligns to the right


class Table(NamedTuple):
    title: str
    rows: Sequence[Mapping[str, Any]]  # a table with none is left out, as is a blank header
    note: str = ""


class Picture(NamedTuple):
    title: str
    path: Path  # a PNG file
    note: str = ""


def write_page(
    folder: Path, title: str, summary: str | Sequence[str], sections: Iterable[Table | Picture]
) -> None:
    """All text is taken as plain text, whoever wrote it."""
    lines = [
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">',
        _tag("title", title),
        f"<style>{STYLE}</style>",
        _tag("h1", title),
        *(_tag("p", paragraph) for paragraph in ([summary] if isinstance(summary, str) else summary)),
        *(_section(section) for section in sections if isinstance(section, Picture) or section.rows),
        _tag("footer", f"Made with tgn-pipeline {__version__}"),
        "</html>\n",
    ]
    with atomic_file(folder / REPORT) as temporary:
        temporary.write_text("\n".join(lines), encoding="utf-8", errors="replace")


def facts_table(title: str, facts: Mapping[str, Any], note: str = "") -> Table:
    return Table(title, [{"": name.replace("_", " "), " ": value} for name, value in facts.items()], note)


def settings_table(settings: Mapping[str, Any]) -> Table:
    """Values are shown as they were given, never rounded."""
    exact = {name: str(value) if isinstance(value, float) else value for name, value in settings.items()}
    return facts_table("Settings", exact)


def dataset_title(dataset: Path) -> str:
    """What a dataset is called in every table and plot."""
    return dataset.resolve().name + (" (synthetic)" if Manifest.read(dataset).synthetic else "")


def _section(section: Table | Picture) -> str:
    if isinstance(section, Picture):
        content = base64.b64encode(section.path.read_bytes()).decode()
        body = f'<img alt="{escape(section.title)}" src="data:image/png;base64,{content}">'
    else:
        body = _table(section.rows)
    note = _tag("p", section.note) if section.note else ""
    return f"<section>{_tag('h2', section.title)}{note}\n{body}</section>"


def _table(rows: Sequence[Mapping[str, Any]]) -> str:
    names = list(dict.fromkeys(name for row in rows for name in row))
    cells = [[_text(row.get(name)) for name in names] for row in rows]
    styles = [' class="figure"' * all(map(FIGURE.fullmatch, column)) for column in zip(*cells, strict=True)]
    lines = [
        "".join(_tag(tag, text, style) for text, style in zip(line, styles, strict=True))
        for tag, line in [("th", names), *(("td", line) for line in cells)]
        if "".join(line).strip()
    ]
    return "<table>\n" + "".join(f"<tr>{line}</tr>\n" for line in lines) + "</table>"


def _text(value: Any) -> str:
    match value:
        case None | [] | "":
            return "-"
        case bool():
            return "yes" if value else "no"
        case int():
            return f"{value:,}"
        case float():
            return f"{value:,.4f}"
        case list() | tuple():
            return ", ".join(map(str, value))
    return str(value)


def _tag(name: str, text: str, attributes: str = "") -> str:
    return f"<{name}{attributes}>{escape(text)}</{name}>"
