"""The nodes' names and features, from what the source knows and from the user's node tables."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from pipeline.readers.inputs import as_paths, in_order
from pipeline.readers.node_roles import NAME
from pipeline.readers.node_tables import NodeFile, NodeTable, column_list
from pipeline.sources.base import Plan
from pipeline.stages.node_features import encode_attribute
from pipeline.stages.recipe import NODE_TABLES
from pipeline.stages.stamps import stamp_file
from pipeline.stages.workspace import Rows, Workspace
from pipeline.support.arrays import as_lists
from pipeline.support.sql import database
from tgn_core.data.dataset import ATTRIBUTES, EVENTS, KNOWN_NODES, MAX_FEATURES
from tgn_core.data.graph import Floats
from tgn_core.support.errors import TgnError
from tgn_core.support.progress import log
from tgn_core.support.settings import Settings, flag, setting
from tgn_core.support.storage import relative_path

ENDS = {"node": ("src", "dst"), "source": ("src",), "destination": ("dst",)}


@dataclass(frozen=True)
class Attributes(Settings):
    nodes: Path | None = setting(None, "A table with a row for each node: its id, name and attributes.")
    source_nodes: Path | None = setting(None, "The same for the sources of a bipartite graph.")
    destination_nodes: Path | None = setting(None, "The same for its destinations.")
    node_columns: str | None = setting(
        None,
        "The columns of --nodes to use, as in age,zip:category; without a header, a name for each in turn. "
        "The roles are id, name, number, date, category, categories, text and skip.  [default: by content]",
    )
    source_columns: str | None = setting(None, "The same for --source-nodes.")
    destination_columns: str | None = setting(None, "The same for --destination-nodes.")
    node_encoding: str | None = setting(None, "Of the node tables, such as latin-1.  [default: UTF-8]")
    node_features: bool = setting(True, "Make node features of the attributes, besides keeping the names.")

    @classmethod
    @contextmanager
    def opened(cls, options: Mapping[str, Any]) -> Iterator[Self]:
        """From Python, a table may be a DataFrame, and its columns a list or a dictionary of roles."""
        given = dict(options)
        with ExitStack() as stack:
            for side, table in NODE_TABLES.items():
                columns = f"{side}_columns"
                if table in given:
                    paths = in_order(stack.enter_context(as_paths(given[table])))
                    if len(paths) > 1:
                        raise TgnError(f"{flag(table)} takes one table. Join them first.")
                    given[table] = paths[0]
                if columns in given:
                    if table not in given:
                        raise TgnError(f"{flag(columns)} needs a table. Give it with {flag(table)}.")
                    given[columns] = column_list(given[columns])
            yield cls(**given)

    @property
    def files(self) -> dict[str, NodeFile]:
        """By side."""
        return {
            side: NodeFile(path, getattr(self, f"{side}_columns"), self.node_encoding, f"--{side}-columns")
            for side, table in NODE_TABLES.items()
            if (path := getattr(self, table))
        }

    def check(self, plan: Plan) -> None:
        for side, file in self.files.items():
            if side not in sides_of(plan.bipartite):
                shape = "bipartite" if plan.bipartite else "not bipartite"
                options = " or ".join(flag(NODE_TABLES[other]) for other in sides_of(plan.bipartite))
                raise TgnError(f"The graph is {shape}, so give {file.path} with {options}.")
            file.check()

    def run(self, workspace: Workspace, plan: Plan) -> None:
        inputs: dict[str, Any] = workspace.outputs_of("ingest")
        if not self.files and KNOWN_NODES not in inputs:
            workspace.forget("attributes")
            workspace.manifest = replace(workspace.manifest, node_feature_names=[], node_features_digest="")
            return
        paths = {
            NODE_TABLES[side]: relative_path(file.path, workspace.folder) for side, file in self.files.items()
        }
        inputs |= {paths[NODE_TABLES[side]]: stamp_file(file.path) for side, file in self.files.items()}
        workspace.run(
            "attributes", inputs, asdict(self) | paths, [ATTRIBUTES], lambda: self._write(workspace, plan)
        )

    def _write(self, workspace: Workspace, plan: Plan) -> Rows:
        sides, kept, dropped = [], 0, Counter[str]()
        for side in sides_of(plan.bipartite):
            known, listed, active = None, None, pa.array([], pa.string())
            if KNOWN_NODES in workspace.outputs_of("ingest") and side == sides_of(plan.bipartite)[-1]:
                known = NodeTable(pq.ParquetFile(workspace.path(KNOWN_NODES)).read(), dict(plan.node_roles))
            if side in self.files or (known and set(known.roles.values()) - {NAME}):  # else none is needed
                active = _active_keys(workspace, side)
            if side in self.files:
                listed = self.files[side].read(active)
                found = pc.sum(pc.is_in(active, listed.rows["key"].combine_chunks())).as_py()
                log.info(
                    f"Its {len(listed.rows):,} nodes include {found:,} of the {len(active):,} with events"
                )
            for table in filter(None, (known, listed)):
                kept += len(table.rows)
                dropped.update(table.dropped)
            sides.append(Side.of(side, active, known, listed, self.node_features))
        write_attributes(workspace, sides)
        return Rows(kept + dropped.total(), kept, dropped)


class Side(NamedTuple):
    nodes: pa.Table  # the last row has no key, and stands for the nodes that no table lists
    feature_names: list[str]
    features: Floats

    @classmethod
    def of(
        cls,
        side: str,
        active: pa.Array,
        known: NodeTable | None,
        listed: NodeTable | None,
        with_features: bool,
    ) -> Self:
        """Where both tables have a name or an attribute, the user's counts."""
        tables = list(filter(None, (known, listed)))
        keys = pc.unique(
            pa.chunked_array([chunk for table in tables for chunk in table.rows["key"].chunks], pa.string())
        )
        keys = pa.concat_arrays([keys.sort(), pa.nulls(1, pa.string())])
        are_all_listed = pc.all(pc.is_in(active, keys)).as_py()
        names, attributes = pa.nulls(len(keys), pa.string()), {}
        for table in tables:
            places = pc.index_in(keys, table.rows["key"].combine_chunks())
            for name, role, values in table.columns():
                if role == NAME:
                    names = pc.coalesce(values.take(places), names)
                elif with_features:
                    attributes[name] = role, values.take(places)
        feature_names, blocks = [], [np.empty((len(keys), 0), np.float32)]
        for name, (role, values) in attributes.items():
            columns, block = encode_attribute(
                f"{side}:{name}", role, values, values.null_count > are_all_listed
            )
            feature_names += columns
            blocks.append(block)
        is_listed = pc.is_in(keys, listed.rows["key"].combine_chunks() if listed else keys[:0])
        return cls(_nodes(side, keys, is_listed, names), feature_names, np.hstack(blocks))

    @classmethod
    def nameless(cls, side: str, keys: pa.Array, feature_names: list[str], features: Floats) -> Self:
        return cls(
            _nodes(side, keys, keys.is_valid(), pa.nulls(len(keys), pa.string())), feature_names, features
        )


def _nodes(side: str, keys: pa.Array, is_listed: pa.Array, names: pa.Array) -> pa.Table:
    is_destination = np.full(len(keys), side == "destination")
    return pa.table({"key": keys, "is_destination": is_destination, "listed": is_listed, "name": names})


def write_attributes(workspace: Workspace, sides: list[Side]) -> None:
    """Each side has columns of its own, in which the other has zeros."""
    names = [name for side in sides for name in side.feature_names]
    if len(names) > MAX_FEATURES:
        raise TgnError(
            f"The nodes get {len(names):,} features, over the limit of {MAX_FEATURES:,}. Use fewer."
        )
    matrix, row, column = np.zeros((sum(len(side.nodes) for side in sides), len(names)), np.float32), 0, 0
    for side in sides:
        height, width = side.features.shape
        matrix[row : (row := row + height), column : (column := column + width)] = side.features
    nodes = pa.concat_tables(side.nodes for side in sides)
    pq.write_table(nodes.append_column("features", as_lists(matrix)), workspace.new(ATTRIBUTES))
    workspace.manifest = replace(
        workspace.manifest, node_feature_names=names, node_features_digest=_digest(sides) if names else ""
    )


def sides_of(bipartite: bool) -> list[str]:
    return ["source", "destination"] if bipartite else ["node"]


def _active_keys(workspace: Workspace, side: str) -> pa.Array:
    with database(workspace.scratch, events=workspace.path(EVENTS)) as db:
        ends = " UNION ALL ".join(f"SELECT {end} AS key FROM events" for end in ENDS[side])
        return (
            db.sql(f"SELECT DISTINCT key FROM ({ends}) ORDER BY key").to_arrow_table()["key"].combine_chunks()
        )


def _digest(sides: list[Side]) -> str:
    """Of the features alone, so that a change of names leaves a run its dataset."""
    digest = hashlib.sha256()
    for side in sides:
        if side.feature_names:
            digest.update(json.dumps([side.feature_names, side.nodes["key"].to_pylist()]).encode())
            digest.update(np.ascontiguousarray(side.features).data)
    return digest.hexdigest()
