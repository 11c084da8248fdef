import contextlib
import itertools
import shutil
from multiprocessing import forkserver
from pathlib import Path

import pytest

from tests.faults.folders import BUILD, SMALL, TRAIN, write_inputs
from tests.faults.processes import FORKS, run


@pytest.fixture(scope="session")
def earlier_work(tmp_path_factory):
    """A folder with a finished result of every kind."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
        patch.setenv("OMP_NUM_THREADS", "1")  # OpenMP's threads do not survive a fork
        patch.setenv("NUMBA_THREADING_LAYER", "workqueue")
        FORKS.set_forkserver_preload(["tests.faults.warm"])
        forkserver.ensure_running()
    with contextlib.chdir(folder := tmp_path_factory.mktemp("earlier")):
        write_inputs()
    for line in [
        BUILD,
        f"{TRAIN} -o run",
        "export data --format tgn -o export",
        "baseline data -o baseline",
        "simulate data -o simulation --steps 1 --seeds 1",
        f"sweep data -o sweep --aggregators last --seeds 1 --epochs 1 {SMALL}",
        "predict run --top 1 -o partners.parquet",
    ]:
        ended = run(folder, line)
        assert ended.status == 0, ended.stderr
    return folder


@pytest.fixture
def fresh(earlier_work, tmp_path):
    """Makes a new copy of the earlier work on each call."""
    numbers = itertools.count()
    return lambda: shutil.copytree(earlier_work, tmp_path / str(next(numbers)))
