"""No registered model, and nothing that is fitted for it, can see the future."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from tests import graphs
from tests.graphs import replay_of, small_config
from tgn_core.config import AGGREGATORS, MODELS, PRESETS
from tgn_core.data import taste
from tgn_core.data.history import index_history
from tgn_core.engine.trainer import Trainer
from tgn_core.protocol.baselines import baselines
from tgn_core.protocol.evaluator import Evaluator
from tgn_core.protocol.splits import split_graph

WIDTH = 7  # more than the default passes to memory, so that the projection is used there too
each_model = pytest.mark.parametrize(
    "settings",
    [{"model": name} for name in MODELS if name != "tgn"]
    + [{"preset": preset, "aggregator": name} for preset in PRESETS for name in AGGREGATORS],
    ids=lambda settings: "-".join(settings.values()),
)
SRC, DST = np.divmod(np.arange(400), 20)


@pytest.fixture(autouse=True)
def early_fits(monkeypatch):
    monkeypatch.setattr(taste, "FIRST_FIT", 20)
    monkeypatch.setattr(taste, "GROWTH", 1.4)


def random_graph(*arguments, **options):
    attributes = np.random.default_rng(0).standard_normal((20, 3), np.float32)
    return replace(graphs.random_graph(*arguments, **options), node_features=attributes)


def trained(graph, settings, split=None):
    trainer = Trainer(graph, small_config(learning_rate=0.01, **settings), split=split)
    trainer.train_epoch(1)
    return trainer


def with_another_future(graph, now, count):
    """Other edges, times and features from `now` on."""
    past, future = graph.t < now, random_graph(count, events=count, width=WIDTH, times=2)
    return replace(
        graph,
        src=np.append(graph.src[past], future.src),
        dst=np.append(graph.dst[past], future.dst),
        t=np.append(graph.t[past], now + future.t),
        features=np.vstack([graph.features[past], -100 * future.features]),
    )


@each_model
@pytest.mark.parametrize("times", [9, 60, 2_000])
def test_events_at_or_after_t_never_change_a_score_at_t(settings, times):
    graph = random_graph(width=WIDTH, times=times, directed=times != 60)
    trainer, rng = trained(graph, settings), np.random.default_rng(1)
    for now in graph.t[rng.integers(graph.num_events, size=3)]:
        expected = replay_of(trainer, graph).score(SRC, DST, np.full(400, now))
        for count in 1, 70:
            changed = replay_of(trainer, with_another_future(graph, now, count))
            np.testing.assert_array_equal(changed.score(SRC, DST, np.full(400, now)), expected)


@each_model
def test_nothing_after_the_training_period_reaches_the_weights_or_what_is_fitted(settings):
    graph = random_graph(width=WIDTH)
    graph = replace(graph, dst=np.where(graph.dst == graph.src, (graph.src + 1) % 20, graph.dst))
    first = trained(graph, settings)
    start = first.split.validation[0]
    changed = with_another_future(graph, graph.t[start], graph.num_events - start)
    assert (changed.src == changed.dst).any()  # even the first self-loop must go unnoticed
    second = trained(changed, settings, first.split)
    torch.testing.assert_close(first.ema_model.state_dict(), second.ema_model.state_dict(), rtol=0, atol=0)
    np.testing.assert_equal(first.builder.fitted, second.builder.fitted)


@pytest.mark.parametrize("protocol", ["strict", "tgb"])
def test_the_baselines_see_no_future(protocol):
    graph = random_graph(width=WIDTH, times=60)
    split, found = split_graph(graph), []
    now = graph.t[split.test[20]]
    for each in graph, with_another_future(graph, now, (graph.t >= now).sum()):
        rules = baselines(Evaluator(each, split, split.test, protocol, index_history(each)))
        found.append({name: rule(SRC, DST, np.full(400, now)) for name, rule in rules.items()})
    np.testing.assert_equal(*found)
