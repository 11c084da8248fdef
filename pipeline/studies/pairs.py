"""Which pairs are scored: all on a small network, and a weighted sample on a large one."""

from typing import NamedTuple

import numpy as np

from pipeline.structure.network import Network, NetworkScorer, distinct
from pipeline.structure.paths import closest_pairs
from tgn_core.data.graph import Ids

NO_PAIRS = np.empty(0, np.int64)
SEARCH_LIMIT = 300_000_000  # links followed in looking for the closest pairs
JACCARD_LIMIT = 20 * SEARCH_LIMIT  # as its best pairs are spread more evenly over the nodes


class WeightedPairs(NamedTuple):
    codes: Ids
    weight: np.ndarray  # how many of the network's pairs each one stands for


def choose_pairs(
    network: Network,
    limit: int,
    rng: np.random.Generator,
    *,
    also: Ids = NO_PAIRS,
    scorer: NetworkScorer | None = None,
) -> WeightedPairs:
    """Every link, the pairs `also`, and the others or about `limit` of them.

    A uniform sample would miss the few pairs that score as high as links do, and they decide both the fit
    and the top of a ranking. So half the sample is a shortlist: pairs of hubs, and the closest pairs by
    `scorer` if it counts paths, else by common neighbours. The other half is uniform, and weighted to stand
    for all the rest.
    """
    if network.pairs - len(network.links) <= limit:
        return WeightedPairs(numbered_pairs(network, np.arange(network.pairs)), np.ones(network.pairs))
    shortlist = _closest(network, limit // 4, scorer, rng), _of_hubs(network, limit // 4)
    certain = distinct(np.concatenate([network.links, also, *shortlist]))
    drawn = random_pairs(network, min(limit // 2, network.pairs - len(certain)), certain, rng)
    weight = (network.pairs - len(certain)) / max(1, len(drawn))
    return WeightedPairs(np.append(certain, drawn), np.repeat([1.0, weight], [len(certain), len(drawn)]))


def numbered_pairs(network: Network, numbers: Ids) -> Ids:
    """The codes of the pairs that stand at those places among all possible ones."""
    first_partner, first_number = _rows(network)
    u = np.searchsorted(first_number, numbers, side="right") - 1
    return u * network.size + first_partner[u] + numbers - first_number[u]


def random_pairs(network: Network, count: int, excluded: Ids, rng: np.random.Generator) -> Ids:
    """Distinct pairs, drawn evenly from those whose codes are not in the ascending `excluded`."""
    (first_partner, first_number), (u, v) = _rows(network), network.ends(excluded)
    free_before = first_number[u] + v - first_partner[u] - np.arange(len(excluded))
    drawn = np.sort(rng.choice(network.pairs - len(excluded), count, replace=False))
    return numbered_pairs(network, drawn + np.searchsorted(free_before, drawn, side="right"))


def _rows(network: Network) -> tuple[Ids, Ids]:
    """For each node that can come first in a pair: its lowest partner, and the place of that pair."""
    first = np.full(network.sources, network.sources) if network.sources else np.arange(1, network.size)
    return first, np.cumsum(network.size - first) - (network.size - first)


def _sides(network: Network) -> list[Ids]:
    """The nodes that can come first in a pair, and second; the busiest lead."""
    nodes = np.argsort(-network.degree, kind="stable")
    return (
        [nodes[nodes < network.sources], nodes[nodes >= network.sources]] if network.sources else [nodes] * 2
    )


def _closest(network: Network, count: int, scorer: NetworkScorer | None, rng: np.random.Generator) -> Ids:
    rows = min(_sides(network), key=len)
    paths = network.paths(discounted=scorer is Network.adamic_adar)
    # The search may stop early: the most paths are at busy nodes, and the highest ratios at quiet ones.
    if relative := scorer is Network.jaccard:
        rows = rng.permutation(rows)
        rows = rows[np.argsort(network.degree[rows], kind="stable")]
    walks = network.degree
    for _ in range(paths.length - 1):
        walks = network.adjacency @ walks
    work = np.minimum(walks[rows], 2 * len(network.links))
    limit = JACCARD_LIMIT if relative else SEARCH_LIMIT
    return closest_pairs(paths, rows[work.cumsum() - work < limit], count, relative, rng)


def _of_hubs(network: Network, count: int) -> Ids:
    """About `count` pairs with the lowest product of their nodes' ranks by degree."""
    first, second = _sides(network)
    reach = np.minimum(int(count / np.log(count + 2)) // np.arange(1, len(first) + 1), len(second))
    u, v = first.repeat(reach), second[np.arange(reach.sum()) - (reach.cumsum() - reach).repeat(reach)]
    return network.codes(u, v)[u != v]
