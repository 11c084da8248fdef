"""Telling a later build of a run's dataset from other data, and making it fit the run."""

import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from xxhash import xxh3_64_intdigest

from tgn_core.data.graph import Floats, Graph, Ids
from tgn_core.data.manifest import Manifest
from tgn_core.support.errors import TgnError

SAMPLED_EVENTS, SAMPLED_COLUMNS = 1_000, 32
# Of the sampled events whose nodes and time a build covers. Not all, as it may keep fewer kinds of edges.
FEWEST_FOUND, LEAST_SHARE_FOUND = 3, 0.25
TOLERANCE = 0.05  # of a feature's standard deviation: an encoder rounds otherwise on other hardware
MOST_CHANGED = 0.25  # of the events: a later file may complete a few texts
ATTRIBUTE_END = re.compile(r"[=~]| is missing$")  # in a node feature's name


class Sample(NamedTuple):
    """Enough of a dataset to know it again, however its nodes are numbered."""

    shape: str
    feature_names: list[str]
    events: Ids  # [sampled, 3]: digests of the two keys, and the bits of the time
    features: Floats  # [sampled, at most SAMPLED_COLUMNS]


def take_sample(graph: Graph, manifest: Manifest) -> Sample:
    rows = _spaced(graph.num_events, SAMPLED_EVENTS)
    return Sample(_shape(graph), manifest.feature_names, _events(graph, rows), _features(graph, rows))


def check_later_build(sample: Sample, graph: Graph, manifest: Manifest, dataset: Path) -> None:
    """Refuse a dataset that does not hold the sampled events, with the features that they had."""
    if _shape(graph) != sample.shape:
        raise TgnError(f"{dataset} is {_shape(graph)}, and this run's was {sample.shape}. Train a new run.")
    times = sample.events[:, 2].view(np.float64)
    rows = np.flatnonzero(np.isin(graph.t, times))
    rows_of: dict[tuple[int, ...], list[int]] = {}
    for row, event in zip(rows.tolist(), _events(graph, rows).tolist(), strict=True):
        rows_of.setdefault(tuple(event), []).append(row)
    matches = [rows_of.get(tuple(event)) for event in sample.events.tolist()]
    found = [(own, rows) for own, rows in zip(sample.features, matches, strict=True) if rows]
    covered = (graph.t[0] <= times) & (times <= graph.t[-1])
    for sampled, end in zip(sample.events.T[:2], (graph.src, graph.dst), strict=True):
        # Not any node: one that a filter took from this end may still be listed, or stand at the other.
        nodes = np.unique(end) if graph.directed or graph.bipartite else np.union1d(graph.src, graph.dst)
        covered &= np.isin(sampled, _digests(graph.keys[nodes]))
    if len(found) < max(FEWEST_FOUND, LEAST_SHARE_FOUND * covered.sum()):
        raise unrelated(dataset)

    if manifest.feature_names != sample.feature_names:
        here, there = _listed(manifest.feature_names), _listed(sample.feature_names)
        raise other_features(dataset, f"it has {here}, and the run had {there}")
    slack = TOLERANCE * sample.features.std(axis=0)
    same = [np.isclose(_features(graph, rows), own, 1e-4, slack).all(axis=1).any() for own, rows in found]
    if np.mean(same) < 1 - MOST_CHANGED:
        raise other_features(dataset, "the same events have other values")


def with_node_features(graph: Graph, manifest: Manifest, names: list[str], dataset: Path) -> Graph:
    """`graph` with the node features `names`. A category that it lacks is 0, but it needs every attribute."""
    if names == manifest.node_feature_names:
        return graph
    columns = {name.lower(): column for column, name in enumerate(manifest.node_feature_names)}
    if missing := sorted(set(map(_attribute, names)) - set(map(_attribute, columns))):
        raise other_features(dataset, f"its nodes lack {missing[0]}")
    if not names or graph.node_features is None:
        return replace(graph, node_features=None)
    order = np.array([columns.get(name.lower(), -1) for name in names])
    return replace(graph, node_features=np.where(order >= 0, graph.node_features[:, order], np.float32(0)))


def unrelated(dataset: Path) -> TgnError:
    return TgnError(
        f"{dataset} does not hold the events that this run was trained on. Build it from the earlier "
        "files together with the new ones, or train a new run."
    )


def other_features(dataset: Path, how: str) -> TgnError:
    return TgnError(
        f"{dataset} has other features than this run was trained on: {how}. Build it with the options of "
        "the run's dataset, or train a new run."
    )


def _attribute(feature_name: str) -> str:
    return ATTRIBUTE_END.split(feature_name.lower())[0]


def _listed(names: list[str]) -> str:
    return f"{len(names):,} ({', '.join(names[:3])}{', ...' * (len(names) > 3)})" if names else "none"


def _shape(graph: Graph) -> str:
    kind = "bipartite" if graph.bipartite else "directed" if graph.directed else "undirected"
    return f"a {kind} graph" if graph.bipartite or graph.directed else f"an {kind} graph"


def _spaced(size: int, at_most: int) -> Ids:
    return np.linspace(0, size - 1, min(size, at_most)).round().astype(np.int64)


def _digests(keys: np.ndarray) -> Ids:
    return np.array([xxh3_64_intdigest(key.encode()) for key in keys], np.uint64).view(np.int64)


def _events(graph: Graph, rows: Ids) -> Ids:
    nodes, places = np.unique([graph.src[rows], graph.dst[rows]], return_inverse=True)
    ends = _digests(graph.keys[nodes])[places.reshape(2, -1)]
    return np.column_stack(
        [*(ends if graph.directed or graph.bipartite else np.sort(ends, 0)), graph.t[rows].view(np.int64)]
    )


def _features(graph: Graph, rows: Ids | list[int]) -> Floats:
    return graph.features[np.ix_(np.asarray(rows), _spaced(graph.features.shape[1], SAMPLED_COLUMNS))]
