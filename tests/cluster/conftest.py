import json
import os
import signal
import subprocess
import sys
import uuid
from contextlib import suppress
from functools import partial
from pathlib import Path

import pytest

from pipeline.stages import shards
from pipeline.workers.process import pack, unpack
from tests.cluster.traps import set_trap, wait_for

ENVIRONMENT = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}  # for the traps
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Cluster:
    """A real `dask scheduler` and its `dask worker` processes, in a working directory of their own."""

    def __init__(self, folder):
        from distributed import Client

        self.folder, self.processes = folder, []
        file = folder / "scheduler.json"
        self.start("scheduler", "--port", "0", "--scheduler-file", file)
        wait_for(lambda: file.exists() and file.read_text().endswith("}"))
        self.address = json.loads(file.read_text())["address"]
        self.client = Client(self.address, set_as_default=False)

    def start(self, *arguments):
        command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK]
        with (self.folder / "log").open("a") as log:
            self.processes.append(
                subprocess.Popen(
                    command, cwd=self.folder, env=ENVIRONMENT, stdout=log, stderr=log, start_new_session=True
                )
            )

    def add_workers(self, count):
        for _ in range(count):
            self.start("worker", self.address, "--nthreads", "1", "--local-directory", self.folder)
        self.client.wait_for_workers(count, timeout=120)

    def trap(self, folder, owner, name, when=None):
        folder.mkdir()
        (folder / "bait").touch()
        self.run(set_trap, owner, name, folder, when)
        return folder

    def run(self, *call):
        """Call a function in the process that runs each worker's tasks."""
        from pipeline.workers.cluster import _run

        task = pack(*call)

        def run(worker):
            key = uuid.uuid4().hex
            return self.client.submit(partial(_run, key, task), key=key, workers=[worker]).result()

        return [unpack(run(worker)) for worker in self.client.nthreads()]

    def close(self):
        self.client.close()
        for process in self.processes:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


@pytest.fixture
def small_shards(tgn, monkeypatch):
    """Treat kilobytes as gigabytes, in a scratch folder."""
    monkeypatch.setattr(shards, "PART_BYTES", 30_000)
    monkeypatch.setattr(shards, "WORK_PER_PROCESS", 1)
    monkeypatch.setattr("pipeline.stages.texts.CHARACTERS_PER_WORKER", 1)
    monkeypatch.setattr("pipeline.features.lexicons.featurizer.LexiconFeaturizer.chunk_size", 50)
    monkeypatch.setattr("pipeline.stages.parquet.ROW_GROUP_BYTES", 5_000)
