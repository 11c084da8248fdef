"""Weights that do not start at random: fine-tuning an earlier run's, and the refit on all events."""

import math
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from tgn_core.config import TrainConfig
from tgn_core.engine.trainer import Trainer
from tgn_core.runs.exposure import fine_tuning_split
from tgn_core.runs.opening import Finished, load_weights
from tgn_core.runs.weights import StoredModel
from tgn_core.support.errors import TgnError
from tgn_core.support.settings import flag

# These say how weights are learned and judged. Every other setting shapes the model or its inputs.
ADJUSTABLE = {"protocol", "split", "hidden_share", "dropout", "batch_size", "average_weights", "seed"}
ADJUSTABLE |= {"negatives", "negative_pool", "hard_negatives", "historical_weight", "ranking_weight"}
ADJUSTABLE |= {"learning_rate", "learning_rate_decay", "epochs", "patience", "min_gain"}


def fine_tuning_settings(parent: Finished, settings: dict[str, Any]) -> TrainConfig:
    earlier = asdict(parent.config.settings)
    # A default that went with the earlier protocol gives way to that of the new one.
    old, new = (asdict(TrainConfig(protocol=each["protocol"])) for each in (earlier, earlier | settings))
    inherited = {name: new[name] if value == old[name] else value for name, value in earlier.items()}
    config = TrainConfig.of(inherited | settings)
    for name, value in earlier.items():
        if getattr(config, name) != value and name not in ADJUSTABLE:
            raise TgnError(f"The run in --init-from has {flag(name)} {value}. Keep that, or train a new run.")
    given = config.split if "split" in settings else None
    return replace(config, split=fine_tuning_split(parent.exposure, parent.graph, earlier["split"], given))


def start_from(trainer: Trainer, stored: StoredModel, folder: Path) -> None:
    for model in trainer.model, trainer.ema_model:
        load_weights(model, stored, folder)


def refit(tested: Trainer, epoch: int) -> tuple[Trainer, dict[str, Any]]:
    """One more epoch from the tested weights, over every event. Also gives that epoch's figures."""
    trainer = Trainer(
        tested.graph,
        tested.config,
        tested.device,
        replace(tested.split, train=np.arange(tested.graph.num_events)),
        model_type=type(tested.model),
        fitted=tested.builder.fitted,
        cuda_graphs=tested.feed.cuda_graphs,
    )
    for model in trainer.model, trainer.ema_model:
        model.load_state_dict(tested.ema_model.state_dict())
    figures = trainer.train_epoch(epoch)
    if not math.isfinite(figures["loss"]):
        raise TgnError("The refit's loss is not finite. Train with a lower --learning-rate.")
    return trainer, figures
