"""Events to a numbered, time-sorted graph."""

from collections import Counter
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from pipeline.stages.coded_events import CodedEvents, TooLarge
from pipeline.stages.options import given, pick
from pipeline.stages.outcome import Outcome
from pipeline.stages.stored_events import StoredEvents
from pipeline.stages.workspace import Rows, Workspace, open_workspace
from pipeline.support.sql import database
from tgn_core.data.dataset import EDGES, EVENTS, NODES, check_stages
from tgn_core.support.errors import TgnError
from tgn_core.support.settings import Settings, flag, setting
from tgn_core.support.storage import StrPath

NOT_COPIED = ("src", "dst", "t", "text", "features")  # an edge keeps its event's other columns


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
        path = workspace.path(EVENTS)
        columns = ["t", *(name for name in pq.read_schema(path).names if name not in NOT_COPIED)]
        read = pq.read_metadata(path).num_rows
        manifest = workspace.manifest
        with ExitStack() as stack:
            events: CodedEvents | StoredEvents
            try:
                events = CodedEvents(path, columns, manifest.bipartite)
            except TooLarge:
                db = stack.enter_context(database(workspace.scratch, events=path))
                events = StoredEvents(db, columns, manifest.bipartite)
            dropped = self._thin(events, read)
            nodes, edges = events.graph(manifest.kinds)
            workspace.save(NODES, nodes)
            return Rows(read, workspace.save(EDGES, edges), dropped)

    def _thin(self, events: CodedEvents | StoredEvents, read: int) -> Counter[str]:
        dropped = Counter[str]()
        for end, count, noun in (
            ("dst", self.top_destinations, "destinations"),
            ("src", self.top_sources, "sources"),
        ):
            if count:
                dropped[f"outside the top {noun}"] = events.keep_top(end, count)
        while True:
            before = dropped.total()
            for name in "min_source_degree", "min_degree":
                if (minimum := getattr(self, name)) > 1:
                    lost, low, high = events.keep_active(minimum, sources_only=name == "min_source_degree")
                    dropped[f"below {flag(name)}"] += lost
                    if dropped.total() == read:
                        raise self._nothing_left(name, low, high)
            if not self.until_stable or dropped.total() == before:
                return dropped

    def _nothing_left(self, name: str, low: int, high: int) -> TgnError:
        minimum = getattr(self, name)
        repeated = " with --until-stable" if self.until_stable else ""
        both = ", and an edge needs both of its ends" if high >= minimum else ""
        return TgnError(
            f"{flag(name)} {minimum}{repeated} leaves no edges: degrees run from {low:,} to {high:,}"
            f"{both}. Lower it; {flag(name)} 1 keeps everything."
        )


def filter_events(dataset: StrPath, **options: Any) -> Outcome:
    """Turn a dataset's events into a numbered, time-sorted graph. `options` override its source's."""
    options = given(options, Filter)
    with open_workspace(Path(dataset)) as workspace:
        filtering = Filter(**pick(workspace.manifest.defaults | options, Filter))
        check_stages(workspace.folder, workspace.manifest, ["ingest"])
        filtering.run(workspace)
        return Outcome.of(workspace)
