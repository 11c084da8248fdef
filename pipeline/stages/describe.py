"""A dataset's statistics and its page."""

from dataclasses import asdict
from typing import Any

import numpy as np

from pipeline.reports.dataset import Details, provenance, report_dataset
from pipeline.reports.paper import PAPER_SIZES, paper_network
from pipeline.stages.contents import (
    Timeline,
    count_values,
    edge_feature_sample,
    node_feature_values,
    top_nodes,
)
from pipeline.stages.recipe import STAGES
from pipeline.stages.stored_events import PAIRS, degrees_query
from pipeline.stages.workspace import DESCRIPTION, Rows, Workspace
from pipeline.support.sql import Database, database, one_row
from tgn_core.data.dataset import ACTIVITY, ATTRIBUTES, DEGREES, EDGES, EVENTS, NODES, STATS
from tgn_core.data.graph import Ids
from tgn_core.support.storage import read_json, write_json
from tgn_core.support.times import format_time

SECONDS_PER_DAY = 86_400


def run_describe(workspace: Workspace) -> dict[str, Any]:
    manifest = workspace.manifest
    facts = {
        "source": manifest.source,
        "synthetic": manifest.synthetic,
        "bipartite": manifest.bipartite,
        "directed": manifest.directed,
        "clock": manifest.clock,
        "features": len(manifest.feature_names) if manifest.is_current("featurize") else None,
        "node_features": len(manifest.node_feature_names),
    }
    inputs = workspace.outputs_of(*filter(manifest.is_current, STAGES))
    settings = facts | provenance(manifest)
    workspace.run("describe", inputs, settings, DESCRIPTION, lambda: _write(workspace, facts))
    return read_json(workspace.path(STATS))


def _write(workspace: Workspace, facts: dict[str, Any]) -> Rows:
    # SciPy and Matplotlib take longer to load than the other stages take on a small input.
    from pipeline.reports.activity import plot_activity
    from pipeline.reports.degrees import plot_degrees
    from pipeline.structure.power_law import fit_power_law

    manifest = workspace.manifest
    files = {"events": EDGES, "nodes": NODES} | (
        {"attributes": ATTRIBUTES} if "attributes" in manifest.stages else {}
    )
    with database(workspace.scratch, **{view: workspace.path(name) for view, name in files.items()}) as db:
        degrees = {"filtered": _degrees(db, manifest.bipartite)}
        stats = facts | _counts(db, manifest.directed, manifest.clock)
        timeline = Timeline(db, stats["edges"])
        stats |= {
            "periods": timeline.periods(manifest.clock),
            "labels": count_values(db, "label"),
            "edge_kinds": count_values(db, "kind"),
            "top_nodes": top_nodes(db, workspace),
        }
        details = Details(
            timeline.activity(), *edge_feature_sample(workspace), node_feature_values(workspace)
        )
    degrees["full"] = degrees["filtered"]
    if manifest.stages["filter"].dropped:
        with database(workspace.scratch, events=workspace.path(EVENTS)) as db:
            degrees["full"] = _degrees(db, manifest.bipartite)

    fits = {name: fit_power_law(values) for name, values in degrees.items()}
    stats["degrees"] = {
        name: {
            "nodes": len(values),
            "mean": float(values.mean()),
            "median": float(np.median(values)),
            "max": int(values.max()),
            "power_law": (fit := fits[name]) and asdict(fit),
        }
        for name, values in degrees.items()
    }
    stats["paper"] = PAPER_SIZES.get(paper_network(stats["nodes"], stats["edges"], manifest.synthetic) or "")
    write_json(workspace.new(STATS), stats)
    title = f"Degrees of the {'synthetic ' * manifest.synthetic}{manifest.source} graph"
    plot_degrees(workspace.new(DEGREES), title, degrees["full"], degrees["filtered"], fits["filtered"])
    plot_activity(workspace.new(ACTIVITY), details.activity, manifest.clock)
    report_dataset(workspace.new(STATS).parent, stats, provenance(manifest), details)
    return Rows(manifest.stages["filter"].kept, stats["edges"])


def _degrees(db: Database, bipartite: bool) -> Ids:
    db.execute(PAIRS)
    return np.asarray(db.execute(f"SELECT degree FROM ({degrees_query(bipartite)})").fetchnumpy()["degree"])


def _counts(db: Database, directed: bool, clock: str) -> dict[str, Any]:
    edges, first, last, loops = one_row(
        db, "SELECT count(*), min(t), max(t), count(*) FILTER (src = dst) FROM events"
    )
    pair = "src, dst" if directed else "least(src, dst), greatest(src, dst)"
    (pairs,) = one_row(db, f"SELECT count(*) FROM (SELECT DISTINCT {pair} FROM pairs)")
    kinds = dict(db.execute("SELECT kind, count(*) FROM nodes GROUP BY kind ORDER BY min(id)").fetchall())
    return {
        "nodes": sum(kinds.values()),
        "nodes_by_kind": kinds,
        "edges": edges,
        "days": (last - first) / SECONDS_PER_DAY,
        "first_time": format_time(first, clock),
        "last_time": format_time(last, clock),
        "distinct_pairs": pairs,
        "repeated_share": 1 - pairs / edges,  # of edges whose pair has occurred before
        "self_loops": loops,
    }
