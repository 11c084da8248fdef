"""The measures against networkx and brute force."""

from collections import Counter
from dataclasses import replace
from itertools import combinations, pairwise
from math import log, prod

import networkx as nx
import numpy as np
import pytest
from scipy.special import expit

from pipeline.structure.network import Network
from pipeline.structure.paths import path_sums
from pipeline.studies.pairs import choose_pairs, numbered_pairs, random_pairs
from pipeline.studies.predictor import PLAIN_SCORES, Predictor
from tests.graphs import clustered_graph, make_graph

each_kind = pytest.mark.parametrize("kind", ["undirected", "directed", "bipartite"])


def network_of(kind, seed=0, **size):
    return Network.of(clustered_graph(seed, kind=kind, **{"nodes": 40, "events": 150} | size))[0]


def all_pairs(network):
    side = np.arange(network.size) < (network.sources or 0)
    pairs = [(u, v) for u, v in combinations(range(network.size), 2) if side[u] != side[v] or not side.any()]
    return np.array(pairs).T


def test_direction_repeats_and_self_loops_are_dropped():
    network, nodes = Network.of(make_graph([4, 1, 4, 3, 4], [1, 4, 1, 3, 2], range(5), 5))
    assert (nodes.tolist(), network.keys.tolist()) == ([1, 2, 4], ["n1", "n2", "n4"])
    assert sorted(network.to_networkx().edges) == [(0, 2), (1, 2)]


@each_kind
def test_node_measures_match_networkx(kind):
    network = network_of(kind)
    network = replace(network, links=network.links[network.degree[0] :])  # node 0 is left alone
    graph = network.to_networkx()
    degree = np.array([count for _, count in graph.degree])
    groups = [np.flatnonzero(network.community == number) for number in range(network.community.max() + 1)]
    assert degree[0] == 0 and network.degree.tolist() == degree.tolist()
    assert network.pagerank == pytest.approx(
        [*nx.pagerank(graph, tol=1e-11, max_iter=999).values()], abs=1e-6
    )
    assert network.modularity == pytest.approx(nx.community.modularity(graph, groups))
    assert network.gini == pytest.approx(np.abs(degree[:, None] - degree).mean() / (2 * degree.mean()))


@pytest.mark.parametrize("seed", range(3))
def test_plain_scores_match_networkx(seed):
    network = network_of("directed", seed)
    graph, (u, v) = network.to_networkx(), all_pairs(network)
    pairs = list(zip(u.tolist(), v.tolist(), strict=True))
    expected = {
        "common-neighbours": [(a, b, len(nx.common_neighbors(graph, a, b))) for a, b in pairs],
        "jaccard": nx.jaccard_coefficient(graph, pairs),
        "adamic-adar": nx.adamic_adar_index(graph, pairs),
        "preferential-attachment": nx.preferential_attachment(graph, pairs),
    }
    for name, scorer in PLAIN_SCORES.items():
        assert scorer(network, u, v) == pytest.approx([score for *_, score in expected[name]])
        assert scorer(network, v, u) == pytest.approx(scorer(network, u, v))


@pytest.mark.parametrize(("seed", "lookup_cost"), [(0, 0), (1, 0.2), (2, 999)])
def test_bipartite_scores_count_simple_paths_of_three_links(seed, lookup_cost, monkeypatch):
    monkeypatch.setattr("pipeline.structure.network.LOOKUP_COST", lookup_cost)
    network = network_of("bipartite", seed)
    graph, (u, v) = network.to_networkx(), all_pairs(network)
    inner = [
        [path[1:-1] for path in nx.all_simple_paths(graph, a, b, 3) if len(path) == 4]
        for a, b in zip(u, v, strict=True)
    ]
    discounted = [
        sum(prod(1 / log(graph.degree[node]) for node in path) for path in paths) for paths in inner
    ]
    assert network.common_neighbours(u, v).tolist() == [*map(len, inner)]
    assert network.adamic_adar(u, v) == pytest.approx(discounted)
    assert network.jaccard(u, v) * network.degree[u] * network.degree[v] == pytest.approx([*map(len, inner)])


def with_hubs(users, items):
    """Every user has item 0 and one other, and user 0 has every item."""
    others = np.random.default_rng(0).integers(1, items, users)
    u = np.concatenate([np.arange(users), np.arange(users), np.zeros(items, int)])
    v = users + np.concatenate([np.zeros(users, int), others, np.arange(items)])
    size = users + items
    return Network(np.unique(u * size + v), np.arange(size), users, np.arange(size) % 3)


def test_no_walk_passes_through_a_hub_for_each_of_its_neighbours(monkeypatch):
    def counted(paths, u, v):
        steps.append((network.adjacency @ network.degree)[np.unique(u)].sum() + network.degree[v].sum())
        return path_sums(paths, u, v)

    network, steps = with_hubs(10_000, 4_000), []
    monkeypatch.setattr("pipeline.structure.network.path_sums", counted)
    codes = np.append(network.links, random_pairs(network, 20_000, network.links, np.random.default_rng(0)))
    network.common_neighbours(*network.ends(codes))
    assert steps[0] < 100 * len(codes)


@pytest.mark.filterwarnings("error")
def test_the_fit_converges_beside_a_hub(monkeypatch):
    monkeypatch.setattr("pipeline.studies.pairs.SEARCH_LIMIT", 10**6)
    network, rng = with_hubs(500_000, 1_000), np.random.default_rng(0)
    network = replace(network, links=network.links[rng.random(len(network.links)) < 0.5])
    predictor, pairs = Predictor(network), choose_pairs(network, 100_000, rng)
    predictor.fit(network, pairs)
    chances = expit(predictor.score(network, *network.ends(pairs.codes)))
    assert np.average(chances, weights=pairs.weight) == pytest.approx(
        len(network.links) / network.pairs, abs=1e-4
    )


@each_kind
def test_random_pairs_are_drawn_evenly_from_the_rest(kind):
    network, rng = network_of(kind, nodes=16, events=30), np.random.default_rng(0)
    codes = network.codes(*all_pairs(network))
    assert numbered_pairs(network, np.arange(network.pairs)).tolist() == codes.tolist()
    rest = np.setdiff1d(codes, network.links).tolist()
    assert random_pairs(network, len(rest), network.links, rng).tolist() == rest
    drawn = Counter(
        code for _ in range(600) for code in random_pairs(network, len(rest) // 2, network.links, rng)
    )
    assert 240 < min(drawn.values()) <= max(drawn.values()) < 360


@each_kind
@pytest.mark.parametrize("name", PLAIN_SCORES)
def test_a_sample_stands_for_all_pairs_and_holds_the_best(kind, name):
    network, scorer = network_of(kind, nodes=400, events=2_000), PLAIN_SCORES[name]
    codes, weight = choose_pairs(network, 6_000, np.random.default_rng(0), scorer=scorer)
    assert len(codes) < network.pairs / 3 and all(a < b for a, b in pairwise(sorted(codes)))
    assert weight.sum() == pytest.approx(network.pairs)
    assert weight[network.is_link(codes)].tolist() == [1] * len(network.links)

    def best(codes):
        return np.sort(scorer(network, *network.ends(codes[~network.is_link(codes)])))[-30:]

    assert best(codes) == pytest.approx(best(network.codes(*all_pairs(network))))


@each_kind
def test_the_louvain_of_large_networks_is_as_good_and_as_repeatable(kind, monkeypatch):
    expected = network_of(kind, nodes=400, events=3_000)
    monkeypatch.setattr("pipeline.structure.network.COMPILED_LOUVAIN_FROM", 0)
    found, again = (network_of(kind, nodes=400, events=3_000) for _ in range(2))
    assert found.modularity == pytest.approx(expected.modularity, abs=0.01)
    assert (np.diff(np.bincount(found.community)) <= 0).all()
    np.testing.assert_array_equal(found.community, again.community)
