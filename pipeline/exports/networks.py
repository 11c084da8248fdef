"""GraphML and GEXF, for Gephi, Cytoscape and igraph: an edge for each pair, weighted by its events."""

import re
from collections.abc import Iterator
from typing import BinaryIO

import networkx as nx
import numpy as np

from pipeline.exports.base import Contents, Layout
from pipeline.exports.network_xml import gexf_lines, graphml_lines

NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def graphml(contents: Contents) -> Layout:
    return _layout(contents, "graphml", graphml_lines(_network(contents)))


def gexf(contents: Contents) -> Layout:
    return _layout(contents, "gexf", gexf_lines(_network(contents)))


def _layout(contents: Contents, format: str, lines: Iterator[str]) -> Layout:
    def write(opened: BinaryIO) -> None:
        opened.writelines(f"{line}\n".encode() for line in lines)

    file = f"{contents.name}.{format}"
    usage = f"Open it in Gephi, or load it with `networkx.read_{format}({file!r})`."
    return Layout({file: write}, np.arange(contents.graph.num_nodes), usage, time_origin=0.0)


def _network(contents: Contents) -> nx.Graph:
    graph, network, mended = contents.graph, contents.graph.to_networkx(), set()

    def as_xml(text: str) -> str:
        if NOT_XML.search(text):
            mended.add(text)
        return NOT_XML.sub("\N{REPLACEMENT CHARACTER}", text)

    columns = {
        side: {
            as_xml(name): i
            for i, name in enumerate(contents.node_feature_names)
            if name.startswith("destination:") == side
        }
        for side in (False, True)
    }
    for number, node in network.nodes(data=True):
        # In GEXF, networkx keeps the name `key` for itself.
        node["original_id"], node["label"] = as_xml(node.pop("key")), as_xml(node["label"])
        if graph.node_features is not None:
            row = graph.node_features[number].tolist()
            node |= {name: row[i] for name, i in columns[bool(node.get("bipartite"))].items()}
    if mended:
        contents.notes.append(
            f"XML cannot hold control characters, so those in {len(mended):,} ids and names were replaced."
        )
    return network
