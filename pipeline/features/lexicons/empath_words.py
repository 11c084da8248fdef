"""Empath's word lists."""

from functools import cache
from importlib.resources import files


@cache
def empath_categories() -> dict[str, list[str]]:
    """Each category's single words. The package's loader would add those of a user's own making."""
    table = files("empath").joinpath("data/categories.tsv").read_text(encoding="utf-8")
    rows = (line.split("\t") for line in table.splitlines())
    return {name: [word for word in words if word.isalnum()] for name, *words in rows}
