from dataclasses import replace

import numpy as np
import pytest
import torch

from tests.core.reference import Reference
from tests.graphs import habitual_graph, make_graph, random_graph, small_config
from tgn_core.config import AGGREGATORS, PRESETS, TIME_ENCODINGS
from tgn_core.data.batches import Batcher
from tgn_core.model import attention, layers
from tgn_core.replay import Replay
from tgn_core.trainer import Trainer

each_aggregator = pytest.mark.parametrize("aggregator", AGGREGATORS)
each_preset = pytest.mark.parametrize("preset", PRESETS)


def trained(graph, **settings):
    trainer = Trainer(graph, small_config(learning_rate=0.01, **settings))
    trainer.train_epoch(1)
    return trainer


def all_scores(model, graph):
    return Replay(model, graph).score(graph.src, graph.dst, graph.t)


@each_aggregator
@pytest.mark.parametrize(
    ("shape", "encoding"),
    [
        ({"width": 3}, "learned"),
        ({"width": 0, "times": 10, "directed": False}, "log"),
        ({"width": 1, "times": 40, "sources": 8}, "fixed"),
    ],
)
def test_the_fast_path_equals_the_equations(aggregator, shape, encoding):
    graph = random_graph(events=120, nodes=14, **shape)
    model = trained(graph, preset="paper", aggregator=aggregator, time_encoding=encoding, time_scale=4).result
    torch.manual_seed(0)
    for weight in model.parameters():  # large weights make every input count
        torch.nn.init.normal_(weight, std=0.5)
    reference = Reference(model, graph)
    expected = [reference.score(*event) for event in reference.events[::9]]
    assert np.std(expected) > 0.1
    np.testing.assert_allclose(all_scores(model, graph)[::9], expected, atol=1e-4)


@each_aggregator
@each_preset
def test_training_scores_events_as_evaluation_does(aggregator, preset):
    graph = random_graph(width=2, times=9)
    trainer = Trainer(graph, small_config(preset=preset, aggregator=aggregator, learning_rate=0, dropout=0))
    logits = []
    hook = trainer.model.decoder.register_forward_hook(lambda _, __, output: logits.append(output.detach()))
    trainer.train_epoch(1)
    hook.remove()
    rows = trainer.split.train
    visible = replace(
        graph, src=graph.src[rows], dst=graph.dst[rows], t=graph.t[rows], features=graph.features[rows]
    )
    in_training = torch.cat(logits).view(len(rows), -1)[:, 0]
    np.testing.assert_allclose(in_training, all_scores(trainer.model, visible), atol=1e-5)


@each_aggregator
@each_preset
@pytest.mark.parametrize("times", [9, 60, 2_000])
def test_events_at_or_after_t_never_change_a_score_at_t(aggregator, preset, times):
    graph = random_graph(width=2, times=times, directed=times != 60)
    model, rng = trained(graph, preset=preset, aggregator=aggregator).result, np.random.default_rng(1)
    src, dst = np.divmod(np.arange(400), 20)
    for now in graph.t[rng.integers(graph.num_events, size=4)]:
        expected = Replay(model, graph).score(src, dst, np.full(400, now))
        past = graph.t < now
        for count in 1, 70:
            future = random_graph(count, events=count, width=2, times=2)
            changed = replace(
                graph,
                src=np.append(graph.src[past], future.src),
                dst=np.append(graph.dst[past], future.dst),
                t=np.append(graph.t[past], now + future.t),
                features=np.vstack([graph.features[past], -future.features]),
            )
            np.testing.assert_array_equal(Replay(model, changed).score(src, dst, np.full(400, now)), expected)


@each_preset
def test_nothing_after_the_training_period_reaches_the_weights(preset):
    graph = random_graph(width=2)
    first = trained(graph, preset=preset)
    features = graph.features.copy()
    features[first.split.validation[0] :] *= 100
    second = trained(replace(graph, features=features), preset=preset)
    torch.testing.assert_close(first.result.state_dict(), second.result.state_dict(), rtol=0, atol=0)


@each_preset
@pytest.mark.parametrize("shape", [{}, {"times": 12}, {"sources": 100}, {"times": 100, "directed": False}])
def test_random_edges_cannot_be_predicted(preset, shape):
    trainer = trained(random_graph(events=6_000, nodes=200, width=2, **shape), preset=preset, batch_size=100)
    assert trainer.test()["transductive"]["random"]["auc"] == pytest.approx(0.5, abs=0.04)


def test_habits_can_be_predicted():
    assert trained(habitual_graph()).test()["transductive"]["random"]["auc"] > 0.85


@each_aggregator
@each_preset
def test_the_origin_of_the_clock_changes_nothing(aggregator, preset):
    graph = random_graph(width=1)
    runs = [
        trained(g, preset=preset, aggregator=aggregator) for g in (graph, replace(graph, t=graph.t + 1.7e9))
    ]
    np.testing.assert_array_equal(*(all_scores(run.result, run.graph) for run in runs))
    assert runs[0].test() == runs[1].test()


def test_neighbours_and_edge_features_affect_scores():
    model = trained(random_graph(width=2), preset="paper").result
    # Too few events for a commit: memory stays blank, so only attention can tell these apart.
    graph = make_graph([0, 1, 0], [1, 2, 2], [0, 5, 9], 20, width=2)
    others = replace(graph, features=graph.features + 1), replace(graph, src=np.array([3, 1, 0]))
    for other in others:
        assert abs(all_scores(model, other)[2] - all_scores(model, graph)[2]) > 1e-5


def test_the_units_of_features_do_not_matter():
    graph = random_graph(width=2)
    rescaled = replace(graph, features=graph.features * np.float32([1024, 1 / 1024]))
    np.testing.assert_allclose(*(all_scores(trained(g).result, g) for g in (graph, rescaled)), atol=1e-5)


@each_preset
def test_an_undirected_pair_has_one_score(preset):
    graph = random_graph(directed=False)
    replay = Replay(trained(graph, preset=preset).result, graph)
    expected = replay.score(graph.src, graph.dst, graph.t)
    np.testing.assert_allclose(replay.score(graph.dst, graph.src, graph.t), expected, atol=1e-6)
    flipped = replace(graph, src=graph.dst, dst=graph.src)
    np.testing.assert_allclose(all_scores(replay.model, flipped), expected, atol=1e-5)


def gradients(trainer, steps=5):
    for _, batch in zip(range(steps), trainer.batches(1), strict=False):
        trainer.feed.bind(trainer.step)(batch)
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


@each_aggregator
def test_padding_changes_nothing(aggregator, monkeypatch):
    graph = random_graph(width=2, times=12)
    config = small_config(aggregator=aggregator, dropout=0, learning_rate=0)
    plain = Trainer(graph, config)
    monkeypatch.setattr("tgn_core.trainer.Batcher", lambda *given, **_: Batcher(*given, fixed_shapes=True))
    padded = Trainer(graph, config)
    torch.testing.assert_close(gradients(plain, 9), gradients(padded, 9), rtol=1e-3, atol=1e-6)
    torch.testing.assert_close(plain.memory.state[:-1], padded.memory.state[:-1])
