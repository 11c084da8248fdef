"""A dataset's page."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pipeline.reports.page import Picture, Table, facts_table, settings_table, write_page
from pipeline.reports.paper import PAPER
from tgn_core.data.dataset import ACTIVITY, DEGREES
from tgn_core.data.manifest import Manifest

SIZES = {"nodes": "nodes", "edges": "edges", "edge features": "features", "node features": "node_features"}
UNITS = {"day": 86_400, "hour": 3_600, "minute": 60, "second": 1}
LISTED_VALUES = 6  # of a category

type Columns = Mapping[str, np.ndarray]


class Activity(NamedTuple):
    edges: np.ndarray  # [bins + 1], seconds
    counts: dict[str, np.ndarray]  # [bins] for each period


class Details(NamedTuple):
    """What the page shows besides the statistics."""

    activity: Sequence[Activity]
    sampled_edges: int
    edge_features: Columns  # of those edges
    node_features: Columns


def provenance(manifest: Manifest) -> dict[str, Any]:
    """What the page tells of how a dataset was made. Files go by name alone, as the page may be sent on."""
    stages = {name: manifest.stages[name] for name in ("ingest", "filter")}
    settings = stages["ingest"].settings | stages["filter"].settings
    if attributes := manifest.stages.get("attributes"):
        settings |= {
            name: Path(value).name if value in attributes.inputs else value
            for name, value in attributes.settings.items()
        }
    if manifest.is_current("featurize"):
        featurize = manifest.stages["featurize"].settings
        settings |= {"features": featurize["features"], **featurize.get("options", {})}
    rows = [
        {"stage": name, "outcome": outcome, "rows": count}
        for name, record in stages.items()
        for outcome, count in [("read", record.read), *record.dropped.items(), ("kept", record.kept)]
    ]
    given = {name: _without_folders(value) for name, value in settings.items() if value not in (None, [])}
    return {"files": [Path(file).name for file in stages["ingest"].inputs], "rows": rows, "settings": given}


def shape(stats: dict[str, Any]) -> str:
    return "bipartite" if stats["bipartite"] else "directed" if stats["directed"] else "undirected"


def time_unit(seconds: float) -> tuple[str, int]:
    """The largest of which there are two or more, and its seconds."""
    return next(((unit, size) for unit, size in UNITS.items() if seconds >= 2 * size), ("second", 1))


def duration(seconds: float) -> str:
    unit, size = time_unit(seconds)
    amount = f"{seconds / size:,.0f}" if seconds >= 10 * size else f"{seconds / size:.2g}"
    return f"{amount} {unit}{'s' * (amount != '1')}"


def report_dataset(folder: Path, stats: dict[str, Any], made: dict[str, Any], details: Details) -> None:
    """`stats` is as in stats.json, and `made` comes from `provenance`."""
    first, *others = made["files"] or ["a shared copy"]
    title = first + f" and {len(others):,} more" * bool(others) + " (synthetic)" * stats["synthetic"]
    sizes = [
        {"graph": name}
        | {title: figures.get(key) for title, key in SIZES.items()}
        | {"days": f"{figures['days']:,.1f}"}
        for name, figures in (("this one", stats), (f'in "{PAPER}"', stats["paper"]))
        if figures
    ]
    counts = {f"nodes of kind {kind}": count for kind, count in stats["nodes_by_kind"].items()} | {
        "distinct pairs": stats["distinct_pairs"],
        "edges that repeat a pair": f"{stats['repeated_share']:.1%}",
        "self-loops": stats["self_loops"],
    }
    periods = [
        {"period": name, "edges": found["edges"], "from": found["first_time"], "to": found["last_time"]}
        for name, found in stats["periods"].items()
    ]
    degrees = [
        {"graph": name, "nodes": found["nodes"], "median": f"{found['median']:,g}"}
        | {"mean": f"{found['mean']:,.1f}", "maximum": found["max"]}
        | _fit_cells(found["power_law"])
        for name, found in stats["degrees"].items()
    ]
    write_page(
        folder,
        f"Dataset: {title}",
        _summary(stats, details.activity),
        [
            Table("Size", sizes),
            Picture("Activity", folder / ACTIVITY, "The colours mark the periods of the default split."),
            Table(
                "Periods",
                periods,
                "A model learns from the first, is chosen on the second and is scored on the third.",
            ),
            *_top_tables(stats),
            _values_table("Edge kinds", "kind", stats["edge_kinds"], stats["edges"]),
            _values_table("Labels", "label", stats["labels"], stats["edges"]),
            _edge_features_table(stats, details),
            Table(
                "Node features",
                list(_node_feature_rows(details.node_features)),
                "Among the nodes that have attributes, whether the filters keep them or not.",
            ),
            facts_table("Nodes and pairs", counts),
            Picture("Degree distribution", folder / DEGREES),
            Table("Degrees", degrees, "A power law is fitted to the tail, and tested against a lognormal."),
            Table("Where the rows went", made["rows"]),
            settings_table(made["settings"]),
        ],
    )


def _summary(stats: dict[str, Any], activity: Sequence[Activity]) -> str:
    span = duration(stats["days"] * UNITS["day"])
    sentences = [
        f"The graph is {shape(stats)}, with {stats['edges']:,} edges among {stats['nodes']:,} nodes.",
        f"It spans {span}, from {stats['first_time']} to {stats['last_time']} "
        + ("UTC." if stats["clock"] == "unix" else "seconds."),
    ]
    for edges, counts in activity[1:]:
        share = sum(map(np.sum, counts.values())) / stats["edges"]
        sentences.append(f"Yet {share:.0%} of the edges fall within {duration(np.ptp(edges))}.")
    if len(stats["periods"]) < len(activity[0].counts):
        sentences.append("It has too few distinct times to fill a validation and a test period.")
    if stats["features"] == 0 and not stats["node_features"]:
        sentences.append("It has no features, so a model learns from the links and their times alone.")
    return " ".join(sentences)


def _top_tables(stats: dict[str, Any]) -> Iterator[Table]:
    for kind, group in groupby(stats["top_nodes"], lambda node: node["kind"]):
        nodes = list(group)
        has_names = any(node["name"] for node in nodes)
        rows = [
            ({"name": node["name"]} if has_names else {})
            | {
                "id": node["key"],
                "edges": node["degree"],
                "of all edges": f"{node['degree'] / stats['edges']:.1%}",
            }
            for node in nodes
        ]
        yield Table("Busiest nodes" + f" of kind {kind}" * stats["bipartite"], rows)


def _values_table(title: str, noun: str, found: dict[str, Any] | None, edges: int) -> Table:
    if found is None:
        return Table(title, [])
    note = f"{found['missing']:,} edges have none." * bool(found["missing"])
    if "counts" not in found:
        figures = {name: _number(found[name]) for name in ("min", "mean", "max")}
        return Table(title, [{"different values": found["distinct"], **figures}], note)
    if len(found["counts"]) < found["distinct"]:
        note = f"The commonest {len(found['counts'])} of {found['distinct']:,}. {note}"
    rows = [
        {noun: value, "edges": count, "share": f"{count / edges:.1%}"}
        for value, count in found["counts"].items()
    ]
    return Table(title, rows, note)


def _edge_features_table(stats: dict[str, Any], details: Details) -> Table:
    rows = [
        {
            "feature": name,
            "min": _number(values.min()),
            "mean": _number(values.mean(dtype=float)),
            "max": _number(values.max()),
        }
        | {"not zero": f"{(values != 0).mean():.0%}"}
        for name, values in details.edge_features.items()
    ]
    width, edges = stats["features"] or 0, details.sampled_edges
    note = f"The first {len(rows)} of {width:,}. " * (len(rows) < width)
    return Table("Edge features", rows, note + f"In the first {edges:,} edges." * (edges < stats["edges"]))


def _node_feature_rows(columns: Columns) -> Iterator[dict[str, Any]]:
    """A row for each attribute. One with categories or words has many columns."""
    for attribute, group in groupby(columns, lambda name: re.split("[=~]", name)[0]):
        names = list(group)
        values = columns[names[0]]
        if names != [attribute]:
            commonest = sorted(names, key=lambda name: -columns[name].mean())[:LISTED_VALUES]
            summary = ", ".join(
                f"{name[len(attribute) + 1 :]} {columns[name].mean():.0%}" for name in commonest
            )
            summary += ", \N{HORIZONTAL ELLIPSIS}" * (len(names) > LISTED_VALUES)
        elif np.isin(values, (0, 1)).all():
            summary = f"true of {np.count_nonzero(values):,} ({values.mean():.0%})"
        else:
            summary = "from {} to {}, median {}".format(*map(_number, np.quantile(values, [0, 1, 0.5])))
        yield {"attribute": attribute, "columns": len(names), "values": summary}


def _number(value: float) -> str:
    return f"{value:.4g}" if not 1e3 <= abs(value) < 1e9 else f"{value:.1f}".removesuffix(".0")


def _fit_cells(fit: dict[str, Any] | None) -> dict[str, Any]:
    if fit is None:
        return {}
    return {"exponent": f"{fit['alpha']:.2f}", "from degree": fit["x_min"], "better fit": fit["better_fit"]}


def _without_folders(value: Any) -> Any:
    return Path(value).name if isinstance(value, str) and Path(value).is_absolute() else value
