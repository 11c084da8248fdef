"""What a model may declare that it needs, and the arrays in which it gets that."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

Array = Any  # a NumPy array on the host, and a tensor once it reaches a model


@dataclass(frozen=True)
class Inputs:
    """Whatever a model does not ask for costs nothing, and arrives with a width of 0."""

    # Groups of standardised columns, for `Queries.columns` and `Pairs.columns`.
    pair_history: bool = False  # counts, ages and walks
    habits: bool = False
    taste: bool = False
    content: bool = False
    attributes: bool = False
    walk_partners: int = 32  # the newest partners of a node, along which walks go

    neighbours: int = 0  # a node's latest events
    destination_neighbours: bool = True  # if not, only the sources of pairs come with theirs
    messages: bool = False  # whether the model keeps state, and so has `update` called
    feature_dim: int = 0  # wider edge features are cut to this many principal components; 0 keeps all


class Widths(NamedTuple):
    """What a model sizes its layers by."""

    node: int  # of `Queries.columns`
    pair: int  # of `Pairs.columns`
    edge: int  # of the edge features


class Messages(NamedTuple):
    """Events on their way into a model's state: one message for each end."""

    nodes: Array  # [receivers], ascending; padding points at a spare row of the state
    updated_at: Array  # [receivers], the time of each one's latest message
    slot: Array  # [messages], the receiver's place in `nodes`
    other: Array  # [messages], the node at the other end
    row: Array  # [messages], the row of the event's features
    t: Array  # [messages], float64 seconds
    is_latest: Array  # [messages], one for each receiver


class Neighbours(NamedTuple):
    """The latest events of the first queries. Those include every source of a pair."""

    count: Array  # [those queries], how many of the events below exist
    node: Array  # [those queries, neighbours], the other end; latest first
    row: Array  # [those queries, neighbours], the row of the event's features
    age: Array  # [those queries, neighbours], float64 seconds


class Queries(NamedTuple):
    """Nodes, each at a time of its own. A node that stands in several pairs at one time is one query."""

    nodes: Array  # [distinct nodes]; padding points at a spare row of the state
    slot: Array  # [queries], the place in `nodes`
    columns: Array  # [queries, Widths.node]
    neighbours: Neighbours


class Pairs(NamedTuple):
    """Pairs to score. An undirected pair is listed in both orders, and its two scores are averaged."""

    queries: Queries
    src: Array  # [pairs], the place in `queries`
    dst: Array  # [pairs]
    columns: Array  # [pairs, Widths.pair]


def named_arrays(inputs: Any, name: str = "") -> Iterator[tuple[str, Array]]:
    """The arrays in nested named tuples, each with the name of its field."""
    if hasattr(inputs, "_fields"):
        for field, part in zip(inputs._fields, inputs, strict=True):
            yield from named_arrays(part, field)
    elif inputs is not None:
        yield name, inputs


def map_arrays(function: Callable[[str, Array], Array], inputs: Any, name: str = "") -> Any:
    """The same nested tuples, with `function(name, array)` in the place of each array."""
    if hasattr(inputs, "_fields"):
        return inputs._make(map(map_arrays, [function] * len(inputs), inputs, inputs._fields))
    return None if inputs is None else function(name, inputs)
