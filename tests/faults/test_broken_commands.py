"""Every command that writes is killed, interrupted and denied disk space.

With TGN_TEST_EVERY_STEP=1 each fault strikes at every step, and not at a seeded few.
"""

import os
import random
import shutil
import signal

import pytest

from tests.faults.folders import REBUILD, SMALL, TRAIN, listing, results
from tests.faults.processes import run
from tgn_core.support.storage import COMMITTED

EVERY_STEP = bool(os.environ.get("TGN_TEST_EVERY_STEP"))

# These leave the folder as it was or as it will be, and never in between.
AT_ONCE = {
    "rebuild": REBUILD,
    "ingest": "ingest table other.csv -o data --overwrite",
    "filter": "filter data --top-sources 20",
    "featurize": "featurize data --features none",
    "describe": "describe data",
    "retrain": f"{TRAIN} -o run --overwrite --seed 1",
    "train on": "train data -o run --resume --epochs 4",
    "evaluate": "evaluate run",
    "predict": "predict run -o partners.parquet --overwrite",
    "embed": "embed run -o embeddings.json",
    "export": "export data --format tgl -o export --overwrite",
    "first export": "export data --format npz -o new",
    "baseline": "baseline data -o baseline --overwrite --train-until 4000",
    "simulate": "simulate data -o simulation --overwrite --steps 2 --seeds 1 --recommender random",
}
# These keep their progress, and the file that tells of a finished result comes with the last of it.
STEP_BY_STEP = {
    "build": ("build table events.csv -o new", "new/stats.json"),
    "train": (f"{TRAIN} -o new", "new/metrics.json"),
    "sweep": (
        f"sweep data -o sweep --aggregators last --seeds 2 --epochs 1 {SMALL}",
        "sweep/results.parquet",
    ),
    "demo": ("demo -o new", "new/run/metrics.json"),
}


def faults(name, steps, largest_file):
    rng, numbers = random.Random(name), range(len(steps))
    if EVERY_STEP:
        yield from ({"send": send, "at": at} for at in numbers for send in (signal.SIGKILL, signal.SIGINT))
        yield from ({"file_limit": largest_file * tenths // 10} for tenths in range(10))
        return
    moves = [at for at in numbers if steps[at].startswith("os.rename") and COMMITTED in steps[at]]
    yield {"send": signal.SIGKILL, "at": rng.choice(numbers)}
    yield {"send": signal.SIGKILL, "at": rng.choice(moves or numbers)}
    yield {"send": signal.SIGINT, "at": rng.choice(numbers)}
    yield {"file_limit": int(largest_file ** rng.uniform(0.5, 0.99))}


@pytest.mark.parametrize("name", [*AT_ONCE, *STEP_BY_STEP])
def test_earlier_results_survive_and_a_rerun_equals_an_unbroken_run(name, fresh, tmp_path):
    line, last_file = STEP_BY_STEP.get(name) or (AT_ONCE[name], None)

    def prepared():
        folder = fresh()
        if name == "describe":
            (folder / "data/degrees.png").unlink()
        return folder

    before = results(unbroken := prepared())
    reference, after = run(unbroken, line), results(unbroken)
    assert reference.status == 0 and after != before, reference.stderr
    largest_file = max((unbroken / file).stat().st_size for file in after if after[file] != before.get(file))

    for fault in faults(name, reference.steps, largest_file):
        ended = run(folder := prepared(), line, **fault)
        if "file_limit" in fault:
            assert "Free disk space" in ended.error, fault
        elif fault["send"] == signal.SIGINT:
            assert ended.status == 130 and ended.stderr.endswith("again to go on.\n"), (fault, ended.stderr)
        else:
            assert ended.status == -signal.SIGKILL, (fault, ended.stderr)

        found = results(shutil.copytree(folder, tmp_path / "seen"))  # a copy, as the rerun must cope alone
        shutil.rmtree(tmp_path / "seen")
        if last_file and found.get(last_file) == before.get(last_file):
            assert found.items() >= before.items(), fault
        else:
            assert found in (before, after), fault

        again = run(folder, line)
        assert again.status == 0 or (found == after and "--overwrite" in again.error), (fault, again.stderr)
        assert results(folder) == after, fault
        assert listing(folder) == listing(unbroken), fault
        shutil.rmtree(folder)
