"""One module for each way to turn texts into numbers. `base` says what a featurizer is."""

from typing import TYPE_CHECKING

from tgn_core.support.registry import Registry

if TYPE_CHECKING:
    from pipeline.features.base import Featurizer

FEATURIZERS: Registry["Featurizer"] = Registry(
    "tgn_pipeline.featurizers",
    builtin={
        "bert": "pipeline.features.bert:Bert",
        "sentiment": "pipeline.features.sentiment:Sentiment",
        "seance": "pipeline.features.seance:Seance",
        "liwc": "pipeline.features.liwc:Liwc",
        "liwc-results": "pipeline.features.liwc_results:LiwcResults",
        "empath": "pipeline.features.empath:Empath",
    },
    base="pipeline.features.base:Featurizer",
)
