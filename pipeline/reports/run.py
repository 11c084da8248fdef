"""A run's page."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from pipeline.reports.learning_curve import plot_learning_curve
from pipeline.reports.page import Picture, Table, dataset_title, settings_table, write_page
from pipeline.reports.scores import comparison_rows, score_notes, score_rows
from tgn_core.runs.folder import LEARNING_CURVE, RunConfig

SETTINGS_NOTE = "Transductive covers every test edge; inductive, those with a node unseen in training."
NEGATIVES_NOTE = "A random negative swaps the destination; a historical one is a pair that met earlier."


def report_run(folder: Path, config: RunConfig, metrics: dict[str, Any]) -> None:
    title = dataset_title(config.dataset)
    plot_learning_curve(folder / LEARNING_CURVE, metrics, title)
    epochs = [
        {"epoch": epoch["epoch"], "loss": epoch["loss"], "validation AP": epoch["val_ap"]}
        | {"validation MRR, sampled": epoch.get("val_mrr")}
        | {"events a second": round(epoch["train_events"] / epoch["train_seconds"])}
        for epoch in metrics["epochs"]
    ]
    write_page(
        folder,
        f"{'Temporal Graph Network' if config.settings.model == 'tgn' else config.settings.model}: {title}",
        f"Link prediction on the test period under the {metrics['protocol']} protocol, with the weights of "
        f"epoch {metrics['best_epoch']} of {len(epochs)}, which did best on validation. "
        + " ".join(score_notes(metrics)),
        [
            Table("Test scores", score_rows(metrics["test"]), f"{SETTINGS_NOTE} {NEGATIVES_NOTE}"),
            Table(
                "Beside the baselines",
                comparison_rows(metrics) if "baselines" in metrics else [],
                "The baselines meet the same negatives as the model.",
            ),
            Picture("Learning curve", folder / LEARNING_CURVE),
            Table("Epochs", epochs),
            settings_table(asdict(config.settings)),
        ],
    )
