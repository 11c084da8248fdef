"""The command, and what it does to the output folder."""

import json
import subprocess
import sys

import pytest

import pipeline
from pipeline.exports import FORMATS, folder
from tests.datasets import write_dataset
from tests.exports.shapes import GRAPHS, invented
from tgn_core import TgnError

GRAPH = GRAPHS["bipartite"]


def contents(path):
    return {file.name: file.read_bytes() for file in path.iterdir() if file.name not in (".tgn", ".lock")}


@pytest.mark.parametrize("format", FORMATS)
def test_command_lists_its_files_and_repeats_itself(tgn, tmp_path, format):
    write_dataset(tmp_path / "toy", GRAPH)
    result = json.loads(tgn("export", "toy", "--format", format.upper(), "-o", "out", "--json"))
    first = contents(tmp_path / "out")
    assert set(first) == {*result["files"], "export.json"}
    assert {"folder": "out", **json.loads(first["export.json"])} == result
    assert "300 events and 20 nodes" in tgn("export", "toy", "--format", format, "-o", "out")
    assert contents(tmp_path / "out") == first


def test_command_says_that_it_projected(tgn, tmp_path):
    write_dataset(tmp_path / "toy", invented(width=180))
    assert "the 180 were projected onto 172" in tgn("export", "toy", "--format", "dyglib")
    assert (tmp_path / "runs/toy-dyglib-1/ml_toy.csv").is_file()


def test_names(export):
    assert "ml_uci.csv" in export(GRAPH, "dyglib", "DyGLib/processed_data/uci").record["files"]
    assert "ml_a b.csv" in export(GRAPH, "tgn", name="a b").record["files"]
    with pytest.raises(TgnError, match="plain name"):
        export(GRAPH, "jodie", name="../toy")


def test_another_export_takes_overwrite_and_leaves_only_the_users_files(export):
    out, _ = export(GRAPH, "tgn")
    (out / "notes.txt").write_text("mine")
    before = contents(out)
    with pytest.raises(TgnError, match=r"toy as tgn.*--overwrite"):
        export(GRAPH, "npz")
    assert contents(out) == before
    export(GRAPH, "npz", overwrite=True)
    assert set(contents(out)) == {"toy.npz", "id_map.parquet", "export.json", "notes.txt"}


def test_another_dataset_of_the_same_name_takes_overwrite(export, tmp_path):
    out, _ = export(GRAPH, "npz")
    with pytest.raises(TgnError, match="--overwrite"):
        pipeline.export(write_dataset(tmp_path / "other/toy", GRAPH), out, format="npz")


def test_a_rebuilt_dataset_leaves_no_stale_projection(export):
    assert (export(invented(width=180), "dyglib").folder / "projection.npz").exists()
    assert not (export(GRAPH, "dyglib").folder / "projection.npz").exists()


def test_a_users_file_is_not_replaced(export):
    out, _ = export(GRAPH, "dyglib")
    (out / "projection.npz").write_text("mine")
    with pytest.raises(TgnError, match="not part of an earlier export"):
        export(invented(width=180), "dyglib")
    assert (out / "projection.npz").read_text() == "mine"


@pytest.mark.parametrize("target", ["toy", "mine", "mine/toy.npz"])
def test_foreign_folders_are_refused(tgn, tmp_path, target):
    dataset = contents(write_dataset(tmp_path / "toy", GRAPH))
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/toy.npz").write_text("mine")
    assert "another folder" in tgn(
        "export", "toy", "--format", "npz", "-o", target, "--overwrite", fails=True
    )
    assert contents(tmp_path / "mine") == {"toy.npz": b"mine"}
    assert contents(tmp_path / "toy") == dataset


def test_a_failed_export_changes_nothing(export, monkeypatch, tmp_path):
    def fill_disk(table, file):
        raise OSError("No space left on device")

    out, _ = export(GRAPH, "tgn")
    before = contents(out)
    monkeypatch.setattr(folder.pq, "write_table", fill_disk)  # the id map is the last file
    for target in out, tmp_path / "new":
        with pytest.raises(OSError, match="No space"):
            pipeline.export(tmp_path / "toy", target, format="tgl", overwrite=True)
    assert contents(out) == before
    assert not (tmp_path / "new").exists()


def test_bad_input_makes_no_folder(tgn, tmp_path):
    assert "not a dataset" in tgn("export", "absent", "--format", "tgn", "-o", "out", fails=True)
    (write_dataset(tmp_path / "toy", GRAPH) / "features.parquet").write_text("cut short")
    assert "was changed" in tgn("export", "toy", "--format", "tgn", "-o", "out", fails=True)
    with pytest.raises(TgnError, match="choose from tgn, dyglib"):
        pipeline.export("toy", "out", format="tgb")
    assert not (tmp_path / "out").exists()


def test_formats_without_tensors_do_not_load_torch(tmp_path):
    write_dataset(tmp_path / "toy", GRAPH)
    script = "import sys, pipeline; pipeline.export('toy', format='tgn'); assert 'torch' not in sys.modules"
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == 0
