"""Partners for the weeks ahead, where a model ranks those of the very next event.

A model leans on what a node did last. Its best suggestions are therefore weighed by how well they fit all
of the node's partners, in a truncated SVD of who has met whom (PureSVD).
"""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.linalg import svds

from tgn_core.data.graph import Graph, Ids
from tgn_core.runs.ranking import Question, Ranking

SHORTLIST = 200  # of the model's suggestions for each node
FACTORS = 16
FLOOR = 0.1  # the weight of a partner that does not fit at all, beside 1 for the one that fits best
POPULARITY_POWER = 2  # a node without partners goes by how many others have met each
NO_FIT = 1e-6  # below this, a fit is only rounding


def by_lasting_taste(graph: Graph, nodes: Ids, shortlist: Ranking, question: Question) -> Ranking:
    """The top of the shortlist, once each partner's odds are multiplied by its weight."""
    events = slice(np.searchsorted(graph.t, question.at))
    ends = np.stack([graph.src[events], graph.dst[events]])[:: 1 if question.side == "source" else -1]
    if not (graph.directed or graph.bipartite):
        ends = np.hstack([ends, ends[::-1]])
    met = csr_array((np.ones(ends.shape[1]), tuple(ends)), shape=(graph.num_nodes,) * 2).sign()
    start = np.random.default_rng(0).random(graph.num_nodes)
    factors = svds(met, min(FACTORS, graph.num_nodes - 1), v0=start)[2].T

    row, _, partner, logit = shortlist
    fit = sum(
        taste[row] * factor[partner]
        for taste, factor in zip((met[nodes] @ factors).T, factors.T, strict=True)
    )
    fit = np.where(met.sum(axis=1)[nodes[row]] > 0, fit, met.sum(axis=0)[partner] ** POPULARITY_POWER)
    best = np.zeros(len(nodes))
    np.maximum.at(best, row, fit)
    share = np.divide(np.maximum(fit, 0), best[row], out=np.ones(len(row)), where=best[row] > NO_FIT)
    logit = logit + np.log(FLOOR + (1 - FLOOR) * share).astype(np.float32)
    order = np.lexsort((-logit, row))
    rank = np.arange(1, len(row) + 1) - np.searchsorted(row[order], row[order])
    kept = order[rank <= question.top]
    return Ranking(row[kept], rank[rank <= question.top], partner[kept], logit[kept])
