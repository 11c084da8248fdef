"""A table for a paper."""

from collections.abc import Mapping, Sequence
from typing import Any

ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "“": "``", "”": "''"}
)


def latex_table(rows: Sequence[Mapping[str, Any]], caption: str) -> str:
    """Needs the booktabs and graphicx packages. All text is taken as plain text."""
    # The braces keep a [ or * at the start of a row from being read as an option of the \\ before it.
    header, *body = (
        " & ".join(f"{{{_escaped(cell)}}}" for cell in cells) + r" \\"
        for cells in [rows[0], *(row.values() for row in rows)]
    )
    lines = [
        r"\begin{table}",
        rf"\caption{{{_escaped(caption)}}}",
        r"\resizebox{\linewidth}{!}{%",
        rf"\begin{{tabular}}{{l{'r' * (len(rows[0]) - 1)}}}",
        *(r"\toprule", header, r"\midrule", *body, r"\bottomrule"),
        r"\end{tabular}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _escaped(value: Any) -> str:
    return "--" if value is None else " ".join(str(value).split()).translate(ESCAPES)
