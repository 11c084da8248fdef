"""The structural baseline's tables, plots and page."""

from pathlib import Path
from typing import Any

import numpy as np

from pipeline.reports.figures import COLORS, GREY, figure, plain
from pipeline.reports.networks import draw_networks
from pipeline.reports.page import Picture, Table, facts_table, settings_table, write_page
from pipeline.structure.network import Network

type Curves = dict[tuple[str, str], tuple[np.ndarray, np.ndarray] | None]  # by score and a key of PAIR_SETS

PAIR_SETS = {"": "all pairs", "new_": "new pairs"}
COEFFICIENTS_SHOWN = 16


def report_baseline(folder: Path, metrics: dict[str, Any], curves: Curves, network: Network) -> None:
    dataset, settings = metrics["dataset"], metrics["settings"]
    _plot_roc(folder / "roc.png", metrics, curves)
    scores, coefficients = baseline_tables(metrics)
    left_out = "Events left out are self-loops, or touch a node that has no link in the training period."
    write_page(
        folder,
        f"Link prediction from structure: {dataset}",
        f"Logistic regression learns from the network up to {metrics['train']['until']}, and predicts which "
        "pairs of its nodes meet after that. Direction and repeats are ignored.",
        [
            scores,
            Picture("ROC curves", folder / "roc.png"),
            coefficients,
            draw_networks(
                folder / "network.png", "The training network", {dataset: network}, settings["seed"]
            ),
            facts_table("Training period", metrics["train"]),
            facts_table("Test period", metrics["test"], left_out),
            settings_table(settings),
        ],
    )


def baseline_tables(metrics: dict[str, Any]) -> list[Table]:
    scores = [
        {"score": name}
        | {
            f"{kind.upper()}, {label}": found[key + kind]
            for key, label in PAIR_SETS.items()
            for kind in ("auc", "ap")
        }
        for name, found in metrics["scores"].items()
    ]
    pairs, test = metrics["train"]["pairs"], metrics["test"]
    chance = test["links"] / pairs
    note = f"New pairs were not linked in training. Guessing gives an AP of {chance:.2g} on all pairs."
    note += " The figures are estimated from a weighted sample." * (test["pairs_scored"] < pairs)
    coefficients = [
        {"feature": name, "coefficient": value} for name, value in metrics["coefficients"].items()
    ]
    meaning = "The change in log odds for one unit of the feature. Community 0 is the largest."
    meaning += " The other communities' are in metrics.json." * (len(coefficients) > COEFFICIENTS_SHOWN)
    return [
        Table("Test scores", scores, note),
        Table("Coefficients", coefficients[:COEFFICIENTS_SHOWN], meaning),
    ]


def _plot_roc(path: Path, metrics: dict[str, Any], curves: Curves) -> None:
    with figure(path, 9.6, 4.6) as drawing:
        drawing.suptitle(plain(metrics["dataset"]))
        for axes, (key, label) in zip(drawing.subplots(1, 2), PAIR_SETS.items(), strict=True):
            axes.plot([0, 1], [0, 1], color=GREY, linestyle=":")
            axes.set(title=label.capitalize(), xlabel="False positive rate", ylabel="True positive rate")
            for (name, scores), color in zip(metrics["scores"].items(), COLORS, strict=False):
                if curve := curves[name, key]:
                    axes.plot(*curve, color=color, label=f"{name}, {scores[key + 'auc']:.3f}")
                    axes.legend(title="AUC", loc="lower right")
