"""A run's metrics as rows of a table."""

from typing import Any

SETTINGS = ("transductive", "inductive")


def score_rows(test: dict[str, Any]) -> list[dict[str, Any]]:
    """One row for each setting and kind of negative."""
    return [
        {"setting": setting, "negatives": kind, "AP": found["ap"], "AUC": found["auc"]}
        | {"events": found["scored"], "unscored": found["unscored"]}
        for setting in SETTINGS
        for kind, found in test[setting].items()
    ]


def comparison_rows(metrics: dict[str, Any]) -> list[dict[str, Any]]:
    """The model of an evaluated run beside the baselines, one row for each figure."""
    contenders = {"model": metrics["test"], **metrics["baselines"]}
    rows = [
        {"figure": f"{figure.upper()}, {setting}, {kind}"}
        | {name: test[setting][kind][figure] for name, test in contenders.items()}
        for figure in ("ap", "auc")
        for setting in SETTINGS
        for kind in metrics["test"][setting]
    ]
    for label, figure in ("MRR", "mrr"), ("hits@10", "hits_at_10"), ("events ranked", "ranked"):
        rows.append({"figure": label} | {name: test.get(figure) for name, test in contenders.items()})
    return rows
