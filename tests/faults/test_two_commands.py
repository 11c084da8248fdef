"""One command is paused at a chosen moment while another runs."""

import signal

import pytest

from tests.faults.folders import BUILD, REBUILD, TRAIN, results
from tests.faults.processes import Command, paused, run
from tgn_core import TgnError, load_run
from tgn_core.runs.tensor_files import load_tensors
from tgn_core.support.storage import COMMITTED

EXPORT = "export data --format npz -o new"
MID_COMMIT = f"os.rename data/{COMMITTED}/nodes.parquet"


def alone(folder, *lines):
    assert [run(folder, line).status for line in lines] == [0] * len(lines)
    return results(folder)


@pytest.mark.parametrize(
    ("first", "at", "second"),
    [
        ("build table events.csv -o new", "-.tgn", "build table other.csv -o new --overwrite"),
        (REBUILD, "data/.pending", BUILD),
        (f"{TRAIN} -o new", "checkpoint", f"{TRAIN} -o new --resume"),
        (f"{TRAIN} -o run --overwrite --seed 1", "checkpoint", "evaluate run"),
        ("evaluate run", "read run/metrics.json", f"{TRAIN} -o run --overwrite --seed 1"),
        (EXPORT, "new/.pending", EXPORT),
    ],
)
def test_a_second_writer_is_refused_and_the_first_is_unharmed(first, at, second, fresh):
    with paused(folder := fresh(), first, at) as command:
        assert "Another command is writing" in run(folder, second).error
    assert command.wait().status == 0
    assert results(folder) == alone(fresh(), first)


def test_of_builds_that_start_together_one_wins(fresh):
    folder, lines = fresh(), [f"build table {name}.csv -o new" for name in ("events", "other") * 2]
    ended = [command.wait() for command in [Command(folder, line) for line in lines]]
    (winner,) = {line for line, each in zip(lines, ended, strict=True) if each.status == 0}
    assert all(
        "Another command" in each.error or "other files" in each.error for each in ended if each.status
    )
    assert results(folder) == alone(fresh(), winner)


def test_two_writers_of_one_file_never_mix(fresh):
    second = "predict run --top 2 -o new.json"
    with paused(folder := fresh(), "predict run -o new.json", "os.rename .partial") as command:
        assert run(folder, second).status == 0
    assert "Another command is writing" in command.wait().error
    assert results(folder) == alone(fresh(), second)


def test_a_study_that_finishes_second_does_not_replace_the_first(fresh):
    with paused(folder := fresh(), "baseline data -o new --seed 1", "read data/manifest.json") as command:
        assert run(folder, "baseline data -o new").status == 0
    assert "already holds a baseline" in command.wait().error


@pytest.mark.parametrize("at", ["read data/edges.parquet", "read data/features.parquet"])
@pytest.mark.parametrize("reader", [EXPORT, f"{TRAIN} -o new", "predict run -o new.json"])
def test_a_reader_notices_a_rebuild_under_it(reader, at, fresh):
    with paused(folder := fresh(), reader, at) as command:
        assert run(folder, "featurize data --features none").status == 0
    assert "while it was being read" in command.wait().error
    assert not list(folder.glob("new*"))


def test_a_reader_notices_a_run_replaced_under_it(fresh, monkeypatch):
    def replace_first(path):
        alone(folder, f"{TRAIN} -o run --overwrite --seed 1")
        return load_tensors(path)

    monkeypatch.setattr("tgn_core.runs.weights.load_tensors", replace_first)
    with pytest.raises(TgnError, match="while it was being read"):
        load_run((folder := fresh()) / "run")


@pytest.mark.parametrize(
    ("writer", "at"), [(f"{TRAIN} -o run --overwrite --seed 1", "report.html"), (REBUILD, "stats.json")]
)
def test_readers_use_the_earlier_result_until_its_successor_is_whole(writer, at, fresh):
    expected = run(folder := fresh(), "predict run --top 1").stdout
    with paused(folder, writer, at) as command:
        assert run(folder, "predict run --top 1").stdout == expected != ""
    assert command.wait().status == 0


def test_a_reader_waits_for_a_commit_or_finishes_it(fresh):
    expected = alone(fresh(), REBUILD, EXPORT)
    with paused(folder := fresh(), REBUILD, MID_COMMIT) as writer:
        reader = Command(folder, EXPORT)
        reader.process.join(0.3)
    assert writer.wait().status == reader.wait().status == 0
    assert results(folder) == expected

    folder = fresh()
    assert run(folder, REBUILD, send=signal.SIGKILL, at=MID_COMMIT).status == -signal.SIGKILL
    assert alone(folder, EXPORT) == expected
