"""One module for each kind of raw dump. `base` says what a source is."""

from typing import TYPE_CHECKING

from tgn_core.support.registry import Registry

if TYPE_CHECKING:
    from pipeline.sources.base import Source

SOURCES: Registry["Source"] = Registry(
    "tgn_pipeline.sources",
    builtin={
        "twitter": "pipeline.sources.twitter:Twitter",
        "yelp": "pipeline.sources.yelp:Yelp",
        "reddit": "pipeline.sources.reddit:Reddit",
        "wikipedia": "pipeline.sources.wikipedia:Wikipedia",
        "jodie": "pipeline.sources.jodie:Jodie",
        "contacts": "pipeline.sources.contacts:Contacts",
        "table": "pipeline.sources.table:TableSource",
    },
    base="pipeline.sources.base:Source",
)
