"""GraphML and GEXF, for Gephi, Cytoscape and igraph: an edge for each pair, weighted by its events."""

import re
from functools import partial
from typing import Any

import networkx as nx
import numpy as np

from pipeline.exports.base import Contents, Layout

NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def graphml(contents: Contents) -> Layout:
    return _layout(contents, "graphml", partial(nx.write_graphml_xml, _network(contents)))


def gexf(contents: Contents) -> Layout:
    network = _network(contents)
    for *_, edge in network.edges(data=True):  # for Gephi's timeline
        edge["start"], edge["end"] = edge["first"], edge["last"]
    return _layout(contents, "gexf", partial(nx.write_gexf, network))


def _layout(contents: Contents, format: str, write: Any) -> Layout:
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
