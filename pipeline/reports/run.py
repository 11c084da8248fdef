"""A run's page."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from pipeline.reports.learning_curve import plot_learning_curve
from pipeline.reports.page import Picture, Table, dataset_title, settings_table, write_page
from pipeline.reports.scores import PAIRS_NOTE, comparison_rows, interval_rows, score_notes, score_rows
from tgn_core.config import TrainConfig
from tgn_core.runs.folder import LEARNING_CURVE, RunConfig

SETTINGS_NOTE = "Transductive covers every test edge; inductive, those with a node unseen in training."
NEGATIVES_NOTE = "A random negative swaps the destination; a historical one is a pair that met earlier."
EXAMPLES_NOTE = "Test events drawn at random. Choices are among the same candidates as the rank."
FIGURES_NOTE = (
    "MRR is the mean of 1 / the true destination's rank, and hits@10 how often that is in the first ten. "
    f"{PAIRS_NOTE} AP and AUC tell true pairs from one negative each, where guessing gives about 0.5. "
    "The 95% intervals come from a bootstrap over blocks of test events, and hold for this one seed."
)


def report_run(folder: Path, config: RunConfig, metrics: dict[str, Any]) -> None:
    title, settings = dataset_title(config.dataset), config.settings
    plot_learning_curve(folder / LEARNING_CURVE, metrics, title)
    epochs = [
        {"epoch": epoch["epoch"], "loss": epoch["loss"], "validation AP": epoch["val_ap"]}
        | {"validation MRR, sampled": epoch.get("val_mrr")}
        | {"events a second": round(epoch["train_events"] / epoch["train_seconds"])}
        for epoch in metrics["epochs"]
    ]
    examples = [
        {"time": example["time"], "source": example["source"], "true destination": example["destination"]}
        | {"its rank": f"{example['rank']:,g} of {example['candidates']:,}"}
        | {"the model's first choices": " · ".join(example["top"])}
        for example in metrics["examples"]
    ]
    verdict, *notes = score_notes(metrics)
    kept = (
        f"The scores are for link prediction on the test period, with the weights of epoch "
        f"{metrics['best_epoch']} of {len(epochs)}, which did best on validation."
    )
    write_page(
        folder,
        f"{'Temporal Graph Network' if settings.model == 'tgn' else settings.model}: {title}",
        [verdict, *notes, kept],
        [
            Table("Against the best baseline", interval_rows(metrics), FIGURES_NOTE),
            _periods_table(metrics["periods"], settings),
            Table("Example predictions", examples, EXAMPLES_NOTE),
            Table("Test scores", score_rows(metrics["test"]), f"{SETTINGS_NOTE} {NEGATIVES_NOTE}"),
            Table(
                "Beside the baselines",
                comparison_rows(metrics) if "baselines" in metrics else [],
                "The baselines meet the same negatives as the model.",
            ),
            Picture("Learning curve", folder / LEARNING_CURVE, f"Validation is under {settings.protocol}."),
            Table("Epochs", epochs),
            settings_table(asdict(settings)),
        ],
    )


def _periods_table(periods: dict[str, Any], settings: TrainConfig) -> Table:
    hidden = f" Training leaves out the events of {settings.hidden_share:.0%} of the nodes."
    note = "Dates are in UTC; on a clock without dates, times are seconds." + hidden * bool(
        settings.hidden_share
    )
    return Table("Periods", [{"period": name, **period} for name, period in periods.items()], note)
