"""What nodes' attributes say of a pair: whether each end is like the other's partners.

They need no events of the node itself, so they are all that is known of a newcomer.
"""

import numpy as np
from numba import njit

from tgn_core.data.graph import Floats, Graph, Ids, Mask
from tgn_core.data.history import Lists, bisect
from tgn_core.data.kernels import FAST
from tgn_core.inputs.content import COMPONENTS, STEPS_TO_A_DEVIATION, Codes, fit_projection, project

NODE_WIDTH = 16  # leading principal components
PAIR_WIDTH = 5
LATEST = 64  # of a node's partners
PRIOR = 3  # partners' worth of weight on the average node


def fit_projections(graph: Graph, train: Ids) -> dict[str, Floats]:
    """One for each side, from the nodes of the training events."""
    assert graph.node_features is not None
    active = np.zeros(graph.num_nodes, bool)
    active[graph.src[train]] = active[graph.dst[train]] = True
    return {
        name: fit_projection(graph.node_features, np.flatnonzero(active & side))
        for name, side in _sides(graph, graph.num_nodes).items()
    }


def encode_nodes(graph: Graph, fitted: dict[str, Floats]) -> Codes:
    """A row for each node with attributes, and a last one of zeros for any other."""
    if graph.node_features is None or "source_projection" not in fitted:
        return np.zeros((1, COMPONENTS), np.int8)
    codes = np.zeros((len(graph.node_features) + 1, COMPONENTS), np.int8)
    for name, side in _sides(graph, len(graph.node_features)).items():
        codes[:-1][side] = project(graph.node_features[side], fitted[name])
    return codes


def _sides(graph: Graph, nodes: int) -> dict[str, Mask]:
    if graph.is_destination is None:
        return {"source_projection": np.ones(nodes, bool)}
    is_destination = graph.is_destination[:nodes]
    return {"source_projection": ~is_destination, "destination_projection": is_destination}


def write_components(out: Floats, at: int, codes: Codes, node: Ids) -> None:
    leading = codes[np.minimum(node, len(codes) - 1), :NODE_WIDTH]
    out[: len(node), at : at + NODE_WIDTH] = leading / np.float32(STEPS_TO_A_DEVIATION)


@njit(cache=True, nogil=True, fastmath=FAST, error_model="numpy")
def write_likeness(out: Floats, at: int, lists: Lists, codes: Codes, src: Ids, dst: Ids, before: Ids) -> None:
    """For each end, the product and the cosine of its partners' mean with the other end; then the cosine
    of the two ends.
    """
    starts, ends, event, partner, _, _, _ = lists
    means, none = np.empty((2, COMPONENTS), np.float32), len(codes) - 1
    for i in range(len(src)):
        same_source = i > 0 and src[i] == src[i - 1] and before[i] == before[i - 1]
        for side in range(1 if same_source else 0, 2):
            node = dst[i] if side else src[i]
            end = bisect(event, starts[node], ends[node], before[i])
            first = max(starts[node], end - LATEST)
            share = np.float32(1 / (end - first + PRIOR))
            for k in range(COMPONENTS):
                means[side, k] = 0
            for entry in range(first, end):
                row = np.uint64(min(partner[entry], none))
                for k in range(COMPONENTS):
                    means[side, k] += share * np.float32(codes[row, k])
        for side in range(2):
            row = np.uint64(min(src[i] if side else dst[i], none))
            product = mean_square = own_square = np.float32(0)
            for k in range(COMPONENTS):
                product += means[side, k] * np.float32(codes[row, k])
                mean_square += means[side, k] ** 2
                own_square += np.float32(codes[row, k]) ** 2
            out[i, at + 2 * side] = product / STEPS_TO_A_DEVIATION**2
            out[i, at + 2 * side + 1] = product / np.sqrt(max(mean_square * own_square, np.float32(1)))
        source, target = np.uint64(min(src[i], none)), np.uint64(min(dst[i], none))
        product = own_square = np.float32(0)
        other_square = np.float32(0)
        for k in range(COMPONENTS):
            product += np.float32(codes[source, k]) * np.float32(codes[target, k])
            own_square += np.float32(codes[source, k]) ** 2
            other_square += np.float32(codes[target, k]) ** 2
        out[i, at + 4] = product / np.sqrt(max(own_square * other_square, np.float32(1)))
