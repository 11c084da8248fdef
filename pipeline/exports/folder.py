"""Writing an export: a format's files, the id map and a record, all together or not at all."""

from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.exports import FORMATS, ID_MAP, NETWORKS
from pipeline.exports.base import Contents, Layout, Writer
from pipeline.support.arrays import as_lists
from pipeline.support.export_files import RECORD
from tgn_core.data.dataset import NODES, load_graph
from tgn_core.data.manifest import Manifest
from tgn_core.protocol.rules import PROTOCOLS
from tgn_core.support.errors import TgnError
from tgn_core.support.storage import (
    StrPath,
    all_or_nothing,
    check_version,
    claim_folder,
    new_folder,
    read_json,
    relative_path,
    unchanged,
    write_json,
)
from tgn_core.support.times import format_time


class Exported(NamedTuple):
    folder: Path
    record: dict[str, Any]  # as in export.json


def export(
    dataset: StrPath,
    output: StrPath | None = None,
    *,
    format: str,
    name: str | None = None,
    protocol: str = "strict",
    since: str | float | None = None,
    until: str | float | None = None,
    overwrite: bool = False,
) -> Exported:
    """Write a dataset as another library loads it: `tgn`, `dyglib`, `tgl`, `pyg`, `jodie`, `npz`,
    `graphml` or `gexf`.

    The files go into `output`, or into a new folder under `runs/`, and carry `name` or the dataset's own.
    The record's `notes` tell of whatever had to change. Replacing a different export takes `overwrite`.
    An `npz` export has the negatives of the `protocol`. The last two formats take the events from `since` up
    to but not including `until`.
    """
    if format not in FORMATS:
        raise TgnError(f"Unknown format {format!r}; choose from {', '.join(FORMATS)}.")
    if protocol not in PROTOCOLS:
        raise TgnError(f"Unknown protocol {protocol!r}; choose from {', '.join(PROTOCOLS)}.")
    if name is not None and (not name or Path(name).name != name):
        raise TgnError(f"--name must be a plain name, not {name!r}. Choose the folder with -o.")
    if (since, until) != (None, None) and format not in NETWORKS:
        raise TgnError(
            f"--since and --until go with {' and '.join(NETWORKS)}. For {format}, give them to `tgn build`."
        )
    dataset, output = Path(dataset), None if output is None else Path(output)
    with unchanged(Manifest.read, dataset) as manifest:
        whole, nodes = load_graph(dataset), pq.read_table(dataset / NODES, columns=["key", "kind"])
    if not (graph := whole.between(since, until)).num_events:
        first, last = (format_time(t, manifest.clock) for t in whole.t[[0, -1]])
        raise TgnError(
            f"The window leaves no events. They run from {first} to {last}; set --since and --until to fit."
        )
    name = name or _default_name(dataset, output)
    contents = Contents(graph, name, manifest.feature_names, protocol, manifest.node_feature_names)
    layout: Layout = resolve_name(f"{__package__}.{FORMATS[format]}")(contents)
    id_map = nodes.add_column(0, "id", pa.array(layout.node_ids))
    if graph.names is not None:
        id_map = id_map.append_column("name", pa.array(graph.names, pa.string()))
    if graph.node_features is not None:
        id_map = id_map.append_column("features", as_lists(graph.node_features))
    files = layout.files | {ID_MAP: partial(pq.write_table, id_map)}

    folder = output or new_folder(f"{contents.name}-{format}")
    record = {
        "format": format,
        **({"protocol": protocol} if format == "npz" else {}),
        "name": contents.name,
        "dataset": relative_path(dataset, folder),
        "files": list(files),
        "usage": layout.usage,
        "notes": contents.notes,
        "events": graph.num_events,
        "nodes": graph.num_nodes
        if graph.num_events == whole.num_events
        else len(np.union1d(graph.src, graph.dst)),
        "bipartite": graph.bipartite,
        "directed": graph.directed,
        "synthetic": manifest.synthetic,
        "clock": manifest.clock,
        "time_origin": float(graph.t[0]) if layout.time_origin is None else layout.time_origin,
        "ticks_per_second": layout.ticks_per_second,
        "label_classes": contents.label_classes,
        "feature_names": contents.feature_names,
        "node_feature_names": contents.node_feature_names,
    }
    with claim_folder(folder, "data export"):
        _replace_files(folder, files, record, overwrite)
    return Exported(folder, record)


def _default_name(dataset: Path, output: Path | None) -> str:
    """The dataset's, except where DyGLib and TGL go by the name of the folder."""
    in_library = output is not None and output.resolve().parent.name in ("processed_data", "DATA")
    return (output if output and in_library else dataset).resolve().name


def _replace_files(folder: Path, files: dict[str, Writer], record: dict[str, Any], overwrite: bool) -> None:
    """Put `files` in the place of an earlier export's. What the user added to the folder stays."""
    earlier = read_json(folder / RECORD) if (folder / RECORD).exists() else record | {"files": []}
    check_version(folder, earlier)
    present = {path.name for path in folder.iterdir()}
    if not overwrite:
        fix = "Pass --overwrite to replace it, or choose another folder with -o."
        if any(earlier[key] != record[key] for key in ("format", "name", "dataset")):
            raise TgnError(f"{folder} holds another export ({earlier['name']} as {earlier['format']}). {fix}")
        if foreign := sorted(present.intersection(files).difference(earlier["files"])):
            raise TgnError(f"{folder / foreign[0]} is not part of an earlier export. {fix}")
    with all_or_nothing(folder, outdated=earlier["files"]) as staged:
        for name, write in files.items():
            with (staged / name).open("wb") as file:
                write(file)
        write_json(staged / RECORD, record)
