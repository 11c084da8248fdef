"""A run's metrics as rows of a table, and in words."""

from collections.abc import Iterator
from typing import Any

from pipeline.reports.verdicts import FIGURES, verdict, with_interval
from tgn_core.protocol.rules import PROTOCOLS

SETTINGS = ("transductive", "inductive")
PAIRS_NOTE = "A pair is new if it had not met before the event."
TRIVIAL = " (trivial)"


def score_rows(test: dict[str, Any]) -> list[dict[str, Any]]:
    """One row for each setting and kind of negative."""
    return [
        {"setting": setting, "negatives": _kind(test, setting, kind), "AP": found["ap"], "AUC": found["auc"]}
        | {"events": found["scored"], "unscored": found["unscored"]}
        for setting in SETTINGS
        for kind, found in test[setting].items()
    ]


def comparison_rows(metrics: dict[str, Any]) -> list[dict[str, Any]]:
    """The model of an evaluated run beside the baselines, one row for each figure."""
    contenders = {"model": metrics["test"], **metrics["baselines"]}
    rows = [
        {"figure": label} | {name: test.get(figure) for name, test in contenders.items()}
        for label, figure in (("MRR", "mrr"), ("hits@10", "hits_at_10"), ("events ranked", "ranked"))
    ]
    return rows + [
        {"figure": f"{figure.upper()}, {setting}, {_kind(metrics['test'], setting, kind)}"}
        | {name: test[setting][kind][figure] for name, test in contenders.items()}
        for figure in ("ap", "auc")
        for setting in SETTINGS
        for kind in metrics["test"][setting]
    ]


def interval_rows(metrics: dict[str, Any]) -> list[dict[str, Any]]:
    """The model, the best baseline and their paired difference, one row for each figure."""
    columns = {"model": "model", "baseline": metrics["verdict"]["baseline"], "difference": "difference"}
    is_trivial = metrics["test"]["transductive"]["historical"].get("trivial", False)
    return [
        {"figure": FIGURES[figure] + TRIVIAL * (is_trivial and figure == "historical_ap")}
        | {
            label: with_interval(**found[key], style="+.4f" if key == "difference" else ".4f")
            for key, label in columns.items()
            if key in found
        }
        for figure, found in metrics["intervals"].items()
        if found["count"]
    ]


def score_notes(metrics: dict[str, Any]) -> list[str]:
    """The verdict, and then all that a reader of the scores should be told."""
    test = metrics["test"]
    notes = list(_verdict_notes(metrics)) if "verdict" in metrics else []
    poor = [
        f"{setting} events against {kind} negatives ({found['auc']:.4f})"
        for setting in SETTINGS
        for kind, found in test[setting].items()
        if found["auc"] is not None and found["auc"] < 0.5
    ]
    if poor:
        notes.append(f"AUC is below chance, which is 0.5, for {'; '.join(poor)}.")
    if metrics.get("still_rising"):
        was = "was still rising" if len(metrics["epochs"]) > 1 else "had only one epoch to rise"
        notes.append(f"Validation {was} when training stopped. Go on with --resume and more --epochs.")
    if refit := metrics.get("refit"):
        notes.append(
            f"These scores belong to {refit['tested_weights']}, the weights from before the refit. "
            f"Predictions use {refit['weights']}, which went on to learn from all {refit['events']:,} events "
            "and so has no test score."
        )
    notes += event_notes(metrics["protocol"], test)
    if test["transductive"]["historical"].get("trivial"):
        notes.append(
            "Pairs hardly ever repeat here, so historical negatives are trivial to tell from true pairs."
        )
    return notes


def _verdict_notes(metrics: dict[str, Any]) -> Iterator[str]:
    figure, baseline, chance = (metrics["verdict"][key] for key in ("figure", "baseline", "chance"))
    found, under = metrics["intervals"][figure], f"Under the {metrics['protocol']} protocol"
    if not found["count"]:
        yield f"{under} no test event could be scored."
        return
    means = found["model"]["mean"], found["baseline"]["mean"]
    difference = [found["difference"][key] for key in ("mean", "low", "high")]
    if is_sample := metrics["verdict"]["quick"] and figure == "mrr":
        under += f", on {found['count']:,} of the {metrics['periods']['test']['events']:,} test events,"
    yield verdict(f"{under} the model", f"the best baseline, {baseline}", figure, means, difference)
    if is_sample:
        yield "That is a quick first look. `tgn evaluate` gives the full verdict."
    if figure == "mrr" and means[0] < chance:
        yield f"MRR is below chance: a random order would get {chance:.4f}."


def event_notes(protocol: str, facts: dict[str, Any]) -> list[str]:
    """On the test events that are left out. `facts` has those of `Evaluator.describe`."""
    if PROTOCOLS[protocol].known_only and (share := facts.get("new_destination_share")):
        return [f"{share:.1%} of the test events go to a destination not seen before, and are not scored."]
    return []


def _kind(test: dict[str, Any], setting: str, kind: str) -> str:
    return kind + TRIVIAL * test[setting][kind].get("trivial", False)
