"""Each local worker gets its own GPU. The cards are stand-ins: torch is told that it has them."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import torch

import pipeline
from pipeline.features import FEATURIZERS
from pipeline.features.base import Featurizer
from pipeline.workers.devices import VISIBLE, worker_environments
from pipeline.workers.parallel import Executor
from tests.cluster import dumps
from tgn_core import TgnError, load_graph
from tgn_core.support.settings import setting


@pytest.fixture
def three_cards(monkeypatch):
    monkeypatch.delenv(VISIBLE, raising=False)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 3)


@pytest.mark.parametrize(
    ("device", "visible", "cards"),
    [
        ("auto", None, ["0", "1", "2", "0"]),
        ("cuda", "5, GPU-8f2a,7,-1,1", ["5", "GPU-8f2a", "7", "5"]),
        ("cuda:1", None, [None] * 4),
        ("cpu", None, [None] * 4),
    ],
)
def test_cards_are_dealt_out_in_turn(three_cards, monkeypatch, device, visible, cards):
    if visible:
        monkeypatch.setenv(VISIBLE, visible)
    assert [each.get(VISIBLE) for each in worker_environments(4, device)] == cards


def test_workers_share_torchs_threads(monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 5)
    with Executor(workers=2).map(os.getenv, ["OMP_NUM_THREADS"] * 2, 2, device="cpu") as shares:
        assert list(shares) == ["2", "2"]


def test_featurize_starts_a_worker_for_each_card(three_cards, small_shards, monkeypatch):
    @dataclass(frozen=True)
    class Card(Featurizer):
        chunk_size, one_per_machine = 10, True
        device: str = setting("auto", "")

        def feature_names(self):
            return ["card", "process"]

        def identity(self):
            return {}

        def encode(self, texts):
            return np.tile([int(os.environ[VISIBLE]), os.getpid()], (len(texts), 1))

    monkeypatch.setattr("pipeline.features.bert.Bert", Card)
    assert FEATURIZERS["bert"] is Card
    dumps.reddit(Path("raw"))
    pipeline.build("reddit", "raw", "data", features="none", workers=1)
    features = load_graph(pipeline.featurize("data", features="bert", workers=8)).features
    assert np.unique(features, axis=0)[:, 0].tolist() == [0, 1, 2]


def test_a_sweeps_runs_are_on_different_cards(three_cards, tgn, monkeypatch, caplog):
    def name_the_card(job, **_):
        raise TgnError(f"on {os.environ[VISIBLE]}")

    monkeypatch.setattr("pipeline.studies.sweep.train_job", name_the_card)
    dumps.reddit(Path("raw"))
    pipeline.build("reddit", "raw", "data", features="none", workers=1)
    with pytest.raises(TgnError, match="No run finished"), caplog.at_level("INFO", "tgn"):
        pipeline.sweep("data", aggregators=["last"], seeds=3, workers=3)
    assert {line[-1] for line in caplog.messages if "failed: on" in line} == {"0", "1", "2"}
