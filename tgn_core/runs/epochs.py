"""Training to the end: early stopping, with a checkpoint after every epoch."""

import copy
from pathlib import Path
from typing import Any

from tgn_core.config import TrainConfig
from tgn_core.engine.trainer import Trainer
from tgn_core.protocol.rules import PROTOCOLS
from tgn_core.runs.weights import Checkpoint, save_checkpoint
from tgn_core.support.progress import log

Epochs = list[dict[str, Any]]  # as in metrics.json

PATIENT_STEPS, MOST_PATIENCE = 300, 8  # a small graph's epoch is too few steps to show a gain


def best_epoch(epochs: Epochs, config: TrainConfig) -> int:
    scores = _validation_scores(epochs, config)
    return scores.index(max(scores)) + 1


def has_finished(epochs: Epochs, config: TrainConfig) -> bool:
    scores = _validation_scores(epochs, config)
    events = max(1, epochs[0]["train_events"]) if epochs else 1
    patience = config.patience or min(
        max(2, round(PATIENT_STEPS * config.batch_size / events)), MOST_PATIENCE
    )
    earlier, latest = scores[:-patience], scores[-patience:]
    return len(epochs) >= config.epochs or (bool(earlier) and max(latest) <= max(earlier) + config.min_gain)


def is_still_rising(epochs: Epochs, config: TrainConfig) -> bool:
    """Whether the last epoch gained enough on all before it that more of them are worth a try."""
    *earlier, last = _validation_scores(epochs, config)
    return not earlier or last > max(earlier) + config.min_gain


def train_epochs(trainer: Trainer, path: Path, start: Checkpoint | None = None) -> Epochs:
    """Go on until validation stops improving, and leave the best weights in `trainer.ema_model`."""
    config, best, epochs = trainer.config, {}, []
    if start:
        trainer.load_checkpoint(start.groups)
        best, epochs = start.groups["best"], list(start.epochs)

    while not has_finished(epochs, config):
        number = len(epochs) + 1
        epochs.append(epoch := {"epoch": number, **trainer.train_epoch(number), **trainer.validate()})
        if best_epoch(epochs, config) == number:
            best = copy.deepcopy(trainer.ema_model.state_dict())
        save_checkpoint(
            path, Checkpoint(trainer.checkpoint() | {"best": best}, trainer.builder.fitted, epochs)
        )
        log.info(
            f"Epoch {number}: loss {epoch['loss']:.4f}, validation AP {epoch['val_ap']:.4f} and sampled MRR "
            f"{epoch['val_mrr']:.4f}, {epoch['train_events'] / epoch['train_seconds']:,.0f} events/s"
        )

    trainer.loader.forget()
    trainer.ema_model.load_state_dict(best)
    trainer.replay.rewind()
    return epochs


def _validation_scores(epochs: Epochs, config: TrainConfig) -> list[float]:
    return [epoch[f"val_{PROTOCOLS[config.protocol].headline}"] for epoch in epochs]
