"""Every way to run a step gives the plain CPU's numbers. Those marked `cuda` need a GPU."""

from dataclasses import replace
from itertools import chain, islice

import numpy as np
import pytest
import torch

from tests.core.recorded_graphs import RecordedGraph, pretend_the_cpu_has_graphs
from tests.graphs import habitual_graph, random_graph, scores_on_test, small_config
from tgn_core import TgnError
from tgn_core.config import AGGREGATORS
from tgn_core.engine import feed, loader
from tgn_core.engine.trainer import Trainer
from tgn_core.inputs.batches import named_arrays
from tgn_core.inputs.blocks import step_of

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
        scores.append(scores_on_test(trainer)["transductive"]["random"]["auc"])
    assert scores[0] > 0.85
    assert scores[1] == pytest.approx(scores[0], abs=0.02)


@each_model
@pytest.mark.parametrize("streamed", [False, True])
def test_steps_run_on_the_meta_device(aggregator, preset, streamed, monkeypatch):
    """A meta tensor has no values, so a step that read one on the host would fail."""
    monkeypatch.setattr(feed, "fits", lambda features, device: not streamed)
    graph, config = random_graph(width=2), small_config(preset=preset, aggregator=aggregator)
    trainer = Trainer(graph, config, torch.device("meta"))
    assert all(trainer.run_step(batch).is_meta for batch in islice(trainer.batches(1), 2))
    replay = trainer.replay
    replay.seek(graph.t[40])
    assert replay._score(replay.feed.prepare(trainer.loader.block(1, 0).pairs)[0]).is_meta


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_a_few_graphs_serve_the_whole_run(preset, monkeypatch):
    pretend_the_cpu_has_graphs(monkeypatch)
    config = small_config(preset=preset, batch_size=100, dropout=0)
    trainer = Trainer(habitual_graph(events=1_500), config, cuda_graphs=True)
    for epoch in 1, 2, 3, 4:
        trainer.train_epoch(epoch)
    assert 1 <= RecordedGraph.captures <= 3
    assert RecordedGraph.replays >= 4 * trainer.loader.num_steps - 6


def test_the_validation_cache_counts_the_features_that_steps_bring(monkeypatch):
    monkeypatch.setattr(feed, "fits", lambda *_: False)
    monkeypatch.setattr("tgn_core.engine.trainer.VALIDATION_CACHE", 2**20)
    graph = random_graph(width=1_000)
    replay = Trainer(graph, small_config(preset="paper")).replay
    for event in range(200, 300):
        replay.score(graph.src[[event]], graph.dst[[event]], graph.t[[event]])
    assert 2**19 < sum(step.features.nbytes for (step,) in replay._cache.values()) < 2**20 + 2**16


def test_only_graphs_need_much_padding():
    trainer = Trainer(habitual_graph(), small_config(batch_size=200), torch.device("meta"))
    batch = step_of(trainer.loader.block(1, 0), 5)
    assert batch.mask.sum() <= len(batch.pairs.src) <= 1.13 * batch.mask.sum()


def test_loader_threads_change_no_batch():
    trainer = Trainer(habitual_graph(width=3), small_config(batch_size=10))
    inline, ahead = ([list(named_arrays(batch)) for batch in trainer.batches(1, n)] for n in (0, 3))
    for (_, found), (_, expected) in zip(chain(*ahead), chain(*inline), strict=True):
        assert torch.equal(found, expected)


def test_a_long_epoch_reuses_as_many_batches_as_fit_the_budget(monkeypatch):
    monkeypatch.setattr(loader, "REUSED_FROM_STEPS", 10)
    monkeypatch.setattr(loader, "REUSED_BYTES", 2**21)
    monkeypatch.setattr("tgn_core.inputs.blocks.MOST_STEPS", 2)  # only whole blocks are kept
    unbroken, resumed = (Trainer(habitual_graph(), small_config(batch_size=10)).loader for _ in range(2))
    blocks = range(len(unbroken.blocks))
    first, second = ([unbroken.block(epoch, number) for number in blocks] for epoch in (1, 2))
    kept = [a for a, b in zip(first, second, strict=True) if a.mask is b.mask]
    assert len(kept) == len(unbroken._kept)
    arrays = chain.from_iterable(map(named_arrays, unbroken._kept.values()))
    assert 2**20 < sum(array.rows.nbytes for _, array in arrays) <= 2**21
    assert not np.array_equal(first[-1].log_chance.rows, second[-1].log_chance.rows)
    np.testing.assert_equal([step_of(resumed.block(2, number)) for number in blocks], [*map(step_of, second)])

    resumed.reused_events = 0
    exact, rounded = (block.pairs.columns.rows for block in (resumed.block(1, 5), second[5]))
    assert 0 < np.abs(exact - rounded).max() < 1e-3


def test_graphs_are_refused_without_a_gpu():
    with pytest.raises(TgnError, match="--cuda-graphs needs a CUDA device"):
        Trainer(random_graph(), small_config(), cuda_graphs=True)
