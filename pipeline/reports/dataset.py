"""A dataset's page."""

from pathlib import Path
from typing import Any

from pipeline.reports.page import Picture, Table, facts_table, settings_table, write_page
from tgn_core.data.dataset import DEGREES
from tgn_core.data.manifest import Manifest

SIZES = ("nodes", "edges", "features", "days")


def provenance(manifest: Manifest) -> dict[str, Any]:
    """What the page tells of how a dataset was made. Files go by name alone, as the page may be sent on."""
    stages = {name: manifest.stages[name] for name in ("ingest", "filter")}
    settings = stages["ingest"].settings | stages["filter"].settings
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


def report_dataset(folder: Path, stats: dict[str, Any], made: dict[str, Any]) -> None:
    """`stats` is as in stats.json, and `made` comes from `provenance`."""
    first, *others = made["files"]
    title = first + f" and {len(others):,} more" * bool(others) + " (synthetic)" * stats["synthetic"]
    sizes = [
        {"graph": name} | {key: figures[key] for key in SIZES} | {"days": f"{figures['days']:,.1f}"}
        for name, figures in (("this one", stats), ("the paper's", stats["paper"]))
        if figures
    ]
    counts = {f"nodes of kind {kind}": count for kind, count in stats["nodes_by_kind"].items()} | {
        "distinct pairs": stats["distinct_pairs"],
        "edges that repeat a pair": f"{stats['repeated_share']:.1%}",
        "self-loops": stats["self_loops"],
    }
    degrees = [
        {"graph": name, "nodes": found["nodes"], "median": f"{found['median']:,g}"}
        | {"mean": f"{found['mean']:,.1f}", "maximum": found["max"]}
        | _fit_cells(found["power_law"])
        for name, found in stats["degrees"].items()
    ]
    write_page(
        folder,
        f"Dataset: {title}",
        f"The graph is {shape(stats)}, and runs from {stats['first_time']} to {stats['last_time']} "
        + ("UTC." if stats["clock"] == "unix" else "seconds."),
        [
            Table("Size", sizes),
            facts_table("Nodes and pairs", counts),
            Picture("Degree distribution", folder / DEGREES),
            Table("Degrees", degrees, "A power law is fitted to the tail, and tested against a lognormal."),
            Table("Where the rows went", made["rows"]),
            settings_table(made["settings"]),
        ],
    )


def _fit_cells(fit: dict[str, Any] | None) -> dict[str, Any]:
    if fit is None:
        return {}
    return {"exponent": f"{fit['alpha']:.2f}", "from degree": fit["x_min"], "better fit": fit["better_fit"]}


def _without_folders(value: Any) -> Any:
    return Path(value).name if isinstance(value, str) and Path(value).is_absolute() else value
