"""Loss and validation score, epoch by epoch."""

from pathlib import Path
from typing import Any

from matplotlib.ticker import MaxNLocator

from pipeline.reports.figures import COLORS, GREY, figure, plain

PANELS = {"loss": "Training loss", "val_ap": "Validation AP", "val_mrr": "Validation MRR, sampled"}


def plot_learning_curve(path: Path, metrics: dict[str, Any], title: str) -> None:
    epochs = metrics["epochs"]
    with figure(path, 9.6, 3.4) as drawing:
        drawing.suptitle(plain(title))
        panels = [(key, label) for key, label in PANELS.items() if all(key in epoch for epoch in epochs)]
        for axes, (key, label), color in zip(drawing.subplots(1, len(panels)), panels, COLORS, strict=False):
            axes.plot(range(1, len(epochs) + 1), [epoch[key] for epoch in epochs], ".-", color=color)
            axes.axvline(metrics["best_epoch"], color=GREY, linestyle="--", label="kept")
            axes.set(xlabel="Epoch", title=label)
            axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
            axes.ticklabel_format(axis="y", useOffset=False)
        axes.legend()
