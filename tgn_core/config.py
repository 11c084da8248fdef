"""The settings of a training run. Imports no heavy library."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from tgn_core.protocol.rules import PROTOCOLS, SPLIT
from tgn_core.support.errors import TgnError
from tgn_core.support.registry import Registry
from tgn_core.support.settings import Settings, setting

MODELS: Registry[Any] = Registry(
    "tgn_pipeline.models",
    {"tgn": "tgn_core.models.tgn.network:TGN", "counts": "tgn_core.models.counts:Counts"},
    base="tgn_core.models.interface:Model",
)
AGGREGATORS: Registry[Any] = Registry(
    "tgn_pipeline.aggregators",
    {name: f"tgn_core.models.tgn.aggregators:{name.title()}" for name in ("last", "mean", "weighted", "mlp")},
    base="tgn_core.models.tgn.aggregators:Aggregator",
)
TIME_ENCODINGS = ("learned", "fixed", "log")
CLASS_PATH = re.compile(r"[\w.]+:[\w.<>]+")  # package.module:Class

# Each preset lists where it differs from the defaults below.
PRESETS: dict[str, dict[str, Any]] = {
    "default": {},
    "paper": {
        "protocol": "dyglib",
        "memory_dim": 172,
        "time_dim": 172,
        "time_encoding": "learned",
        "neighbours": 10,
        "attention": "both",
        "feature_dim": 0,
        "pair_history": False,
        "habits": False,
        "taste": False,
        "content": False,
        "attributes": False,
        "source_bias": False,
        "negatives": 1,
        "negative_pool": "destinations",
        "hard_negatives": 0,
        "historical_weight": 0.0,
        "ranking_weight": 0.0,
        "learning_rate": 1e-4,
        "learning_rate_decay": 1.0,
        "average_weights": False,
        "patience": 5,
        "min_gain": 0.0,
    },
}


@dataclass(frozen=True)
class TrainConfig(Settings):
    """Build one with `TrainConfig.of`, which applies the preset."""

    preset: str = setting("default", "Where the other settings start from.", choices=PRESETS)
    model: str = setting("tgn", "tgn, counts, or a class of your own as package.module:Class.")

    protocol: str = setting("strict", "How the model is judged.", choices=PROTOCOLS)
    split: str = setting(SPLIT, "Three shares of time, or the dates on which validation and test begin.")
    hidden_share: float | None = setting(
        None,
        "Of the nodes, hidden from training.  [default: 0.1 under dyglib, else 0]",
        minimum=0,
        maximum=0.9,
    )

    aggregator: str = setting("last", "How a node's pending messages are combined.", choices=AGGREGATORS)
    time_scale: float = setting(1.0, "Seconds to a unit in the `weighted` softmax.", minimum=1e-9)
    memory_dim: int = setting(16, "Width of a node's memory and embedding.", minimum=1)
    time_dim: int = setting(8, "Width of an encoded time span.", minimum=1)
    time_encoding: str = setting("log", "Cosines of a span, or of its logarithm.", choices=TIME_ENCODINGS)
    attention: str = setting(
        "source", "Which ends of a pair attend to their events.", choices=("source", "both")
    )
    neighbours: int = setting(10, "Latest events that a node attends to.", minimum=1)
    heads: int = setting(2, "Attention heads.", minimum=1)
    dropout: float = setting(0.1, "Dropout on the attention weights.", minimum=0, maximum=0.99)
    feature_dim: int = setting(
        4,
        "Principal components of wider edge features for memory and attention; 0 passes all.",
        minimum=0,
        maximum=64,
    )
    scale_features: bool = setting(True, "Standardise edge features on the training period.")

    pair_history: bool = setting(True, "Show the decoder the counts, ages and shared partners of a pair.")
    walk_partners: int = setting(
        32, "A node's newest partners, along which walks go.", minimum=1, maximum=512
    )
    habits: bool = setting(True, "Show it a destination's place among the source's latest events.")
    taste: bool = setting(True, "Show it which destinations go together, and which follows which.")
    content: bool = setting(True, "Show it how close two nodes are in their edge features.")
    attributes: bool = setting(True, "Show it the nodes' attributes, if the dataset has any.")
    decoder_dim: int = setting(
        64, "Width of the decoder's two layers, if it is shown any of those.", minimum=1
    )
    source_bias: bool = setting(True, "Let the decoder shift all of a source's scores alike.")

    batch_size: int = setting(200, "Events between updates of the weights and of memory.", minimum=1)
    negatives: int = setting(3, "Random negatives for each training event.", minimum=1)
    negative_pool: str = setting(
        "candidates",
        "Draw those from all that `predict` ranks, or only from nodes that are ever a destination.",
        choices=("candidates", "destinations"),
    )
    hard_negatives: int = setting(10, "Negatives among the source's partners and active nodes.", minimum=0)
    historical_weight: float | None = setting(
        None, "Weight of historical negatives in the loss.  [default: 0.05 under dyglib, else 0.4]", minimum=0
    )
    ranking_weight: float = setting(10.0, "Weight of the softmax over an event's candidates.", minimum=0)
    learning_rate: float = setting(1e-2, "Adam's learning rate in the first epoch.", minimum=0)
    learning_rate_decay: float = setting(0.6, "Factor on the learning rate each epoch.", minimum=0, maximum=1)
    average_weights: bool = setting(True, "Validate and keep a moving average of the weights.")
    epochs: int = setting(50, "Most epochs to train.", minimum=1)
    patience: int | None = setting(
        None,
        "Epochs without a better validation score before stopping.  [default: 2, and more on a small graph]",
        minimum=1,
    )
    min_gain: float = setting(1e-3, "What those epochs must add to the best validation score.", minimum=0)
    seed: int = setting(0, "Seed of the weights, dropout and training negatives.", minimum=0, maximum=2**32)

    def __post_init__(self) -> None:
        if isinstance(self.model, type):
            object.__setattr__(self, "model", class_name(self.model))
        if not isinstance(self.split, str):
            object.__setattr__(self, "split", ",".join(map(str, self.split)))
        super().__post_init__()
        if self.hidden_share is None:
            object.__setattr__(self, "hidden_share", PROTOCOLS[self.protocol].hidden_share)
        if self.historical_weight is None:  # they cost AP against random negatives, but hardly any MRR
            is_ap = PROTOCOLS[self.protocol].headline == "ap"
            object.__setattr__(self, "historical_weight", 0.05 if is_ap else 0.4)
        if not (isinstance(self.model, str) and (CLASS_PATH.fullmatch(self.model) or self.model in MODELS)):
            choices = ", ".join(MODELS)
            raise TgnError(f"--model must be one of {choices}, or package.module:Class; not {self.model!r}.")
        if self.memory_dim % self.heads:
            raise TgnError(f"--memory-dim ({self.memory_dim}) must be a multiple of --heads ({self.heads}).")

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        return super().of({**PRESETS.get(options.get("preset", "default"), {}), **options})


def class_name(model: type) -> str:
    """How settings spell a model's class."""
    path = f"{model.__module__}:{model.__qualname__}"
    return next((name for name, builtin in MODELS.builtin.items() if builtin == path), path)
