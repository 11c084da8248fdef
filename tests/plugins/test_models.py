"""A model with state and no neighbours, and an aggregator, from another package's entry points."""

import numpy as np
import pytest
import torch

import pipeline
from tests.graphs import habitual_graph, replay_of
from tgn_core import TgnError, load_run
from tgn_core.config import AGGREGATORS, MODELS

CODE = """
import torch
from tgn_core import Aggregator, Inputs, Model

RATES = {"fading": 0.5}


class Trace(Model):
    "Remembers the partners that a node has had of late."

    def __init__(self, config, widths):
        super().__init__(config, widths)
        self.vectors = torch.nn.Embedding(64, 16)

    @classmethod
    def inputs(cls, config):
        return Inputs(messages=True)

    def blank_state(self, rows):
        return {"trace": torch.zeros(rows, 16)}

    def update(self, messages, context):
        trace = context.state["trace"]
        faded = RATES["fading"] * trace[messages.nodes]
        trace[messages.nodes] = faded.index_add(0, messages.slot, self.vectors(messages.other) / 4)

    def score(self, pairs, context):
        node = pairs.queries.nodes[pairs.queries.slot]
        return (context.state["trace"][node[pairs.src]] * self.vectors(node[pairs.dst])).sum(1)


class Fixed(Trace):
    def __init__(self, config, widths):
        super().__init__(config, widths)
        self.requires_grad_(False)


class First(Aggregator):
    def scores(self, content, messages):
        return (messages.updated_at[messages.slot] - messages.t).float()
"""
SMALL = {"batch_size": 32, "epochs": 1}


@pytest.fixture
def site(install):
    site = install(
        "traces",
        CODE,
        models="trace = traces:Trace\nfixed = traces:Fixed",
        aggregators="first = traces:First",
    )
    forget_plugins()
    yield site
    forget_plugins()


def forget_plugins():
    for registry in MODELS, AGGREGATORS:
        vars(registry).pop("_plugins", None)


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    events = habitual_graph(events=700, nodes=40).to_pandas()
    return pipeline.build("table", events, tmp_path_factory.mktemp("plugins") / "dataset").dataset


def test_a_model_with_state_learns_and_goes_on_at_equal_times(site, dataset, tmp_path):
    folder = pipeline.train(dataset, tmp_path / "run", model="trace", **SMALL).folder
    metrics = pipeline.evaluate(folder)
    assert metrics["test"]["mrr"] > 2 * metrics["verdict"]["chance"]

    run, (src, dst) = load_run(folder), np.divmod(np.arange(1_600), 40)
    for _ in range(3):  # each time past an update of the state, which must then be taken back
        run.observe(run.graph.keys[src[:40]], run.graph.keys[dst[:40]], run.graph.t[-1])
        at, whole = np.full(1_600, run.now), replay_of(run, run.graph)
        np.testing.assert_allclose(run.replay.score(src, dst, at), whole.score(src, dst, at), atol=1e-5)


def test_a_comparison_trains_a_plugin_again_once_it_changes(site, dataset, tmp_path, monkeypatch):
    def run():
        return pipeline.compare(dataset, tmp_path / "study", models="trace", seeds=1, **SMALL).runs[0]["run"]

    assert (first := run()) == run()
    monkeypatch.setitem(MODELS["trace"].update.__globals__["RATES"], "fading", 0.9)
    assert run() != first


def test_a_model_without_weights_is_refused(site, dataset, tmp_path):
    with pytest.raises(TgnError, match="no weights to train"):
        pipeline.train(dataset, tmp_path / "run", model="fixed")


def test_an_aggregator_changes_the_memory(site, dataset, tmp_path):
    memory = {}
    for name in "first", "last":
        folder = pipeline.train(dataset, tmp_path / name, aggregator=name, learning_rate=0, **SMALL).folder
        model, memory[name] = (replay := load_run(folder).replay).model, replay.state["memory"]
        assert type(model.aggregator).__name__ == name.title()
    assert not torch.allclose(*memory.values(), atol=1e-3)
