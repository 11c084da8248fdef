"""The settings of a training run."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from tgn_core.support.errors import TgnError
from tgn_core.support.settings import Settings, setting

# Classes of model.aggregators, by name, so that reading the settings does not import torch.
AGGREGATORS = {"last": "Last", "mean": "Mean", "weighted": "Weighted", "mlp": "Mlp"}
TIME_ENCODINGS = ("learned", "fixed", "log")
RANKED_EVENTS = 25_000  # by `evaluate`; the standard error of their MRR is about 0.003

# Each preset lists where it differs from the defaults below.
PRESETS: dict[str, dict[str, Any]] = {
    "default": {},
    "paper": {
        "memory_dim": 172,
        "time_dim": 172,
        "time_encoding": "learned",
        "pair_history": False,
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

    aggregator: str = setting("last", "How a node's pending messages are combined.", choices=AGGREGATORS)
    time_scale: float = setting(1.0, "Seconds to a unit in the `weighted` softmax.", minimum=1e-9)
    memory_dim: int = setting(64, "Width of a node's memory and embedding.", minimum=1)
    time_dim: int = setting(16, "Width of an encoded time span.", minimum=1)
    time_encoding: str = setting("log", "Cosines of a span, or of its logarithm.", choices=TIME_ENCODINGS)
    neighbours: int = setting(10, "Latest events that a node attends to.", minimum=1)
    heads: int = setting(2, "Attention heads.", minimum=1)
    dropout: float = setting(0.1, "Dropout on the attention weights.", minimum=0, maximum=0.99)
    pair_history: bool = setting(True, "Show the decoder the counts, ages and shared partners of a pair.")
    scale_features: bool = setting(True, "Standardise edge features on the training period.")

    batch_size: int = setting(200, "Events between updates of the weights and of memory.", minimum=1)
    negatives: int = setting(3, "Random negatives for each training event.", minimum=1)
    negative_pool: str = setting(
        "candidates",
        "Draw those from all that `predict` ranks, or only from nodes that are ever a destination.",
        choices=("candidates", "destinations"),
    )
    hard_negatives: int = setting(4, "Negatives among recent partners and active nodes.", minimum=0)
    historical_weight: float = setting(0.1, "Weight of historical negatives in the loss.", minimum=0)
    ranking_weight: float = setting(2.0, "Weight of the softmax over an event's candidates.", minimum=0)
    learning_rate: float = setting(3e-3, "Adam's learning rate in the first epoch.", minimum=0)
    learning_rate_decay: float = setting(
        0.65, "Factor on the learning rate each epoch.", minimum=0, maximum=1
    )
    average_weights: bool = setting(True, "Validate and keep a moving average of the weights.")
    epochs: int = setting(50, "Most epochs to train.", minimum=1)
    patience: int = setting(3, "Epochs without a better validation score before stopping.", minimum=1)
    min_gain: float = setting(3e-4, "What those epochs must add to the best validation AP.", minimum=0)
    seed: int = setting(0, "Seed of the weights, dropout and training negatives.", minimum=0, maximum=2**32)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.memory_dim % self.heads:
            raise TgnError(f"--memory-dim ({self.memory_dim}) must be a multiple of --heads ({self.heads}).")

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        return super().of({**PRESETS.get(options.get("preset", "default"), {}), **options})
