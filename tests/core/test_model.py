from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch

from tests.core.reference import Reference
from tests.graphs import habitual_graph, make_graph, random_graph, replay_of, scores_on_test, small_config
from tgn_core.config import AGGREGATORS, PRESETS, TIME_ENCODINGS
from tgn_core.data import taste
from tgn_core.engine import trainer as engine
from tgn_core.engine.trainer import Trainer
from tgn_core.models import layers
from tgn_core.models.tgn import attention

each_aggregator = pytest.mark.parametrize("aggregator", AGGREGATORS)
each_preset = pytest.mark.parametrize("preset", PRESETS)


def trained(graph, **settings):
    trainer = Trainer(graph, small_config(learning_rate=0.01, **settings))
    trainer.train_epoch(1)
    return trainer


def all_scores(trainer, graph):
    return replay_of(trainer, graph).score(graph.src, graph.dst, graph.t)


@each_aggregator
@pytest.mark.parametrize(
    ("shape", "encoding", "ends"),
    [
        ({"width": 3}, "learned", "both"),
        ({"width": 0, "times": 10, "directed": False}, "log", "source"),
        ({"width": 1, "times": 40, "sources": 8}, "fixed", "both"),
    ],
)
def test_the_fast_path_equals_the_equations(aggregator, shape, encoding, ends):
    graph = random_graph(events=120, nodes=14, **shape)
    settings = {"aggregator": aggregator, "time_encoding": encoding, "time_scale": 4, "attention": ends}
    model = (trainer := trained(graph, preset="paper", **settings)).ema_model
    torch.manual_seed(0)
    for weight in model.parameters():  # large weights make every input count
        torch.nn.init.normal_(weight, std=0.5)
    reference = Reference(model, graph)
    expected = [reference.score(*event) for event in reference.events[::9]]
    assert np.std(expected) > 0.1
    np.testing.assert_allclose(all_scores(trainer, graph)[::9], expected, atol=1e-4)


@each_aggregator
@each_preset
def test_training_scores_events_as_evaluation_does(aggregator, preset, monkeypatch):
    monkeypatch.setattr(taste, "FIRST_FIT", 30)
    graph = random_graph(width=6, times=9)
    trainer = Trainer(graph, small_config(preset=preset, aggregator=aggregator, learning_rate=0, dropout=0))
    logits, link_loss = [], engine.link_loss
    monkeypatch.setattr(
        engine, "link_loss", lambda found, *rest: logits.append(found.detach()) or link_loss(found, *rest)
    )
    trainer.train_epoch(1)
    rows = trainer.split.train
    visible = replace(
        graph, src=graph.src[rows], dst=graph.dst[rows], t=graph.t[rows], features=graph.features[rows]
    )
    np.testing.assert_allclose(torch.cat(logits)[:, 0], all_scores(trainer, visible), atol=1e-5)


@each_preset
@pytest.mark.parametrize("shape", [{}, {"times": 12}, {"sources": 100}, {"times": 100, "directed": False}])
def test_random_edges_cannot_be_predicted(preset, shape):
    trainer = trained(random_graph(events=6_000, nodes=200, width=2, **shape), preset=preset, batch_size=100)
    assert scores_on_test(trainer)["transductive"]["random"]["auc"] == pytest.approx(0.5, abs=0.04)


def test_habits_can_be_predicted():
    assert scores_on_test(trained(habitual_graph()))["transductive"]["random"]["auc"] > 0.85


@each_aggregator
@each_preset
def test_the_origin_of_the_clock_changes_nothing(aggregator, preset):
    graph = random_graph(width=1)
    runs = [
        trained(g, preset=preset, aggregator=aggregator) for g in (graph, replace(graph, t=graph.t + 1.7e9))
    ]
    np.testing.assert_array_equal(*(all_scores(run, run.graph) for run in runs))
    assert scores_on_test(runs[0]) == scores_on_test(runs[1])


def test_neighbours_and_edge_features_affect_scores():
    model = trained(random_graph(width=2), preset="paper")
    # Too few events for an update: memory stays blank, so only attention can tell these apart.
    graph = make_graph([0, 1, 0], [1, 2, 2], [0, 5, 9], 20, width=2)
    others = replace(graph, features=graph.features + 1), replace(graph, src=np.array([3, 1, 0]))
    for other in others:
        assert abs(all_scores(model, other)[2] - all_scores(model, graph)[2]) > 1e-5


def test_the_units_of_features_do_not_matter():
    graph = random_graph(width=2)
    rescaled = replace(graph, features=graph.features * np.float32([1024, 1 / 1024]))
    np.testing.assert_allclose(*(all_scores(trained(g), g) for g in (graph, rescaled)), atol=1e-5)


@each_preset
def test_an_undirected_pair_has_one_score(preset):
    graph = random_graph(directed=False)
    replay = replay_of(trainer := trained(graph, preset=preset), graph)
    expected = replay.score(graph.src, graph.dst, graph.t)
    np.testing.assert_allclose(replay.score(graph.dst, graph.src, graph.t), expected, atol=1e-6)
    flipped = replace(graph, src=graph.dst, dst=graph.src)
    np.testing.assert_allclose(all_scores(trainer, flipped), expected, atol=1e-5)


def gradients(trainer, steps=5):
    for _, batch in zip(range(steps), trainer.batches(1), strict=False):
        trainer.run_step(batch)
    return {
        name: weight.grad.cpu() for name, weight in trainer.model.named_parameters() if weight.requires_grad
    }


@each_preset
def test_every_weight_gets_a_gradient(preset):
    found = gradients(Trainer(random_graph(width=2), small_config(preset=preset, aggregator="mlp")))
    assert {"gru.weight_ih", "gru.weight_hh", "aggregator.mlp.0.weight"} <= found.keys()
    assert [name for name, gradient in found.items() if not gradient.abs().max() > 0] == []


@pytest.mark.parametrize("encoding", TIME_ENCODINGS)
@pytest.mark.parametrize("width", [0, 5])
def test_the_fused_kernel_has_the_gradients_of_autograd(encoding, width, monkeypatch):
    graph, config = (
        random_graph(width=width),
        small_config(time_encoding=encoding, learning_rate=0, dropout=0.3),
    )
    monkeypatch.setattr(attention, "KEY_VALUES_AT_ONCE", 1_000)
    found = []
    for pool in attention.fused_pool, attention.tensor_pool:
        monkeypatch.setattr(attention, "fused_pool", pool)
        torch.manual_seed(0)
        found.append(gradients(Trainer(graph, config)))
    torch.testing.assert_close(*found, rtol=1e-3, atol=1e-7)


@each_preset
def test_onednn_has_the_gradients_of_autograd(preset, monkeypatch):
    found = []
    for threshold in 0, np.inf:
        monkeypatch.setattr(layers, "WORTH_IT", threshold)
        config = small_config(preset=preset, aggregator="mlp", learning_rate=0, dropout=0)
        found.append(gradients(Trainer(random_graph(width=3), config)))
    torch.testing.assert_close(*found, rtol=1e-3, atol=1e-6)


def test_without_torchs_private_operator_only_speed_is_lost(monkeypatch):
    monkeypatch.setattr(layers, "WORTH_IT", 0)
    config = small_config(learning_rate=0, dropout=0)
    expected = gradients(Trainer(random_graph(), config))
    monkeypatch.setattr(layers, "onednn", cache(layers.onednn.__wrapped__))
    monkeypatch.setattr(torch.ops, "mkldnn", object())
    torch.testing.assert_close(gradients(Trainer(random_graph(), config)), expected, rtol=1e-3, atol=1e-6)
    assert not layers.onednn()


@each_aggregator
def test_padding_changes_nothing(aggregator):
    graph = random_graph(width=2, times=12)
    config = small_config(aggregator=aggregator, dropout=0, learning_rate=0)
    plain = Trainer(graph, config)
    padded = Trainer(graph, config)
    padded.loader.builder.fixed_shapes = True
    torch.testing.assert_close(gradients(plain, 9), gradients(padded, 9), rtol=1e-3, atol=1e-6)
    torch.testing.assert_close(plain.state["memory"][:-1], padded.state["memory"][:-1])
