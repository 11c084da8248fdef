"""What the commands that build a dataset print."""

from dataclasses import asdict
from pathlib import Path
from textwrap import shorten
from typing import Any

from pipeline.cli.options import show
from pipeline.reports.dataset import shape
from pipeline.reports.page import REPORT
from pipeline.reports.paper import PAPER
from pipeline.stages.outcome import Outcome
from tgn_core.data.dataset import DEGREES

VALUES = {"edge_kinds": "Kinds", "labels": "Labels"}


def show_outcome(outcome: Outcome, as_json: bool, *last_lines: str) -> None:
    lines = []
    for name, record in outcome.stages.items():
        counts = [f"{record.read:,} read", f"{record.kept:,} kept"]
        counts += [f"{count:,} {reason}" for reason, count in record.dropped.items()]
        if name == "featurize":
            counts = [f"{record.kept:,} edges, --features {record.settings['features']}"]
        if name != "describe":
            lines.append(f"{name:<10} {', '.join(counts)}{' (up to date)' * (name in outcome.skipped)}")
    if outcome.stats:
        lines += ["", format_stats(outcome.stats, outcome.dataset)]
    show(asdict(outcome), "\n".join([*lines, f"Dataset: {outcome.dataset}", *last_lines]), as_json)


def format_stats(stats: dict[str, Any], dataset: Path) -> str:
    def row(title: str, figures: dict[str, Any]) -> str:
        features = "-" if figures["features"] is None else figures["features"]
        nodes, edges, days = figures["nodes"], figures["edges"], figures["days"]
        return f"{title:<22}{nodes:>12,}{edges:>14,}{features:>10}{days:>10,.1f}"

    kinds = ", ".join(f"{count:,} {kind}" for kind, count in stats["nodes_by_kind"].items())
    unit = "UTC" if stats["clock"] == "unix" else "seconds"
    degrees = stats["degrees"]["filtered"]
    lines = [
        f"{'':<22}{'nodes':>12}{'edges':>14}{'features':>10}{'days':>10}",
        row(stats["source"] + " (synthetic)" * stats["synthetic"], stats),
        *([row("in the paper", stats["paper"]), f'The paper is "{PAPER}".'] if stats["paper"] else []),
        "",
        f"Graph: {shape(stats)}"
        + (f" ({kinds})" if stats["bipartite"] else f", {stats['self_loops']:,} self-loops"),
        f"Time: {stats['first_time']} to {stats['last_time']} {unit}",
        f"Pairs: {stats['distinct_pairs']:,} distinct; {stats['repeated_share']:.1%} of edges repeat one",
        *(f"{title}: {_format_values(stats[key])}" for key, title in VALUES.items() if stats[key]),
        *[f"Node features: {stats['node_features']:,}"] * bool(stats["node_features"]),
        f"Degree: median {degrees['median']:,g}, mean {degrees['mean']:,.1f}, maximum {degrees['max']:,}",
        f"Power law: {_format_fit(degrees['power_law'])}",
        f"Plot: {dataset / DEGREES}",
        f"Report: {dataset / REPORT}",
    ]
    return "\n".join(lines)


def _format_values(found: dict[str, Any]) -> str:
    if "counts" in found:
        parts = [f"{shorten(value, 30)} ({count:,})" for value, count in found["counts"].items()]
        parts += [f"{others:,} rarer values"] if (others := found["distinct"] - len(parts)) else []
    else:
        parts = [f"from {found['min']:g} to {found['max']:g}", f"mean {found['mean']:g}"]
    return ", ".join(parts + [f"{found['missing']:,} missing"] * bool(found["missing"]))


def _format_fit(fit: dict[str, Any] | None) -> str:
    if fit is None:
        return "too few nodes or distinct degrees to fit"
    verdict = {"neither": "a lognormal fits as well", "lognormal": "a lognormal fits better"}
    return (
        f"alpha {fit['alpha']:.2f} from x_min {fit['x_min']:,} ({fit['tail']:,} nodes); "
        f"{verdict.get(fit['better_fit'], 'fits better than a lognormal')} "
        f"(R = {fit['lognormal_ratio']:.2f}, p = {fit['lognormal_p']:.2g})"
    )
