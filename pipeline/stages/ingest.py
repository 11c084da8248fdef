"""Raw files to events."""

import math
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from pipeline.readers.ids import with_ids
from pipeline.readers.inputs import files_under, in_order
from pipeline.readers.reading import Reading
from pipeline.sources import SOURCES
from pipeline.sources.base import Plan, Source
from pipeline.stages.parquet import TableWriter
from pipeline.stages.repeats import drop_overlap, drop_repeats
from pipeline.stages.shards import (
    EVENT_ROWS,
    NODE_ROWS,
    OUTSIDE_WINDOW,
    Emit,
    find_shards,
    read_shards,
    without,
)
from pipeline.stages.stamps import stamp_file
from pipeline.stages.workspace import Rows, Workspace
from pipeline.support.sql import database, stream
from pipeline.workers.parallel import Executor
from tgn_core.data.dataset import EVENTS, KNOWN_NODES
from tgn_core.support.errors import TgnError
from tgn_core.support.progress import log, progress
from tgn_core.support.settings import Settings, flag, setting
from tgn_core.support.storage import relative_path
from tgn_core.support.times import as_seconds, format_time

NAMED_FILES = 10


@dataclass(frozen=True)
class Window(Settings):
    since: str | None = setting(None, "Keep events from this time on: a date such as 2020-01-31, or seconds.")
    until: str | None = setting(None, "Keep events before this time.")

    def bounds(self, clock: str) -> tuple[float, float]:
        start = -math.inf if self.since is None else _moment(self.since, clock, "--since")
        end = math.inf if self.until is None else _moment(self.until, clock, "--until")
        if start >= end:
            raise TgnError(f"--since {self.since} is not before --until {self.until}. Change one of them.")
        return start, end

    def __str__(self) -> str:
        return " ".join(f"{flag(name)} {value}" for name, value in asdict(self).items() if value is not None)


def _moment(given: object, clock: str, option: str) -> float:
    """As text, so that `since=2020` is the year, as `--since 2020` is."""
    return float(as_seconds(str(given) if isinstance(given, int) else given, clock, option)[0])


def find_files(source: Source, inputs: Sequence[Path], node_tables: Sequence[Path] = ()) -> list[Path]:
    files, others = [], {path.resolve() for path in node_tables}
    for path in inputs:
        found = (
            [file for file in source.files_in(path) if file.resolve() not in others]
            if path.is_dir()
            else [path]
        )
        if not found:
            raise TgnError(f"{path} holds no files for this source. Name the files themselves.")
        files += found
    return in_order(files)


def name_files_left_out(inputs: Sequence[Path], used: Sequence[Path]) -> None:
    known = {path.resolve() for path in used}
    for folder in filter(Path.is_dir, inputs):
        if others := [
            str(path.relative_to(folder)) for path in files_under(folder) if path.resolve() not in known
        ]:
            more = f" and {len(others) - NAMED_FILES:,} more" * (len(others) > NAMED_FILES)
            log.warning(f"Left out of {folder}: {', '.join(others[:NAMED_FILES])}{more}")


@dataclass(frozen=True)
class Ingest:
    name: str  # of the source
    source: Source
    files: list[Path]
    plan: Plan
    window: Window
    synthetic: bool
    executor: Executor

    def __post_init__(self) -> None:
        self.window.bounds(self.plan.clock)

    @property
    def recipe(self) -> dict[str, Any]:
        return {"features": "columns" if self.plan.columns else "none", **self.plan.recipe}

    def run(self, workspace: Workspace, overwrite: bool) -> None:
        stamps = {path: stamp_file(path) for path in self.files}
        stamps |= {
            path: stamp_file(path) | {"companion": True}
            for path in self.plan.companions
            if path not in stamps
        }
        inputs = {relative_path(path, workspace.folder): stamp for path, stamp in stamps.items()}
        last = workspace.manifest.stages.get("ingest")
        if last and not overwrite and not (last.inputs and _includes(inputs, last.inputs)):
            raise TgnError(
                f"{workspace.folder} was built from other files. Pass --overwrite to replace it, or "
                "choose another folder with -o."
            )
        plan = self.plan
        workspace.manifest = replace(
            workspace.manifest,
            source=self.name,
            bipartite=plan.bipartite,
            directed=plan.directed,
            clock=plan.clock,
            synthetic=self.synthetic,
            kinds=list(plan.kinds),
            defaults=self.recipe,
            columns=list(plan.columns),
        )
        settings = (
            {"source": self.name} | SOURCES.origin(self.name) | asdict(self.window) | asdict(self.source)
        )
        workspace.run(
            "ingest", inputs, settings, [EVENTS, KNOWN_NODES], lambda: self._write(workspace), redo=overwrite
        )

    def _write(self, workspace: Workspace) -> Rows:
        # With the shape in the file, a change of shape alone makes the later stages stale.
        shape = {
            "shape": repr((self.plan.bipartite, self.plan.directed, self.plan.kinds, list(self.plan.columns)))
        }
        starts: dict[Path, int] = {}  # the first event of each file
        aside: dict[str, list[pa.Table]] = {}
        nodes = workspace.scratch / f"{NODE_ROWS}.parquet"
        with TableWriter(workspace.new(EVENTS)) as writer, TableWriter(nodes, "none") as node_writer:

            def write(events: pa.Table) -> None:
                writer.write(_numbered(events, writer.rows).replace_schema_metadata(shape))

            def emit(name: str, rows: pa.Table) -> None:
                if name == EVENT_ROWS:
                    write(rows)
                elif name == NODE_ROWS:
                    node_writer.write(rows)
                else:
                    aside.setdefault(name, []).append(rows)

            if self.plan.combine:
                reading = self._read_and_combine(workspace, write)
            else:
                reading = self._read(
                    workspace,
                    emit,
                    lambda path: starts.setdefault(path, writer.rows),
                )
        reading.check(writer.rows)
        self.source.check(self.plan, aside)
        if not writer.rows:
            raise self._nothing_left(reading)
        repeats, key, overlap = 0, self.plan.unique, self.source.overlap
        if len(starts) > 1 and overlap != "keep":
            repeats += drop_overlap(writer.path, starts, key, not overlap, workspace.scratch)
        if key:
            repeats += drop_repeats(writer.path, key, workspace.scratch)
        reading.drop("duplicate", repeats)
        if self.plan.node_roles and nodes.exists():
            self._keep_known_nodes(workspace, nodes)
        return Rows(reading.read, writer.rows - repeats, reading.dropped, reading.notes)

    def _keep_known_nodes(self, workspace: Workspace, nodes: Path) -> None:
        """One row for each active node. Of equally new values the least stays, so order never decides."""
        ends = "SELECT dst FROM events" + " UNION ALL SELECT src FROM events" * (not self.plan.bipartite)
        columns = [f'"{name}"' for name in self.plan.node_roles]
        choice = "min(nullif(trim({0}), ''))"
        if "as_of" in pq.read_schema(nodes).names:
            choice = "(min((-as_of, trim({0}))) FILTER (trim({0}) != ''))[2]"
        values = ", ".join(f"{choice.format(name)} AS {name}" for name in columns)
        with (
            database(workspace.scratch, events=workspace.path(EVENTS), nodes=nodes) as db,
            TableWriter(workspace.new(KNOWN_NODES)) as writer,
        ):
            db.execute(
                f"""CREATE TABLE active AS SELECT DISTINCT dst AS key FROM ({ends});
                CREATE TABLE known AS
                SELECT key, {values} FROM nodes SEMI JOIN active USING (key) GROUP BY key"""
            )
            for rows in stream(db, f"FROM known WHERE coalesce({', '.join(columns)}) NOTNULL ORDER BY key"):
                writer.write(rows)

    def _read(
        self, workspace: Workspace, emit: Emit, starting: Callable[[Path], object] = lambda path: None
    ) -> Reading:
        shards = find_shards(self.source, self.plan, self.window.bounds(self.plan.clock), self.files)
        size = sum(len(shard.part) for shard in shards)
        with progress("ingest", total=size, unit="B", unit_scale=True) as bar:
            return read_shards(shards, self.executor, workspace.folder, emit, bar.update, starting)

    def _read_and_combine(self, workspace: Workspace, write: Callable[[pa.Table], None]) -> Reading:
        writers: dict[str, TableWriter] = {}
        with ExitStack() as stack:

            def spill(name: str, rows: pa.Table) -> None:
                if name not in writers:
                    path = workspace.scratch / f"{name}.parquet"
                    writers[name] = stack.enter_context(TableWriter(path, "none"))
                writers[name].write(_numbered(rows, writers[name].rows) if name == EVENT_ROWS else rows)

            reading = self._read(workspace, spill)
        if EVENT_ROWS not in writers or not writers[EVENT_ROWS].rows:
            return reading
        with database(workspace.scratch, **{name: each.path for name, each in writers.items()}) as db:
            extra = -writers[EVENT_ROWS].rows
            for events in stream(db, self.source.combine(db), rows=2**14):
                extra += len(events)
                if "dropped" in events.column_names:
                    for reason in pc.value_counts(events["dropped"].drop_null()).to_pylist():
                        reading.drop(reason["values"], reason["counts"])
                    events = events.filter(events["dropped"].is_null())
                write(with_ids(without(events, "event", "dropped"), reading))
        if self.plan.several_edges:
            reading.count(max(extra, 0))
        return reading

    def _nothing_left(self, reading: Reading) -> TgnError:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in reading.dropped.most_common() if count)
        if reading.dropped[OUTSIDE_WINDOW]:
            first, last = (format_time(t, self.plan.clock) for t in reading.span)
            return TgnError(
                f"The window {self.window} leaves no events (dropped: {reasons}). The data runs from "
                f"{first} to {last}; set --since and --until to fit it."
            )
        found = f"Every row was dropped ({reasons})" if reasons else f"{self.files[0]} holds no events"
        return TgnError(f"{found}. Check that the source and its options fit the input.")


def _includes(inputs: dict[str, Any], earlier: dict[str, Any]) -> bool:
    """Whether each earlier file is still an input: in the same place, or unchanged after a move."""
    unchanged = {(Path(path).name, stamp["bytes"], stamp["modified_ns"]) for path, stamp in inputs.items()}
    return all(
        path in inputs or (Path(path).name, stamp["bytes"], stamp["modified_ns"]) in unchanged
        for path, stamp in earlier.items()
    )


def _numbered(events: pa.Table, first: int) -> pa.Table:
    return events.append_column("event", pa.array(first + np.arange(len(events))))
