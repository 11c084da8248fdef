"""Every way to run a step gives the plain CPU's numbers. Those marked `cuda` need a GPU."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from tests.core.recorded_graphs import RecordedGraph, pretend_the_cpu_has_graphs
from tests.graphs import habitual_graph, random_graph, small_config
from tgn_core import TgnError, feed
from tgn_core.config import AGGREGATORS
from tgn_core.data.batches import named_arrays
from tgn_core.trainer import Trainer

each_model = pytest.mark.parametrize(
    ("aggregator", "preset"), list(zip(AGGREGATORS, ["paper", "default", "default", "paper"], strict=True))
)
each_way = pytest.mark.parametrize(
    ("device", "cuda_graphs", "streamed"),
    [
        pytest.param(device, graphs, streamed, marks=[pytest.mark.cuda] * (device == "cuda"))
        for device in ("cpu", "cuda")
        for graphs in (False, True)
        for streamed in (False, True)
        if graphs or streamed or device == "cuda"
    ],
)


@pytest.fixture
def trainer_of(device, cuda_graphs, streamed, monkeypatch):
    def make(graph, config):
        if device == "cpu" and cuda_graphs:
            pretend_the_cpu_has_graphs(monkeypatch)
        if streamed:
            monkeypatch.setattr(feed, "fits", lambda features, device: False)
        return Trainer(graph, config, torch.device(device), cuda_graphs=cuda_graphs)

    return make


def history_of(trainer):
    """The losses of two epochs, and after each the scores and embeddings of all events."""
    graph, found = trainer.graph, []
    for epoch in 1, 2:
        found.append(trainer.train_epoch(epoch)["loss"])
        trainer.replay.rewind()
        found.append(trainer.replay.score(graph.src, graph.dst, graph.t))
        found.append(trainer.replay.embed(graph.dst, graph.t))
    return found


@each_way
@each_model
def test_training_and_scoring_equal_the_cpu(aggregator, preset, trainer_of, device, cuda_graphs):
    graph = random_graph(width=3, events=260)
    graph = replace(graph, t=np.where((graph.t > 200) & (graph.t < 400), 200, graph.t))  # a second shape
    config = small_config(
        preset=preset, aggregator=aggregator, dropout=0, learning_rate=0.003, learning_rate_decay=0.01
    )
    expected = history_of(Trainer(graph, config))
    assert np.abs(expected[1] - expected[4]).max() > 0.01
    for found, wanted in zip(history_of(trainer_of(graph, config)), expected, strict=True):
        np.testing.assert_allclose(found, wanted, atol=2e-5 if device == "cpu" else 2e-3)
    if device == "cpu" and cuda_graphs:
        assert RecordedGraph.replays > 80


@each_way
def test_with_dropout_scores_equal_the_cpu_within_noise(trainer_of):
    graph, config, scores = habitual_graph(width=2), small_config(batch_size=50, learning_rate=0.01), []
    for make in Trainer, trainer_of:
        trainer = make(graph, config)
        trainer.train_epoch(1)
        scores.append(trainer.test()["transductive"]["random"]["auc"])
    assert scores[0] > 0.85
    assert scores[1] == pytest.approx(scores[0], abs=0.02)


@each_model
@pytest.mark.parametrize("streamed", [False, True])
def test_steps_run_on_the_meta_device_with_one_shape(aggregator, preset, streamed, monkeypatch):
    """A meta tensor has no values, so a step that read one on the host would fail."""
    monkeypatch.setattr(feed, "fits", lambda features, device: not streamed)
    graph, config = random_graph(width=2), small_config(preset=preset, aggregator=aggregator)
    trainer = Trainer(graph, config, torch.device("meta"))
    batches, replay = list(trainer.batches(1)), trainer.replay
    assert len({tuple(array.shape for _, array in named_arrays(batch)) for batch in batches}) == 1
    assert all(trainer.feed.bind(trainer.step)(batch).is_meta for batch in batches[:2])
    replay.seek(graph.t[40])
    assert replay._score(batches[0].pairs).is_meta


def test_graphs_are_refused_without_a_gpu():
    with pytest.raises(TgnError, match="--cuda-graphs needs a CUDA device"):
        Trainer(random_graph(), small_config(), cuda_graphs=True)
