"""Networks drawn by community."""

from collections.abc import Mapping
from pathlib import Path

import networkx as nx
import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from pipeline.reports.figures import COLORS, GREY, figure, plain
from pipeline.reports.page import Picture
from pipeline.structure.network import Network
from tgn_core.data.graph import Ids

MAX_NODES = 400
PULL_ACROSS = 0.15  # of a link between communities in the layout, where one within pulls with 1


def draw_networks(path: Path, title: str, networks: Mapping[str, Network], seed: int = 0) -> Picture:
    """Networks of the same nodes side by side, all in the layout of the first."""
    first = next(iter(networks.values()))
    nodes = _nodes_to_draw(first)
    community, place = first.community[nodes], _layout(first, nodes, seed)
    palette = np.array([*COLORS, GREY])
    colors, squares = palette[np.minimum(community, len(COLORS))], nodes >= (first.sources or first.size)
    with figure(path, 2.4 + 4 * len(networks), 5.2) as drawing:
        panels = drawing.subplots(1, len(networks), squeeze=False)[0]
        for axes, (label, network) in zip(panels, networks.items(), strict=True):
            ends = _links_among(network, nodes)
            alpha = min(0.5, 12 / np.sqrt(len(ends) + 1))
            axes.add_collection(
                LineCollection(list(place[ends]), color="#666666", linewidth=0.4, alpha=alpha)
            )
            area = 6 + 40 * network.degree[nodes] / np.quantile(first.degree[nodes], 0.98)
            for marker, which in ("o", ~squares), ("s", squares):
                x, y = place[which].T
                axes.scatter(x, y, area[which].clip(max=160), colors[which], marker=marker, zorder=2, lw=0)
            axes.set_title(plain(label))
            axes.set_axis_off()
        shown = np.unique(np.minimum(community, len(COLORS)))
        handles = [Line2D([], [], color=palette[number], marker="o", linestyle="") for number in shown]
        labels = [str(number) if number < len(COLORS) else "smaller" for number in shown]
        drawing.legend(handles, labels, loc="outside lower center", ncols=len(shown), title="Community")
    note = "Colour shows the Louvain community, and size the degree."
    note += " Squares are destinations." * bool(first.sources)
    if len(nodes) < first.size:
        note += f" Only {len(nodes)} well-connected nodes of {first.size:,} are drawn."
    return Picture(title, path, note)


def _nodes_to_draw(network: Network) -> Ids:
    """All, or the ends of the links whose quieter end is busiest, so that no node is drawn alone."""
    ends = np.column_stack(network.ends(network.links))
    ranked = ends[np.argsort(-network.degree[ends].min(axis=1), kind="stable")].ravel()
    nodes, first_seen = np.unique(ranked, return_index=True)
    return np.sort(nodes[np.argsort(first_seen)[:MAX_NODES]])


def _links_among(network: Network, nodes: Ids) -> Ids:
    """[links, 2] places in `nodes`."""
    ends = np.column_stack(network.adjacency[nodes][:, nodes].nonzero())
    return ends[ends[:, 0] < ends[:, 1]]


def _layout(network: Network, nodes: Ids, seed: int) -> np.ndarray:
    graph, community = nx.empty_graph(len(nodes)), network.community[nodes]
    graph.add_weighted_edges_from(
        (u, v, 1 if community[u] == community[v] else PULL_ACROSS) for u, v in _links_among(network, nodes)
    )
    place = np.array(
        [*nx.spring_layout(graph, k=3 / np.sqrt(len(nodes)), iterations=100, seed=seed).values()]
    )
    # Loose ends drift far out, and would squeeze the rest into a dot.
    place -= np.median(place, axis=0)
    radius = np.linalg.norm(place, axis=1, keepdims=True) + 1e-9
    return place / radius * np.tanh(radius / (2 * np.median(radius)))
