"""A copy of a dataset that trains alike, and names nobody."""

from dataclasses import replace
from pathlib import Path
from textwrap import fill
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.stages.attributes import Side, sides_of, write_attributes
from pipeline.stages.describe import run_describe
from pipeline.stages.featurize import Featurize
from pipeline.stages.filter import Filter
from pipeline.stages.parquet import TableWriter
from pipeline.stages.workspace import Rows, Workspace, open_workspace
from pipeline.support.arrays import as_lists
from pipeline.support.export_files import row_blocks
from pipeline.workers.parallel import Executor
from tgn_core.data.dataset import ATTRIBUTES, EVENTS, load_graph
from tgn_core.data.graph import Graph
from tgn_core.data.manifest import Manifest
from tgn_core.support.errors import TgnError
from tgn_core.support.storage import StrPath, unchanged

SOURCE = "shared"
README = "README.txt"
REMOVED = (
    "This copy has no ids, names, texts or post ids. Its nodes are numbered at random, its clock starts at "
    "0, and its classes and node features have numbers for names. That does not make it anonymous:"
)


class Shared(NamedTuple):
    """It stands for the folder wherever a path is wanted."""

    dataset: Path
    events: int
    nodes: int
    risks: list[str]  # what can still identify people

    def __fspath__(self) -> str:
        return str(self.dataset)


def share(
    dataset: StrPath,
    output: StrPath,
    *,
    features: bool = True,
    seed: int | None = None,
    overwrite: bool = False,
) -> Shared:
    """Write a trainable copy without ids, names, texts or post ids, its nodes shuffled and clock shifted.

    `features=False` also leaves out edge and node features. The shuffle is new each time and is kept
    nowhere; a `seed` repeats it, also for whoever guesses the seed. `overwrite` replaces an earlier copy.
    """
    if seed is not None and seed < 0:
        raise TgnError(f"--seed must be at least 0, not {seed}.")
    with unchanged(Manifest.read, Path(dataset)) as original:
        graph = load_graph(dataset, features=features)
    random = np.random.default_rng(seed)
    graph = replace(graph, keys=_new_keys(graph, random), names=None)
    columns = [f"feature_{i}" for i in range(graph.features.shape[1])]
    blank = Manifest(SOURCE, graph.bipartite, graph.directed, "relative", original.synthetic, original.kinds)
    blank.columns, blank.defaults = columns, {"features": "columns" if columns else "none"}
    risks = _risks(graph, original)

    with open_workspace(Path(output), blank) as workspace:
        if workspace.manifest.source != SOURCE or Path(output).samefile(dataset):
            raise TgnError(
                f"{output} holds a dataset that a copy must not replace. Choose another folder with -o."
            )
        if workspace.manifest.stages and not overwrite:
            raise TgnError(
                f"{output} holds an earlier copy. Pass --overwrite, or choose another folder with -o."
            )
        workspace.forget("attributes")
        workspace.manifest = blank
        workspace.run("ingest", {}, {}, [EVENTS], lambda: _write_events(workspace, graph, random))
        if graph.node_features is not None:
            workspace.run(
                "attributes", {}, {}, [ATTRIBUTES], lambda: _write_nodes(workspace, graph, original)
            )
        Filter().run(workspace)
        Featurize.of(blank.defaults, Executor()).run(workspace)
        run_describe(workspace)
        workspace.new(README).write_text(notice(risks) + "\n", encoding="utf-8")
    return Shared(Path(output), graph.num_events, graph.num_nodes, risks)


def notice(risks: list[str]) -> str:
    return "\n".join(
        [
            fill(REMOVED, 100),
            *(fill(risk, 100, initial_indent="- ", subsequent_indent="  ") for risk in risks),
        ]
    )


def _new_keys(graph: Graph, random: np.random.Generator) -> np.ndarray:
    """Each is the number that the node gets in the copy, where destinations follow sources."""
    sides = np.zeros(graph.num_nodes, bool) if graph.is_destination is None else graph.is_destination
    return np.argsort(np.lexsort((random.random(graph.num_nodes), sides))).astype(str).astype(object)


def _write_events(workspace: Workspace, graph: Graph, random: np.random.Generator) -> Rows:
    """Tied events, and an undirected event's ends, are shuffled, as their order often follows the ids."""
    order = np.lexsort((random.random(graph.num_events), graph.t))
    keys, labels, width = pa.array(graph.keys, pa.string()), _labels(graph, random), graph.features.shape[1]
    with TableWriter(workspace.new(EVENTS)) as writer:
        for block in row_blocks(graph.num_events, width + 4):
            events = order[block]
            ends = np.column_stack([graph.src[events], graph.dst[events]])
            src, dst = (ends if graph.directed else random.permuted(ends, axis=1)).T
            rows = {"src": keys.take(src), "dst": keys.take(dst), "t": graph.t[events] - graph.t[0]}
            rows |= {} if labels is None else {"label": labels.take(events)}
            rows |= {"features": as_lists(graph.features[events])} if width else {}
            writer.write(pa.table(rows | {"event": np.arange(block.start, block.stop)}))
    return Rows(graph.num_events, writer.rows)


def _labels(graph: Graph, random: np.random.Generator) -> pa.Array | None:
    """Numbers stay. Words could be anything, so they become class_0, class_1 and so on."""
    if graph.label is None:
        return None
    labels = pa.array(graph.label, from_pandas=True)
    if graph.label.dtype.kind in "biuf":
        return labels
    classes = pc.unique(labels).drop_null()
    names = pa.array([f"class_{i}" for i in random.permutation(len(classes))], pa.string())
    return names.take(pc.index_in(labels, classes))


def _write_nodes(workspace: Workspace, graph: Graph, original: Manifest) -> Rows:
    write_attributes(
        workspace, [_side(graph, side, original.node_feature_names) for side in sides_of(graph.bipartite)]
    )
    return Rows(graph.num_nodes, graph.num_nodes)


def _side(graph: Graph, side: str, feature_names: list[str]) -> Side:
    """A feature's name may hold a word of someone's text, or their town."""
    assert graph.node_features is not None
    nodes = (
        np.flatnonzero(graph.is_destination == (side == "destination"))
        if graph.bipartite
        else np.arange(graph.num_nodes)
    )
    nodes = nodes[np.argsort(graph.keys[nodes].astype(np.int64))]
    columns = [i for i, name in enumerate(feature_names) if name.startswith(f"{side}:")]
    features = np.pad(graph.node_features[nodes][:, columns], [(0, 1), (0, 0)])
    keys = pa.array([*graph.keys[nodes], None], pa.string())
    return Side.nameless(side, keys, [f"{side}:feature_{i}" for i in columns], features)


def _risks(graph: Graph, original: Manifest) -> list[str]:
    degrees = np.bincount(np.append(graph.src, graph.dst[graph.dst != graph.src]))
    risks = [
        f"The links are all there. Whoever knows a person's activity or partners can look for that pattern: "
        f"{_alone(degrees):,} of the {graph.num_nodes:,} nodes have a number of events that no other has.",
        "The gaps between events are exact. A few known times, as of public posts, give the clock back and "
        "then name whoever acted at them. If the raw data is public, anyone can undo the shuffle this way.",
    ]
    if graph.features.shape[1]:
        is_from_text = original.stages["featurize"].settings.get("features") != "columns"
        risks.append(
            "The edge features come from the texts. Anyone can compute them for a known text and find its "
            "edge, and embeddings can be turned back into much of a text. --no-features leaves them out."
            if is_from_text
            else "The edge features are the input's own numbers, with any ids, dates or places among "
            "them. --no-features leaves them out."
        )
    if graph.node_features is not None:
        risks.append(
            f"{_alone(graph.node_features):,} nodes have node features, such as an age and a group, that no "
            "other has. --no-features leaves them out."
        )
    if graph.label is not None:
        risks.append("The labels are kept, so whoever is identified has theirs revealed.")
    return risks


def _alone(rows: np.ndarray) -> int:
    return int((np.unique(rows, axis=0, return_counts=True)[1] == 1).sum())
