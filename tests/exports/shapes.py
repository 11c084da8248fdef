"""Invented datasets of every shape that an export has to carry."""

from dataclasses import replace

import numpy as np

from tests.graphs import random_graph

UNIX_TIME = 1_700_000_000
AWKWARD_KEYS = ["=1+1", "-abc", "@x", "007", "1234567890123456789", "1e5", "NA", 'a,"b"\nc', "MARCH1", "ü"]


def invented(*, step=1.0, label=None, **options):
    """`label` holds the values to cycle through."""
    graph = random_graph(**options)
    graph.keys[: len(AWKWARD_KEYS)] = AWKWARD_KEYS[: graph.num_nodes]
    labels = None if label is None else np.resize(label, graph.num_events)
    return replace(graph, t=UNIX_TIME + graph.t * step, label=labels)


GRAPHS = {
    "bipartite": invented(sources=12, width=3, label=[0.0, 0.0, 1.0]),
    "bare": invented(seed=1),
    "undirected_with_ties": invented(seed=2, directed=False, times=12, width=1),
    "milliseconds": invented(seed=3, step=0.001, width=2, label=[-10.0, 4.0]),
    "years": invented(seed=4, step=1_000_003, sources=5, width=172),
}
