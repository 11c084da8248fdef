"""One module for each kind of raw dump. `base` says what a source is."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

from tgn_core.support.errors import TgnError

if TYPE_CHECKING:
    from pipeline.sources.base import Source

SOURCES = {
    "twitter": "twitter:Twitter",
    "yelp": "yelp:Yelp",
    "reddit": "reddit:Reddit",
    "wikipedia": "wikipedia:Wikipedia",
    "jodie": "jodie:Jodie",
    "contacts": "contacts:Contacts",
    "table": "table:Table",
}


def source_class(name: str) -> type["Source"]:
    if name not in SOURCES:
        raise TgnError(f"Unknown source {name!r}; choose from {', '.join(SOURCES)}.")
    return resolve_name(f"{__name__}.{SOURCES[name]}")
