"""Events to a numbered, time-sorted graph."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.stages.coded_events import CodedEvents, Codes, TooLarge
from pipeline.stages.options import given, pick
from pipeline.stages.outcome import Outcome
from pipeline.stages.workspace import Rows, Workspace, open_workspace
from pipeline.support.sql import Database, database, one_row, stream
from tgn_core.data.dataset import EDGES, EVENTS, NODES, check_stages
from tgn_core.data.manifest import Manifest
from tgn_core.support.errors import TgnError
from tgn_core.support.settings import Settings, flag, setting
from tgn_core.support.storage import StrPath

Dropped = dict[str, int]
Tables = Iterable[pa.Table]

FEW_NODES = 10**6
NOT_COPIED = ("src", "dst", "t", "text", "features")  # an edge keeps its event's other columns

# Every filter is about nodes, so it can work on this table, whether that holds keys or their codes.
PAIRS = "CREATE TABLE pairs AS SELECT src, dst, count(*) AS n FROM events GROUP BY ALL"


def degrees_query(bipartite: bool) -> str:
    """The `side`, `key` and `degree` of each node in `pairs`. A self-loop is one event, so it counts once."""
    destinations = "1, dst, n FROM pairs" if bipartite else "0, dst, n FROM pairs WHERE dst != src"
    ends = f"SELECT 0 AS side, src AS key, n FROM pairs UNION ALL SELECT {destinations}"
    return f"SELECT side, key, sum(n)::BIGINT AS degree FROM ({ends}) GROUP BY ALL"


@dataclass(frozen=True)
class Filter(Settings):
    """The filters apply in the order of these fields, each to what the last one left."""

    top_destinations: int = setting(
        0, "Keep only this many of the busiest destinations; 0 keeps all.", minimum=0
    )
    top_sources: int = setting(0, "Then keep only this many of the busiest sources; 0 keeps all.", minimum=0)
    min_source_degree: int = setting(1, "Then remove sources with fewer events than this.", minimum=0)
    min_degree: int = setting(1, "Then remove nodes with fewer events than this, in one pass.", minimum=0)
    until_stable: bool = setting(False, "Repeat the last two until every node that is left meets them.")

    def run(self, workspace: Workspace) -> None:
        inputs = workspace.outputs_of("ingest")
        workspace.run("filter", inputs, asdict(self), [EDGES, NODES], lambda: self._write(workspace))

    def _write(self, workspace: Workspace) -> Rows:
        events = workspace.path(EVENTS)
        columns = ["t", *(name for name in pq.read_schema(events).names if name not in NOT_COPIED)]
        read = pq.read_metadata(events).num_rows
        with suppress(TooLarge):
            return self._write_from_memory(workspace, CodedEvents.read(events, columns), read)
        with database(workspace.scratch, events=events) as db:
            db.execute(PAIRS)
            dropped = self._thin(db, workspace.manifest.bipartite)
            return Rows(read, _save(workspace, *_graph_in_database(db, workspace.manifest, columns)), dropped)

    def _write_from_memory(self, workspace: Workspace, events: CodedEvents, read: int) -> Rows:
        dropped, manifest = {}, workspace.manifest
        if self.top_destinations or self.top_sources or max(self.min_source_degree, self.min_degree) > 1:
            with database(workspace.scratch) as db:
                ends = pa.table({"src": events.src, "dst": events.dst})
                db.from_arrow(ends).select("*, 1 AS n").create("pairs")
                dropped = self._thin(db, manifest.bipartite)
                events = events.between(_distinct(db, "src"), _distinct(db, "dst"))
        nodes, edges = events.graph(manifest.bipartite, manifest.kinds)
        return Rows(read, _save(workspace, [nodes], edges), dropped)

    def _thin(self, db: Database, bipartite: bool) -> Dropped:
        dropped = {}
        for side, count, noun in (
            ("dst", self.top_destinations, "destinations"),
            ("src", self.top_sources, "sources"),
        ):
            if count:
                top = f"SELECT {side} FROM pairs GROUP BY 1 ORDER BY sum(n) DESC, 1 LIMIT {int(count)}"
                dropped[f"outside the top {noun}"] = _keep(db, f"{side} IN ({top})")

        minimums = {
            "min_source_degree": "SELECT 0 AS side, src AS key, sum(n) AS degree FROM pairs GROUP BY src",
            "min_degree": degrees_query(bipartite),
        }
        while True:
            before = sum(dropped.values())
            for name, degrees in minimums.items():
                if getattr(self, name) > 1:
                    reason = f"below {flag(name)}"
                    dropped[reason] = dropped.get(reason, 0) + self._apply_minimum(
                        db, name, degrees, bipartite
                    )
            if not self.until_stable or sum(dropped.values()) == before:
                return dropped

    def _apply_minimum(self, db: Database, name: str, degrees: str, bipartite: bool) -> int:
        minimum = getattr(self, name)
        db.execute(f"CREATE OR REPLACE TABLE degrees AS {degrees}")
        ends = {"src": 0, "dst": int(bipartite)} if name == "min_degree" else {"src": 0}
        enough = f"SELECT key FROM degrees WHERE degree >= {int(minimum)}"
        lost = _keep(db, " AND ".join(f"{end} IN ({enough} AND side = {side})" for end, side in ends.items()))
        if not one_row(db, "SELECT count(*) FROM pairs")[0]:
            low, high = one_row(db, "SELECT min(degree), max(degree) FROM degrees")
            repeated = " with --until-stable" if self.until_stable else ""
            both = ", and an edge needs both of its ends" if high >= minimum else ""
            raise TgnError(
                f"{flag(name)} {minimum}{repeated} leaves no edges: degrees run from {low:,} to {high:,}"
                f"{both}. Lower it; {flag(name)} 1 keeps everything."
            )
        return lost


def filter_events(dataset: StrPath, **options: Any) -> Outcome:
    """Turn a dataset's events into a numbered, time-sorted graph. `options` override its source's."""
    options = given(options, Filter)
    with open_workspace(Path(dataset)) as workspace:
        filtering = Filter(**pick(workspace.manifest.defaults | options, Filter))
        check_stages(workspace.folder, workspace.manifest, ["ingest"])
        filtering.run(workspace)
        return Outcome.of(workspace)


def _keep(db: Database, condition: str) -> int:
    """Remove the other pairs, and return how many events they stood for."""
    total = "SELECT coalesce(sum(n), 0) FROM pairs"
    (before,) = one_row(db, total)
    db.execute(f"CREATE OR REPLACE TABLE pairs AS FROM pairs WHERE {condition}")
    return before - one_row(db, total)[0]


def _distinct(db: Database, end: str) -> Codes:
    return np.asarray(db.sql(f"SELECT DISTINCT {end} FROM pairs").fetchnumpy()[end])


def _save(workspace: Workspace, nodes: Tables, edges: Tables) -> int:
    workspace.save(NODES, nodes)
    return workspace.save(EDGES, edges)


def _graph_in_database(db: Database, manifest: Manifest, columns: list[str]) -> tuple[Tables, Tables]:
    """As `CodedEvents.graph`, for events of any size."""
    bipartite, kinds = manifest.bipartite, manifest.kinds
    # Shorter keys come first, so that keys that are numbers keep their order.
    db.execute(
        f"""CREATE TABLE nodes AS
        SELECT row_number() OVER (ORDER BY side, strlen(key), key) - 1 AS id, key, side, ?[side + 1] AS kind
        FROM ({degrees_query(bipartite)})""",
        [kinds],
    )
    # Joins with few nodes fit in memory together, and then their results need not be stored.
    step = "TABLE" if one_row(db, "SELECT count(*) FROM nodes")[0] > FEW_NODES else "VIEW"
    quoted = ", ".join(f'"{name}"' for name in columns)
    db.execute(f"CREATE VIEW keyed AS SELECT src, dst, {quoted} FROM events")
    for end, side, before, after in (
        ("src", 0, "keyed", "halfway"),
        ("dst", int(bipartite), "halfway", "numbered"),
    ):
        db.execute(
            f"""CREATE TABLE {end}_ids AS
            SELECT id, key FROM nodes WHERE side = {side} AND key IN (SELECT {end} FROM pairs);
            CREATE {step} {after} AS
            SELECT e.* REPLACE (n.id AS {end}) FROM {before} e JOIN {end}_ids n ON e.{end} = n.key"""
        )
    nodes = stream(db, "SELECT id, key, kind FROM nodes ORDER BY id")
    return nodes, stream(db, "FROM numbered ORDER BY t, event")
