"""Generated graphs of any size."""

import numpy as np

from tests.graphs import make_graph
from tgn_core import Graph


def heavy_tailed_graph(nodes: int, events: int, bipartite: bool, groups: int = 50) -> Graph:
    """Every node is active, hubs have thousands of partners, and most edges stay within a group."""
    rng, sources = np.random.default_rng(0), nodes * 3 // 4 if bipartite else nodes
    targets = nodes - sources or nodes
    src, dst = ((size * rng.random(events) ** 3).astype(int) for size in (sources, targets))
    src[rng.choice(events, sources, replace=False)] = np.arange(sources)
    dst = np.where(rng.random(events) < 0.6, dst - dst % groups + src % groups, dst) % targets
    return make_graph(
        src, dst + nodes - targets, np.arange(events), nodes, sources=sources if bipartite else None
    )
