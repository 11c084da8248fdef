"""The scores of predicted labels, in words and rows."""

from typing import Any

HEADERS = {
    "auc": "AUC",
    "ap": "AP",
    "accuracy": "accuracy",
    "log_loss": "log loss",
    "rmse": "RMSE",
    "mae": "MAE",
}


def label_summary(metrics: dict[str, Any]) -> str:
    sizes = [f"{size:,} of class {name}" for name, size in metrics.get("classes", {}).items()]
    detail = (
        "" if not sizes else f" ({' and '.join(sizes)})" if len(sizes) == 2 else f" in {len(sizes)} classes"
    )
    return f"Scores on the {metrics['labelled']['test']:,} labelled events of the test period{detail}:"


def label_rows(metrics: dict[str, Any]) -> list[dict[str, Any]]:
    measure = metrics["measure"]
    return [
        {"": name, HEADERS[measure]: scores[measure], "95% interval": _span(scores["interval"])}
        | {header: scores[key] for key, header in HEADERS.items() if key in scores}
        for name, scores in (("model", metrics), ("counts", metrics["baseline"]))
    ]


def label_verdict(metrics: dict[str, Any]) -> str:
    gain, interval = metrics["gain"]["mean"], metrics["gain"]["interval"]
    if gain is None or interval is None:
        return "The test period has too few labels that differ to compare the two. Try a longer one."
    verdict = "better than" if interval[0] > 0 else "worse than" if interval[1] < 0 else "within noise of"
    size = f"it gains {gain:.4f} in {HEADERS[metrics['measure']]} (95% interval {_span(interval)})"
    return f"The model is {verdict} the counts: {size}."


def _span(interval: list[float] | None) -> str | None:
    return None if interval is None else "{:.4f} to {:.4f}".format(*interval)
