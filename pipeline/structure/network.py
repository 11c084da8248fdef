"""A network without time, direction, repeats or self-loops, and what is measured on it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import networkx as nx
import numpy as np
from scipy import sparse

from pipeline.structure.paths import Paths, jaccard_ratio, path_sums, sums_by_lookup
from tgn_core.data.graph import Graph, Ids, Mask
from tgn_core.support.errors import TgnError
from tgn_core.support.progress import log

DAMPING = 0.85
LOOKUP_COST = 20  # of finding whether two nodes are linked, in steps of a walk
PAGERANK_TOLERANCE = 1e-7  # on the sum of all changes
COMPILED_LOUVAIN_FROM = 20_000  # links. It is 20 times as fast, but networkx does fewer before it has loaded.


@dataclass(frozen=True, eq=False)
class Network:
    """Nodes are numbered from 0, sources first. The pair (u, v) with u < v has the code u * size + v."""

    links: Ids  # codes, ascending
    keys: np.ndarray  # [nodes], the original ids
    sources: int | None  # how many nodes are on the source side, if there are sides
    community: Ids  # [nodes], 0 for the largest

    @classmethod
    def of(cls, graph: Graph, events: slice = slice(None), seed: int = 0) -> tuple[Self, Ids]:
        """The network of those events with its Louvain communities, and its nodes' numbers in `graph`."""
        ends = np.stack([graph.src[events], graph.dst[events]])
        nodes, ends = np.unique(ends[:, ends[0] != ends[1]], return_inverse=True)
        if not len(nodes):
            raise TgnError("There is no edge between two different nodes to learn from. Use more data.")
        sources = None if graph.is_destination is None else int((~graph.is_destination[nodes]).sum())
        links = distinct(ends.min(axis=0) * len(nodes) + ends.max(axis=0))
        network = cls(links, graph.keys[nodes], sources, np.zeros_like(nodes))
        log.info(f"Finding communities among {len(nodes):,} nodes and {len(links):,} links")
        network._find_communities(seed)
        return network, nodes

    def _find_communities(self, seed: int) -> None:
        if len(self.links) < COMPILED_LOUVAIN_FROM:
            groups = nx.community.louvain_communities(self.to_networkx(), seed=seed)
            for number, group in enumerate(sorted(groups, key=len, reverse=True)):
                self.community[list(group)] = number
        else:
            from sknetwork.clustering import Louvain

            tolerances = {"tol_optimization": 1e-6, "tol_aggregation": 1e-6}
            louvain = Louvain(shuffle_nodes=True, random_state=seed, return_probs=False, **tolerances)
            self.community[:] = louvain.fit_predict(sparse.csr_matrix(self.adjacency))

    def to_networkx(self) -> nx.Graph:
        graph = nx.empty_graph(self.size)
        graph.add_edges_from(np.column_stack(self.ends(self.links)).tolist())
        return graph

    @property
    def size(self) -> int:
        return len(self.keys)

    @property
    def pairs(self) -> int:
        """How many links there could be."""
        return self.sources * (self.size - self.sources) if self.sources else self.size * (self.size - 1) // 2

    def codes(self, u: Ids, v: Ids) -> Ids:
        return np.minimum(u, v) * self.size + np.maximum(u, v)

    def ends(self, codes: Ids) -> tuple[Ids, Ids]:
        return np.divmod(codes, self.size)

    def is_link(self, codes: Ids) -> Mask:
        return among(codes, self.links)

    @cached_property
    def adjacency(self) -> sparse.csr_array:
        u, v = self.ends(self.links)
        entries = np.ones(2 * len(u)), (np.append(v, u), np.append(u, v))
        return sparse.csr_array(entries, shape=(self.size, self.size))

    @cached_property
    def degree(self) -> Ids:
        return np.bincount(np.concatenate(self.ends(self.links)), minlength=self.size)

    @cached_property
    def pagerank(self) -> np.ndarray:
        """By power iteration, as networkx's own would first have to convert the graph at every step."""
        rank, change, share = self.degree / self.degree.sum(), 1.0, DAMPING / np.maximum(self.degree, 1)
        while change > PAGERANK_TOLERANCE:
            passed = self.adjacency @ (rank * share)
            passed += (1 - passed.sum()) / self.size
            rank, change = passed, np.abs(passed - rank).sum()
        return rank

    @property
    def modularity(self) -> float:
        u, v = self.ends(self.links)
        shares = np.bincount(self.community, self.degree) / self.degree.sum()
        return float(np.mean(self.community[u] == self.community[v]) - shares @ shares)

    @property
    def gini(self) -> float:
        """Of the degrees: 0 if all are equal, near 1 if one node has all the links."""
        signed_ranks = 2 * np.arange(self.size) - self.size + 1
        return float(signed_ranks @ np.sort(self.degree) / (self.size * self.degree.sum()))

    def paths(self, discounted: bool = False) -> Paths:
        """`discounted` gives Adamic and Adar's weights; otherwise paths are counted."""
        weight = 1 / np.log(np.maximum(self.degree, 2)) if discounted else np.ones(self.size)
        rows = self.adjacency.indptr.astype(np.int64), self.adjacency.indices.astype(np.int64)
        return Paths(*rows, weight, 3 if self.sources else 2)

    def common_neighbours(self, u: Ids, v: Ids) -> np.ndarray:
        """In a bipartite network, the paths of length three."""
        return self._path_sums(u, v, discounted=False)

    def adamic_adar(self, u: Ids, v: Ids) -> np.ndarray:
        return self._path_sums(u, v, discounted=True)

    def jaccard(self, u: Ids, v: Ids) -> np.ndarray:
        common = self.common_neighbours(u, v)
        return jaccard_ratio(common, self.degree[u], self.degree[v], 3 if self.sources else 2)

    def preferential_attachment(self, u: Ids, v: Ids) -> np.ndarray:
        return self.degree[u] * self.degree[v]

    def _path_sums(self, u: Ids, v: Ids, discounted: bool) -> np.ndarray:
        paths, sums, (u, v) = self.paths(discounted), np.empty(len(u)), np.asarray([u, v])
        # A pair costs the degree of its second node, and a share in a walk from the first. With sides that
        # walk has two links, and from a neighbour of a hub it reaches all of the hub's other neighbours.
        walk = (
            self.adjacency @ self.degree / np.maximum(self.degree, 1) if self.sources else np.ones(self.size)
        )
        saving = self.degree - walk
        start = np.where(saving[u] >= saving[v], u, v)
        end = u + v - start
        beside_hubs = walk[start] > LOOKUP_COST * np.maximum(1, self.degree[u] * self.degree[v])
        sums[beside_hubs] = sums_by_lookup(paths, start[beside_hubs], end[beside_hubs])
        rest = np.flatnonzero(~beside_hubs)
        rest = rest[np.argsort(start[rest].astype(np.min_scalar_type(self.size)), kind="stable")]
        sums[rest] = path_sums(paths, start[rest], end[rest])
        return sums


type NetworkScorer = Callable[[Network, Ids, Ids], np.ndarray]  # for each pair (u, v); higher is likelier


def distinct(codes: Ids) -> Ids:
    """`np.unique`, which hashes, takes many times longer on millions of integers."""
    codes = np.sort(codes)
    return codes[np.diff(codes, prepend=-1) > 0]


def among(codes: Ids, ascending: Ids) -> Mask:
    return np.append(ascending, -1)[np.searchsorted(ascending, codes)] == codes
