import gc
import json
import shutil
import subprocess
import sys
import weakref

import numpy as np
import pytest
import torch

import pipeline
from tests.runs.small import SMALL, SMALL_OPTIONS
from tgn_core import TgnError, load_run
from tgn_core.engine.trainer import Trainer
from tgn_core.runs.tensor_files import load_tensors


def stored(run):
    metrics = json.loads((run / "metrics.json").read_text())
    for epoch in metrics["epochs"]:
        del epoch["train_seconds"]
    return metrics, load_tensors(run / "model.safetensors")[0]


def assert_same_run(first, second):
    assert stored(first)[0] == stored(second)[0]
    torch.testing.assert_close(stored(first)[1], stored(second)[1], rtol=0, atol=0, equal_nan=True)


def test_a_finished_run_frees_its_batches_at_once(dataset, run, tmp_path, monkeypatch, request):
    held, validate = [], Trainer.validate

    def spy(trainer):
        held.extend(map(weakref.ref, (trainer.loader, trainer.replay, trainer.builder.taste)))
        return validate(trainer)

    monkeypatch.setattr(Trainer, "validate", spy)
    request.addfinalizer(gc.enable)
    gc.disable()
    pipeline.train(dataset, tmp_path / "run", epochs=1, **SMALL)
    assert [reference() for reference in held] == [None] * 3


def test_the_command_trains_as_the_function_does(tgn, dataset, run, tmp_path):
    result = json.loads(tgn("train", dataset, "--epochs", 2, "--json", *SMALL_OPTIONS))
    assert result["run"] == "runs/dataset-1"
    assert result["test"]["transductive"]["random"]["ap"] > 0.8
    assert result["epochs"][0].keys() >= {"train_seconds", "train_events", "loss", "val_ap"}
    assert (tmp_path / result["run"] / "learning_curve.png").read_bytes().startswith(b"\x89PNG")
    assert_same_run(tmp_path / result["run"], run)


@pytest.mark.parametrize(
    "settings", [{}, {"preset": "paper", "aggregator": "mlp"}, {"aggregator": "mlp", "batch_size": 999}]
)
def test_a_resumed_run_equals_an_unbroken_one(dataset, tmp_path, monkeypatch, settings):
    settings = SMALL | settings | {"epochs": 4}
    pipeline.train(dataset, tmp_path / "unbroken", **settings)
    validate, calls = Trainer.validate, iter(range(9))

    def interrupted(trainer):
        if next(calls) == 2:
            raise KeyboardInterrupt
        return validate(trainer)

    monkeypatch.setattr(Trainer, "validate", interrupted)
    with pytest.raises(KeyboardInterrupt):
        pipeline.train(dataset, tmp_path / "broken", **settings)
    with pytest.raises(TgnError, match="--resume"):
        load_run(tmp_path / "broken")
    pipeline.train(dataset, tmp_path / "broken", resume=True, device="cpu")
    assert next(calls) == 5  # only the two missing epochs ran
    assert_same_run(tmp_path / "broken", tmp_path / "unbroken")


def test_a_finished_run_can_be_given_more_epochs(dataset, run, tmp_path):
    pipeline.train(dataset, tmp_path / "run", epochs=1, **SMALL)
    pipeline.train(dataset, tmp_path / "run", epochs=2, resume=True, device="cpu")
    assert_same_run(tmp_path / "run", run)


def test_resuming_never_costs_a_finished_run(tgn, run, tmp_path):
    copy = shutil.copytree(run.parent, tmp_path / "copy") / "run"
    tgn("evaluate", copy)
    before, resume = stored(copy)[0], ["train", "copy/dataset", "-o", copy, "--resume"]
    tgn(*resume)
    (copy / "checkpoint.safetensors").write_text("damaged")
    assert "damaged" in tgn(*resume, "--epochs", 3, fails=True)
    (copy / "checkpoint.safetensors").unlink()
    assert "--overwrite" in tgn(*resume, "--epochs", 3, fails=True)
    assert stored(copy)[0] == before


@pytest.mark.parametrize("replacing", [False, True])
def test_the_same_command_goes_on_and_another_never_inherits_its_epochs(
    dataset, run, tmp_path, monkeypatch, replacing
):
    folder, trained, train_epoch = tmp_path / "run", [], Trainer.train_epoch
    if replacing:
        pipeline.train(dataset, folder, epochs=1, seed=5, **SMALL)

    def stop_once(trainer, epoch):
        trained.append(epoch)
        if len(trained) in (2, 4):
            raise KeyboardInterrupt
        return train_epoch(trainer, epoch)

    monkeypatch.setattr(Trainer, "train_epoch", stop_once)
    with pytest.raises(KeyboardInterrupt):
        pipeline.train(dataset, folder, epochs=2, seed=1, overwrite=replacing, **SMALL)
    with pytest.raises(TgnError, match="--overwrite"):
        pipeline.train(dataset, folder, epochs=2, **SMALL)
    with pytest.raises(KeyboardInterrupt):
        pipeline.train(dataset, folder, epochs=2, overwrite=True, **SMALL)
    if replacing:  # --resume means the finished run, never the one that was to replace it
        assert len(pipeline.train(dataset, folder, resume=True)[1]["epochs"]) == 1
    pipeline.train(dataset, folder, epochs=2, overwrite=replacing, **SMALL)
    assert trained == [1, 2, 1, 2, 2]
    assert_same_run(folder, run)


@pytest.mark.parametrize("marker", [None, ""])
def test_a_run_is_known_without_its_marker(dataset, run, tmp_path, marker):
    pipeline.train(dataset, tmp_path / "run", epochs=1, **SMALL)
    (tmp_path / "run/.tgn").unlink()
    if marker is not None:
        (tmp_path / "run/.tgn").write_text(marker)
    pipeline.train(dataset, tmp_path / "run", epochs=2, resume=True, device="cpu")
    assert_same_run(tmp_path / "run", run)


def test_numpy_numbers_serve_as_settings(dataset, run, tmp_path):
    pipeline.train(dataset, tmp_path / "run", epochs=np.int64(2), dropout=np.float64(0.1), **SMALL)
    assert_same_run(tmp_path / "run", run)


def test_early_stopping_keeps_the_weights_and_memory_of_the_best_epoch(dataset, tmp_path, monkeypatch):
    scores = iter([0.6, 0.9, 0.6, 0.9, 0.7, 0.9, 1.0])
    monkeypatch.setattr(Trainer, "validate", lambda _: {"val_ap": 1.0, "val_mrr": next(scores)})
    run = pipeline.train(dataset, tmp_path / "two", epochs=2, **SMALL).folder
    folder, metrics = pipeline.train(dataset, tmp_path / "run", patience=2, **SMALL)
    assert (len(metrics["epochs"]), metrics["best_epoch"], stored(run)[0]["best_epoch"]) == (4, 2, 2)
    assert metrics["test"]["inductive"] == stored(run)[0]["test"]["inductive"]
    torch.testing.assert_close(stored(folder)[1], stored(run)[1], rtol=0, atol=0, equal_nan=True)


def test_nothing_is_replaced_unasked(tgn, dataset, run, tmp_path):
    quick = ["--epochs", 1, *SMALL_OPTIONS]
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "notes.txt").write_text("precious")
    shutil.copy(run / "config.json", tmp_path / "mine")
    assert "not a run folder" in tgn("train", dataset, "-o", "mine", "--overwrite", *quick, fails=True)
    tgn("train", dataset, "-o", "run", *quick)
    before = stored(tmp_path / "run")[0]
    assert "--overwrite" in tgn("train", dataset, "-o", "run", *quick, fails=True)
    assert "--seed 0" in tgn("train", dataset, "-o", "run", "--resume", "--seed", 1, fails=True)
    assert "not a dataset" in tgn("train", "missing", "-o", "run", "--overwrite", fails=True)
    assert stored(tmp_path / "run")[0] == before
    tgn("train", dataset, "-o", "run", "--overwrite", "--seed", 1, *quick)
    assert stored(tmp_path / "run")[0] != before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--batch-size", 0], "--batch-size must be at least 1"),
        (["--memory-dim", 7], "multiple of --heads"),
        (["--device", "cuda:99"], "no device"),
        (["--resume"], "-o"),
        (["--time-scale", "inf"], "finite"),
        (["--learning-rate", "1e30"], "lower --learning-rate"),
    ],
)
def test_bad_settings_get_one_line(tgn, dataset, options, message):
    assert message in tgn("train", dataset, *options, fails=True)


def test_a_graph_too_small_to_split_leaves_no_run(tgn, tmp_path):
    (tmp_path / "tiny.csv").write_text("src,dst,time\na,b,1\nb,c,2\n")
    tgn("build", "table", "tiny.csv")
    assert "too small to split" in tgn("train", "processed/tiny", fails=True)
    assert not (tmp_path / "runs").exists()


def test_a_run_moves_with_its_dataset(tgn, run, tmp_path):
    shutil.copytree(run.parent, tmp_path / "moved")
    expected = tgn("predict", run, "--node", "007")
    assert tgn("predict", "moved/run", "--node", "007") == expected
    (tmp_path / "moved/dataset").rename(tmp_path / "elsewhere")
    assert "--dataset" in tgn("predict", "moved/run", fails=True)
    assert tgn("predict", "moved/run", "--node", "007", "--dataset", "elsewhere") == expected
    tgn("filter", "elsewhere", "--top-sources", 20)
    assert "stale" in tgn("train", "elsewhere", fails=True)
    assert "stale" in tgn("predict", "moved/run", "--dataset", "elsewhere", fails=True)


def test_evaluate_completes_the_metrics_and_agrees_with_training(tgn, run, tmp_path):
    shutil.copytree(run.parent, tmp_path / "copy")
    assert "edgebank" in tgn("evaluate", "copy/run", "--device", "cpu")
    before, after = stored(run)[0], stored(tmp_path / "copy/run")[0]
    assert after["epochs"] == before["epochs"]
    assert after["test"].items() >= before["test"].items()
    assert after["baselines"].keys() == {"edgebank", "recency_popularity", "popularity", "item_to_item"}
    assert 1 >= after["test"]["hits_at_10"] >= after["test"]["mrr"] > after["baselines"]["edgebank"]["mrr"]


def test_the_demo_learns_and_calls_its_data_synthetic(tgn, tmp_path, monkeypatch):
    monkeypatch.setattr("pipeline.modelling.demonstration.EPOCHS", 1)
    text = tgn("demo", "-o", "demo")
    assert "yelp (synthetic)" in text
    for line in text.splitlines():
        if line.startswith(("Plot: ", "Scores: ")):
            assert (tmp_path / line.split(": ")[1]).is_file()
    assert stored(tmp_path / "demo/run")[0]["test"]["transductive"]["random"]["ap"] > 0.9
    assert len(pipeline.predict("demo/run", load_run("demo/run").graph.keys[0])) == 10


@pytest.mark.parametrize(
    "code",
    [
        "from pipeline.cli import main; main(['--help'], standalone_mode=False); heavy = 'numpy'",
        "from pipeline.cli import main; main(['train', '--help'], standalone_mode=False); heavy = 'numpy'",
        "import tgn_core.data.dataset, tgn_core.inputs.builder, tgn_core.protocol.baselines; heavy = 'torch'",
    ],
)
def test_heavy_libraries_load_only_where_they_are_used(code):
    check = f"{code}; import sys; sys.exit(heavy in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], capture_output=True).returncode == 0


def test_no_library_complains_as_the_program_ends(dataset):
    words = [sys.executable, "-m", "pipeline", "train", dataset, "--epochs", 1, *SMALL_OPTIONS]
    ended = subprocess.run([*map(str, words)], capture_output=True, text=True, check=True)
    assert "leaked" not in ended.stderr
