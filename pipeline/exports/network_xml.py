"""A network as GraphML or GEXF, a line at a time. networkx's writers first build the whole tree in memory."""

from collections.abc import Iterator
from xml.sax.saxutils import escape, quoteattr

import networkx as nx

DECLARATION = "<?xml version='1.0' encoding='utf-8'?>"
TYPES = {int: "long", float: "double", str: "string"}  # the same in both formats
RETURN = {"\r": "&#13;"}  # or a parser would make it a line feed


def graphml_lines(network: nx.Graph) -> Iterator[str]:
    yield DECLARATION
    yield '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">'
    ids, types = _node_attributes(network)
    for name, kind in types.items():
        yield f'<key id="d{ids[name]}" for="node" attr.name={quoteattr(name)} attr.type="{kind}"/>'
    for name, kind in ("weight", "long"), ("first", "double"), ("last", "double"):
        yield f'<key id="{name}" for="edge" attr.name="{name}" attr.type="{kind}"/>'
    yield f'<graph edgedefault="{_direction(network)}">'
    for number, node in network.nodes(data=True):
        values = (f'<data key="d{ids[name]}">{escape(str(v), RETURN)}</data>' for name, v in node.items())
        yield f'<node id="{number}">{"".join(values)}</node>'
    for src, dst, edge in network.edges(data=True):
        yield (
            f'<edge source="{src}" target="{dst}"><data key="weight">{edge["weight"]}</data>'
            f'<data key="first">{edge["first"]}</data><data key="last">{edge["last"]}</data></edge>'
        )
    yield "</graph></graphml>"


def gexf_lines(network: nx.Graph) -> Iterator[str]:
    """An edge lasts from its `first` time to its `last` on Gephi's timeline."""
    yield DECLARATION
    yield '<gexf xmlns="http://www.gexf.net/1.2draft" version="1.2">'
    yield f'<graph defaultedgetype="{_direction(network)}" mode="dynamic" timeformat="double">'
    ids, types = _node_attributes(network)
    del types["label"]  # which is part of the format
    yield '<attributes class="node" mode="static">'
    for name, kind in types.items():
        yield f'<attribute id="{ids[name]}" title={quoteattr(name)} type="{kind}"/>'
    yield '</attributes><attributes class="edge" mode="static">'
    yield from (f'<attribute id="{name}" title="{name}" type="double"/>' for name in ("first", "last"))
    yield "</attributes><nodes>"
    for number, node in network.nodes(data=True):
        values = (
            f'<attvalue for="{ids[name]}" value={quoteattr(str(value))}/>'
            for name, value in node.items()
            if name in types
        )
        label = quoteattr(node["label"])
        yield f'<node id="{number}" label={label}><attvalues>{"".join(values)}</attvalues></node>'
    yield "</nodes><edges>"
    for number, (src, dst, edge) in enumerate(network.edges(data=True)):
        first, last = str(edge["first"]), str(edge["last"])
        yield (
            f'<edge id="{number}" source="{src}" target="{dst}" weight="{edge["weight"]}" '
            f'start="{first}" end="{last}"><attvalues><attvalue for="first" value="{first}"/>'
            f'<attvalue for="last" value="{last}"/></attvalues></edge>'
        )
    yield "</edges></graph></gexf>"


def _node_attributes(network: nx.Graph) -> tuple[dict[str, int], dict[str, str]]:
    """The number and the type of each."""
    types = {name: TYPES[type(value)] for node in network.nodes.values() for name, value in node.items()}
    return {name: number for number, name in enumerate(types)}, types


def _direction(network: nx.Graph) -> str:
    return "directed" if network.is_directed() else "undirected"
