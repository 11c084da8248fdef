"""Which columns the decoder sees, and in what order."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tgn_core.data.graph import Floats, Graph, Ids, Times
from tgn_core.data.history import History
from tgn_core.data.kernels import node_slots
from tgn_core.data.taste import Taste
from tgn_core.inputs import (
    attributes,
    bursts,
    circles,
    content,
    conversations,
    habits,
    moments,
    openings,
    pair_history,
    taste,
    walks,
)
from tgn_core.inputs.batches import Inputs
from tgn_core.inputs.content import Codes

RECENT_WALKS = walks.Rule(latest=20, half_life=100.0)  # along events
LASTING_HALF_LIFE = 3_000.0  # of walks along new partners


class Group(NamedTuple):
    """Adjacent columns. `write` takes the matrix, the first of them, the nodes or pairs, `t` and `before`."""

    name: str
    width: int
    write: Callable[..., None]


def node_groups(inputs: Inputs, history: History, node_codes: Codes) -> list[Group]:
    def ages(out: Floats, at: int, node: Ids, t: Times, before: Ids) -> None:
        pair_history.write_node_history(out, at, history, node, t, before)

    def activity(out: Floats, at: int, node: Ids, _: Times, before: Ids) -> None:
        habits.write_activity(out, at, history.by_node, node, before)

    def runs(out: Floats, at: int, node: Ids, _: Times, before: Ids) -> None:
        bursts.write_bursts(out, at, history.by_node, node, before)

    def pace(out: Floats, at: int, node: Ids, t: Times, before: Ids) -> None:
        moments.write_node_moments(out, at, history.by_node, node, t, before)

    def components(out: Floats, at: int, node: Ids, *_: np.ndarray) -> None:
        attributes.write_components(out, at, node_codes, node)

    return [
        *[Group("pair_history", pair_history.NODE_WIDTH, ages)] * inputs.pair_history,
        *[Group("habits", habits.NODE_WIDTH, activity)] * inputs.habits,
        *[Group("bursts", bursts.NODE_WIDTH, runs)] * inputs.habits,
        *[Group("moments", moments.NODE_WIDTH, pace)] * inputs.habits,
        *[Group("attributes", attributes.NODE_WIDTH, components)] * inputs.attributes,
    ]


def pair_groups(
    inputs: Inputs, graph: Graph, history: History, fits: Taste, codes: Codes, node_codes: Codes
) -> list[Group]:
    lasting = walks.Rule(inputs.walk_partners, LASTING_HALF_LIFE)

    def ages(out: Floats, at: int, src: Ids, dst: Ids, t: Times, before: Ids) -> None:
        pair_history.write_pair_history(out, at, history, src, dst, t, before)

    def paths(out: Floats, at: int, src: Ids, dst: Ids, _: Times, before: Ids) -> None:
        walks.write_walks(
            out, at, history.by_node, RECENT_WALKS, node_slots(graph.num_nodes), src, dst, before
        )
        walks.write_walks(
            out, at + walks.WIDTH, history.partners, lasting, node_slots(graph.num_nodes), src, dst, before
        )

    def ranks(out: Floats, at: int, src: Ids, dst: Ids, _: Times, before: Ids) -> None:
        habits.write_habits(out, at, history.by_node, node_slots(graph.num_nodes), src, dst, before)

    def pace(out: Floats, at: int, src: Ids, dst: Ids, t: Times, before: Ids) -> None:
        moments.write_pair_moments(out, at, history.by_node, node_slots(graph.num_nodes), src, dst, t, before)

    def company(out: Floats, at: int, src: Ids, dst: Ids, _: Times, before: Ids) -> None:
        slots = node_slots(graph.num_nodes)
        conversations.write_conversations(out, at, history.by_node, slots, src, dst, before)

    def states(out: Floats, at: int, src: Ids, dst: Ids, t: Times, before: Ids) -> None:
        openings.write_openings(out, at, history.by_node, src, dst, t, before)

    def fit(out: Floats, at: int, src: Ids, dst: Ids, _: Times, before: Ids) -> None:
        for part, factors in fits.periods(history, graph.is_destination, before):
            taste.write_taste(out[part], at, history.partners, factors, src[part], dst[part], before[part])

    def shared_taste(out: Floats, at: int, src: Ids, dst: Ids, _: Times, before: Ids) -> None:
        for part, factors in fits.periods(history, graph.is_destination, before):
            asked = src[part], dst[part], before[part]
            circles.write_circles(out[part], at, history.partners, factors.directions, *asked)

    def cosines(out: Floats, at: int, src: Ids, dst: Ids, _: Times, before: Ids) -> None:
        content.write_content(out, at, history, codes, src, dst, before)

    def likeness(out: Floats, at: int, src: Ids, dst: Ids, _: Times, before: Ids) -> None:
        attributes.write_likeness(out, at, history.partners, node_codes, src, dst, before)

    return [
        *[Group("pair_history", pair_history.PAIR_WIDTH, ages)] * inputs.pair_history,
        *[Group("walks", 2 * walks.WIDTH, paths)] * inputs.pair_history,
        *[Group("habits", habits.PAIR_WIDTH, ranks)] * inputs.habits,
        *[Group("moments", moments.PAIR_WIDTH, pace)] * inputs.habits,
        *[Group("openings", openings.PAIR_WIDTH, states)] * inputs.habits,
        *[Group("conversations", conversations.PAIR_WIDTH, company)]
        * (inputs.habits and not graph.bipartite),
        *[Group("taste", taste.PAIR_WIDTH, fit)] * inputs.taste,
        *[Group("circles", circles.PAIR_WIDTH, shared_taste)] * inputs.taste,
        *[Group("content", content.PAIR_WIDTH, cosines)] * inputs.content,
        *[Group("attributes", attributes.PAIR_WIDTH, likeness)] * inputs.attributes,
    ]
