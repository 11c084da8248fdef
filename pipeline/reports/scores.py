"""A run's metrics as rows of a table, and in words."""

from typing import Any

from tgn_core.protocol.rules import PROTOCOLS, headline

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


def score_notes(metrics: dict[str, Any]) -> list[str]:
    """Sentences on the best baseline, the events left out, and the figures that say little."""
    protocol, test, notes = PROTOCOLS[metrics["protocol"]], metrics["test"], []
    if best := metrics.get("best_baseline"):
        ours, theirs = (headline(scores, protocol.name) for scores in (test, metrics["baselines"][best]))
        if ours is not None and theirs is not None:
            verb = "beats" if ours > theirs else "does not beat"
            notes.append(
                f"Under the {protocol.name} protocol the model {verb} the best baseline, {best}: "
                f"{protocol.headline.upper()} {ours:.4f} against {theirs:.4f}."
            )
    notes += event_notes(protocol.name, test)
    if test["transductive"]["historical"].get("trivial"):
        notes.append(
            "Pairs hardly ever repeat here, so historical negatives are trivial to tell from true pairs."
        )
    return notes


def event_notes(protocol: str, facts: dict[str, Any]) -> list[str]:
    """On the test events that are left out. `facts` has those of `Evaluator.describe`."""
    if PROTOCOLS[protocol].known_only and (share := facts.get("new_destination_share")):
        return [f"{share:.1%} of the test events go to a destination not seen before, and are not scored."]
    return []


def _kind(test: dict[str, Any], setting: str, kind: str) -> str:
    return kind + TRIVIAL * test[setting][kind].get("trivial", False)
