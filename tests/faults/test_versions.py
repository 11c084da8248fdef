"""Results of an older format open, and those of a newer one are refused untouched."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import pipeline
from tests.faults.folders import BUILD, REBUILD, TRAIN, listing
from tgn_core.data.manifest import Manifest
from tgn_core.protocol.rules import CASES
from tgn_core.runs.tensor_files import load_tensors

SWEEP = "sweep data -o sweep --aggregators last --seeds 1 --epochs 1"
READS_RUN = ["evaluate run", "predict run", "embed run -o new.json", "train data -o run --resume"]
OPENERS = {
    "data/manifest.json": [
        BUILD,
        REBUILD,
        "ingest table other.csv -o data --overwrite",
        *(f"{name} data" for name in ("filter", "featurize", "describe", "baseline", "simulate", "train")),
        "export data --format npz",
        SWEEP,
        *READS_RUN,
    ],
    "run/config.json": [*READS_RUN, f"{TRAIN} -o run", f"{TRAIN} -o run --overwrite"],
    "sweep/runs/data-last-200-seed0/config.json": [SWEEP],
    "export/export.json": ["export data --format npz -o export --overwrite", "build table export -o new"],
    "baseline/metrics.json": ["baseline data -o baseline --overwrite"],
    "simulation/metrics.json": ["simulate data -o simulation --overwrite"],
}


def everything(folder):
    return {name: (folder / name).is_file() and (folder / name).read_bytes() for name in listing(folder)}


@pytest.mark.parametrize("record", OPENERS)
def test_a_newer_format_is_refused_untouched(record, tgn, fresh, monkeypatch):
    monkeypatch.chdir(folder := fresh())
    content = json.loads(Path(record).read_text()) | {"format_version": 99, "a new key": 1}
    content.pop("stages", None)
    Path(record).write_text(json.dumps(content, indent=2))
    before = everything(folder)
    for line in OPENERS[record]:
        assert "written by a newer tgn-pipeline" in tgn(*line.split(), fails=True), line
        assert everything(folder) == before, line


def test_a_run_refuses_other_data_until_its_dataset_is_built_as_it_was(tgn, fresh, monkeypatch):
    monkeypatch.chdir(folder := fresh())
    predictions, before = tgn("predict", "run"), everything(folder / "run")
    for change, message in ("filter data --top-sources 20", "stale"), (REBUILD, "this run was trained on"):
        tgn(*change.split())
        for line in READS_RUN:
            assert message in tgn(*line.split(), fails=True), line
    assert everything(folder / "run") == before
    tgn(*BUILD.split(), "--overwrite")
    assert tgn("predict", "run") == predictions


@pytest.fixture
def version_1(tmp_path, monkeypatch):
    """What commit f313e77 made of invented events, less the plots, the pages and one large checkpoint.

    `run` has the default model, and `plain` has no pair history. The JSON files hold that commit's answers.
    """
    shutil.unpack_archive(Path(__file__).with_name("version_1.tar.xz"), tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    return lambda name: json.loads(Path(name).read_text())


def test_a_version_1_dataset_is_built_again_and_still_serves_its_run(version_1):
    stats, before = version_1("data/stats.json"), pipeline.predict("run", device="cpu")
    assert Manifest.read(Path("data")).format_version == 1
    built = pipeline.build("table", "events.csv", "data")
    assert built.skipped == []
    assert built.stats["edges"] == stats["edges"] == 200
    assert pipeline.predict("run", device="cpu") == before


def test_a_version_1_run_predicts_the_same(version_1):
    for table, name, numbers in [
        (pipeline.predict("run", top=3, device="cpu"), "partners.json", "score"),
        (pipeline.embed("run", device="cpu"), "embeddings.json", "embedding"),
    ]:
        rows, expected = table.to_pylist(), version_1(name)
        found, wanted = ([row.pop(numbers) for row in each] for each in (rows, expected))
        np.testing.assert_allclose(found, wanted, atol=1e-5)
        assert rows == expected


def test_a_version_1_run_is_evaluated_as_it_was(version_1):
    stored, metrics = version_1("run/metrics.json"), pipeline.evaluate("run", device="cpu")
    assert metrics["protocol"] == "version1"
    assert metrics["epochs"] == stored["epochs"]
    for setting, kind in CASES:
        assert metrics["test"][setting][kind] == pytest.approx(stored["test"][setting][kind])


def test_a_version_1_run_trains_on(version_1):
    """From the same weights and moments. The negatives are other draws, so the loss is only close."""
    steps = load_tensors(Path("plain/checkpoint.safetensors"))[0]["optimizer.0"]["step"]
    metrics = pipeline.train("data", "plain", resume=True, epochs=2, device="cpu").metrics
    first, second = version_1("resumed_metrics.json")["epochs"]
    assert metrics["epochs"][0]["loss"] == first["loss"]
    assert metrics["epochs"][1]["val_ap"] == pytest.approx(second["val_ap"], abs=0.02)
    assert load_tensors(Path("plain/checkpoint.safetensors"))[0]["optimizer.0"]["step"] == 2 * steps
