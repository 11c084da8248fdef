"""Differences between scores in plain words, which claim no more than their intervals allow."""

from collections.abc import Callable, Sequence
from typing import Any

from tgn_core.protocol.rules import PROTOCOLS

FIGURES = {
    "mrr": "MRR",
    "mrr_new": "MRR, new pairs",
    "mrr_repeated": "MRR, repeated pairs",
    "hits_at_10": "hits@10",
    "ap": "AP",
    "auc": "AUC",
    "historical_ap": "historical AP",
}


def verdict(ours: str, theirs: str, figure: str, means: Sequence[float], difference: Sequence[Any]) -> str:
    """`difference` is the paired one's mean and the two ends of its interval, if it has one."""
    (mean, low, high), scores = difference, f"{FIGURES[figure]} {means[0]:.4f} against {means[1]:.4f}"
    if low is None:
        return f"{ours} has too few test events to be judged against {theirs}: {scores}."
    verb = "beats" if low > 0 else "loses to" if high < 0 else "cannot be told apart from"
    gap = f"a difference of {mean:+.4f} (95% interval {low:+.4f} to {high:+.4f})"
    return f"{ours} {verb} {theirs}: {scores}, {gap}."


def comparison_verdicts(results: list[dict[str, Any]], paired: Callable[..., Sequence[Any]]) -> list[str]:
    """By the headline figure: each against the reference, and the best against the best baseline."""
    protocol, reference = results[0]["protocol"], results[0]["reference"]
    figure = PROTOCOLS[protocol].headline
    rows = [row for row in results if row["figure"] == figure and row["mean"] is not None]
    means = {row["contender"]: row["mean"] for row in rows}
    baselines = [row["contender"] for row in rows if row["kind"] == "baseline"]
    if not (others := [name for name in means if name not in baselines]):
        return []
    best, baseline = (max(names, key=means.__getitem__) for names in (others, baselines))
    pairs = {(name, reference): f"“{reference}”" for name in others if name != reference}
    pairs[best, baseline] = f"the best baseline, {baseline}"
    return [
        verdict(f"“{ours}”", label, figure, (means[ours], means[theirs]), paired(figure, ours, theirs))
        for (ours, theirs), label in pairs.items()
    ]


def with_interval(
    mean: float | None, low: float | None, high: float | None, style: str = ".4f"
) -> str | None:
    if mean is None:
        return None
    return f"{mean:{style}}" + ("" if low is None else f" [{low:{style}}, {high:{style}}]")
