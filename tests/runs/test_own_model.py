"""The manual's model, from outside the package."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest

import pipeline
from tests.docs.test_manual import ROOT, examples
from tests.runs.small import SMALL
from tgn_core import TgnError, load_run

NAMED = ["--model", "mixer:Mixer"]


@pytest.fixture
def mixer(tmp_path, monkeypatch):
    (tmp_path / "mixer.py").write_text(next(examples(ROOT / "docs/models.md"))[1])
    monkeypatch.syspath_prepend(tmp_path)
    yield
    sys.modules.pop("mixer", None)


def test_it_trains_resumes_evaluates_and_predicts(tgn, dataset, mixer):
    options = ["train", dataset, "-o", "run", "--batch-size", 32, "--learning-rate", 0.02, *NAMED]
    tgn(*options, "--epochs", 2)
    assert len(json.loads(tgn(*options, "--epochs", 4, "--resume", "--json"))["epochs"]) == 4
    metrics = json.loads(tgn("evaluate", "run", *NAMED, "--json"))
    assert metrics["test"]["mrr"] > 0.7 > metrics["baselines"]["edgebank"]["mrr"]
    assert len(json.loads(tgn("predict", "run", *NAMED, "--node", "007", "--json"))) == 10
    assert pipeline.embed("run", model="mixer:Mixer")["embedding"].type.list_size == 16


def test_opening_a_run_imports_only_what_the_user_names(tgn, dataset, mixer):
    tgn("train", dataset, "-o", "run", "--epochs", 1, *NAMED)
    del sys.modules["mixer"]
    for command in ["predict", "run"], ["evaluate", "run"], ["train", dataset, "-o", "run", "--resume"]:
        assert "--model mixer:Mixer" in tgn(*command, fails=True)
    assert "mixer" not in sys.modules


def test_a_class_from_a_notebook_needs_no_module(dataset, tmp_path):
    exec(next(examples(ROOT / "docs/models.md"))[1], names := {"__name__": "notebook"})
    run = pipeline.train(dataset, tmp_path / "run", model=names["Mixer"], epochs=1).folder
    assert np.isfinite(load_run(run, model=names["Mixer"]).score("007", "012")).all()


@pytest.mark.parametrize(
    ("model", "message"),
    [("absent:Net", "Cannot import"), ("json:JSONDecoder", "not a subclass"), ("gnn", "tgn, counts")],
)
def test_what_is_no_model_is_refused(tgn, dataset, model, message):
    assert message in tgn("train", dataset, "--model", model, fails=True)
    assert not Path("runs").exists()


def test_counts_needs_no_memory_and_has_no_embeddings(dataset, tmp_path):
    folder, metrics = pipeline.train(dataset, tmp_path / "run", model="counts", epochs=3, **SMALL)
    assert metrics["test"]["transductive"]["random"]["ap"] > 0.85
    assert load_run(folder).replay.state == {}
    with pytest.raises(TgnError, match="no embeddings"):
        pipeline.embed(folder)
