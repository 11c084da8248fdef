"""What a dataset holds beyond its size: activity, periods, labels, the busiest nodes and the features."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from pipeline.reports.dataset import Activity
from pipeline.stages.stored_events import degrees_query
from pipeline.stages.workspace import Workspace
from pipeline.support.sql import Database, one_row
from tgn_core.data.dataset import ATTRIBUTES, FEATURES
from tgn_core.protocol.rules import SPLIT
from tgn_core.support.times import format_time

PERIODS = ("training", "validation", "test")
MOST_CLASSES, TOP_NODES, BINS = 20, 10, 120
BULK = 0.99  # of the events. If they lie within a small part of the time, that part gets a plot of its own.
SMALL_PART = 0.25
SAMPLE_EDGES, SAMPLE_VALUES, SHOWN_FEATURES = 10_000, 2**21, 30


class Timeline(NamedTuple):
    """The view `events` of a database, which is in time order."""

    db: Database
    size: int

    def time_at(self, position: int) -> float:
        return one_row(self.db, f"SELECT t FROM events LIMIT 1 OFFSET {position}")[0]

    def cuts(self) -> list[float]:
        """The last times of training and of validation, as `period_ends` finds them in memory."""
        shares = np.cumsum(list(map(float, SPLIT.split(",")[:2]))).round(12)
        return [self.time_at(int(share * (self.size - 1))) for share in shares]

    def periods(self, clock: str) -> dict[str, Any]:
        """Those that have events."""
        rows = self.db.execute(
            "SELECT (t > ?)::INT + (t > ?)::INT, count(*), min(t), max(t) FROM events GROUP BY 1 ORDER BY 1",
            self.cuts(),
        ).fetchall()
        return {
            PERIODS[period]: {
                "edges": edges,
                "first_time": format_time(first, clock),
                "last_time": format_time(last, clock),
            }
            for period, edges, first, last in rows
        }

    def bulk(self) -> tuple[float, float]:
        """The shortest span with `BULK` of the events, of those that leave the rest early, late or both."""
        spare = int((1 - BULK) * self.size)
        spans = [
            (self.time_at(early), self.time_at(self.size - 1 - spare + early))
            for early in (0, spare // 2, spare)
        ]
        return min(spans, key=lambda span: span[1] - span[0])

    def activity(self) -> list[Activity]:
        """Over the whole time and, where that would hide it, over the bulk."""
        whole, bulk = (self.time_at(0), self.time_at(self.size - 1)), self.bulk()
        is_hidden = 0 < bulk[1] - bulk[0] < SMALL_PART * (whole[1] - whole[0])
        return [self._counted(*span) for span in (whole, bulk)[: 1 + is_hidden]]

    def _counted(self, first: float, last: float) -> Activity:
        step, counts = (last - first) / BINS or 1, np.zeros((len(PERIODS), BINS), np.int64)
        for period, place, count in self.db.execute(
            f"""SELECT (t > $1)::INT + (t > $2)::INT, least(floor((t - $3) / $5), {BINS - 1})::INT, count(*)
            FROM events WHERE t BETWEEN $3 AND $4 GROUP BY ALL""",
            [*self.cuts(), first, last, step],
        ).fetchall():
            counts[period, place] = count
        return Activity(first + step * np.arange(BINS + 1), dict(zip(PERIODS, counts, strict=True)))


def count_values(db: Database, column: str) -> dict[str, Any] | None:
    """Of a column of `events`: its commonest values or, for many different numbers, their range."""
    kind = dict(zip(db.table("events").columns, map(str, db.table("events").types), strict=True)).get(column)
    if kind is None:
        return None
    is_float = kind in ("DOUBLE", "FLOAT")
    db.execute(
        f"CREATE OR REPLACE TABLE tally AS SELECT {column} AS value, count(*) AS n FROM events GROUP BY 1"
    )
    gap = "value IS NULL" + " OR NOT isfinite(value)" * is_float
    (missing,) = one_row(db, f"SELECT coalesce(sum(n), 0) FROM tally WHERE {gap}")
    db.execute(f"DELETE FROM tally WHERE {gap}")
    found = {"distinct": one_row(db, "SELECT count(*) FROM tally")[0], "missing": missing}
    if found["distinct"] > MOST_CLASSES and (is_float or "INT" in kind):
        figures = one_row(
            db,
            "SELECT min(value), sum(n * value::DOUBLE ORDER BY value) / sum(n), max(value) FROM tally",
        )
        return found | dict(zip(("min", "mean", "max"), map(float, figures), strict=True))
    order = "value" if is_float else "n DESC, value"
    rows = db.execute(f"FROM tally ORDER BY {order} LIMIT {MOST_CLASSES}").fetchall()
    return found | {"counts": {f"{value:.15g}" if is_float else str(value): n for value, n in rows}}


def top_nodes(db: Database, workspace: Workspace) -> list[dict[str, Any]]:
    """The busiest of each side. `db` has the table `pairs` and the view `nodes`."""
    bipartite = workspace.manifest.bipartite
    db.execute(f"CREATE TABLE degrees AS {degrees_query(bipartite)}")
    found = []
    for side in range(1 + bipartite):
        top = f"FROM degrees WHERE side = {side} ORDER BY degree DESC, key LIMIT {TOP_NODES}"
        rows = db.execute(
            f"SELECT kind, n.key, degree FROM ({top}) top JOIN nodes n ON id = top.key ORDER BY 3 DESC, id"
        ).fetchall()
        names = {}
        if "attributes" in workspace.manifest.stages:
            query = "SELECT key, name FROM attributes WHERE is_destination = ? AND list_contains(?, key)"
            names = dict(db.execute(query, [bool(side), [key for _, key, _ in rows]]).fetchall())
        found += [
            {"kind": kind, "key": key, "name": names.get(key), "degree": degree} for kind, key, degree in rows
        ]
    return found


def edge_feature_sample(workspace: Workspace) -> tuple[int, dict[str, np.ndarray]]:
    """How many edges were looked at, and their values of the first features."""
    names = workspace.manifest.feature_names
    if not (names and workspace.manifest.is_current("featurize")):
        return 0, {}
    with pq.ParquetFile(workspace.path(FEATURES), pre_buffer=False) as file:
        first = next(file.iter_batches(min(SAMPLE_EDGES, SAMPLE_VALUES // len(names))))
    return len(first), dict(
        zip(names[:SHOWN_FEATURES], _matrix(first["features"], len(names)).T, strict=False)
    )


def node_feature_values(workspace: Workspace) -> dict[str, np.ndarray]:
    """Each feature's values among the known nodes of its side."""
    if not (names := workspace.manifest.node_feature_names):
        return {}
    known = pq.read_table(workspace.path(ATTRIBUTES), filters=pc.field("key").is_valid())
    matrix, is_destination = _matrix(known["features"], len(names)), known["is_destination"].to_numpy()
    sides = {False: matrix[~is_destination], True: matrix[is_destination]}
    return {name: sides[name.startswith("destination:")][:, i] for i, name in enumerate(names)}


def _matrix(lists: pa.Array, width: int) -> np.ndarray:
    return pc.list_flatten(lists).to_numpy().reshape(-1, width)
