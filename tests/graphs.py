"""Small invented graphs."""

import numpy as np

from tgn_core.config import TrainConfig
from tgn_core.data.graph import Graph


def make_graph(src, dst, t, nodes, *, width=0, sources=None, directed=True, seed=0):
    features = np.random.default_rng(seed).normal(3, 2, (len(t), width)).astype(np.float32)
    keys = np.array([f"n{node}" for node in range(nodes)], object)
    is_destination = None if sources is None else np.arange(nodes) >= sources
    src, dst = np.asarray(src, np.int64), np.asarray(dst, np.int64)
    return Graph(src, dst, np.asarray(t, np.float64), features, keys, is_destination, directed)


def random_graph(seed=0, *, events=300, nodes=20, times=None, sources=None, **options):
    """Edges with no structure at all. Few `times` give heavy ties."""
    rng = np.random.default_rng(seed)
    src, dst = rng.integers(sources or nodes, size=events), rng.integers(sources or 0, nodes, size=events)
    t = np.sort(rng.integers(times or 3 * events, size=events))
    return make_graph(src, dst, t, nodes, sources=sources, seed=seed, **options)


def habitual_graph(seed=0, *, events=2_000, nodes=60, **options):
    """Each node mostly returns to one partner."""
    rng = np.random.default_rng(seed)
    src = rng.integers(nodes, size=events)
    dst = np.where(rng.random(events) < 0.85, rng.permutation(nodes)[src], rng.integers(nodes, size=events))
    return make_graph(src, dst, np.cumsum(rng.integers(30, size=events)), nodes, seed=seed, **options)


def clustered_graph(seed=0, *, nodes=60, events=700, groups=4, kind="undirected"):
    """Most edges stay within a group, and some nodes are far busier than others."""
    rng = np.random.default_rng(seed)
    size = nodes // groups // (2 if kind == "bipartite" else 1)
    group = rng.integers(groups, size=events)
    other = np.where(rng.random(events) < 0.85, group, rng.integers(groups, size=events))
    src, dst = ((size * rng.random(events) ** 2).astype(int) * groups + side for side in (group, other))
    if kind == "bipartite":
        src[0] = size * groups - 1  # the last source marks where the destinations begin
        return make_graph(src, dst + size * groups, np.arange(events), nodes, sources=size * groups)
    return make_graph(src, dst, np.arange(events), nodes, directed=kind == "directed")


def taste_graph(seed=0, *, users=300, items=200, genres=10, each=8):
    """Each user takes a few items of one genre, and none twice."""
    rng = np.random.default_rng(seed)
    picks = [
        rng.choice(items // genres, each, replace=False) * genres + user % genres for user in range(users)
    ]
    order = rng.permutation(users * each)
    src, dst = np.arange(users).repeat(each)[order], users + np.concatenate(picks)[order]
    return make_graph(src, dst, np.arange(len(src)), users + items, sources=users)


def small_config(**settings):
    return TrainConfig.of({"memory_dim": 8, "time_dim": 6, "neighbours": 4, "batch_size": 16} | settings)


def replay_of(trained, graph):
    """A trainer's or a run's model, and all that was fitted with it, on another graph."""
    from tgn_core.engine.feed import Feed
    from tgn_core.engine.replay import Replay
    from tgn_core.inputs.builder import InputBuilder

    known = trained.replay.builder
    builder = InputBuilder(graph, known.inputs, known.batch_size, known.fitted)
    return Replay(trained.replay.model, builder, Feed(builder.features))


def scores_on_test(trainer):
    """A trainer's AP and AUC on the test period."""
    from tgn_core.protocol.evaluator import Evaluator

    trainer.replay.rewind()
    evaluator = Evaluator(trainer.graph, trainer.split, trainer.split.test, trainer.config.protocol)
    return evaluator.classify(trainer.replay.score)
