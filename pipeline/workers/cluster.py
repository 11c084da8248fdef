"""Running tasks on an existing Dask cluster. Dask places them, and reruns those of a worker that dies.

Dask cannot stop a task that has begun, and one of ours may last hours. So each Dask worker hands its tasks
to a process of ours, which it kills when the scheduler no longer wants the result.
"""

import logging
import os
import pickle
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, wait
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from importlib.metadata import version
from itertools import count
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

from pipeline.support.cores import share_of_cores
from pipeline.support.extras import require
from pipeline.workers.process import WorkerLost, WorkerProcess, pack, unpack
from tgn_core.support.errors import TgnError
from tgn_core.support.progress import log

distributed = require("distributed", "dask")

PACKAGE = "tgn-pipeline"
CONNECT_SECONDS = 5  # for the scheduler to answer, and again for a first worker to join
ANSWER_SECONDS = 30  # for a worker to answer, or for one to come back when all have died
WATCH_SECONDS = 0.5  # between looks at whether a task is still wanted, or a worker is there
RETRIES = 2  # of a task whose process was killed


@contextmanager
def connect(address: str, reads: Sequence[Path], writes: Path | None) -> Iterator["Cluster"]:
    """Dask cancels a client's tasks when it disconnects, however that comes about."""
    with ExitStack() as stack:
        # Dask would log a traceback for each error that it also raises.
        for logger in map(logging.getLogger, ("distributed", "distributed.client")):
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL + 1)
        config = require("dask", "dask").config
        stack.enter_context(config.set({"distributed.admin.large-graph-warning-threshold": "1GB"}))
        try:
            client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            raise TgnError(
                f"Cannot reach a Dask scheduler at {address} ({error}). "
                "Give the address that `dask scheduler` printed."
            ) from error
        cluster = Cluster(stack.enter_context(client), address)
        cluster.check_workers(reads, writes)
        log.info(f"Using {cluster.workers} worker{'s' * (cluster.workers > 1)} of {address}")
        yield cluster


class Cluster:
    def __init__(self, client: Any, address: str) -> None:
        self.client, self.address = client, address
        self.workers = self._count_workers(CONNECT_SECONDS)
        self._priorities = count(0, -1)  # the results are used in order

    def submit(self, function: Callable[[Any], Any], item: Any) -> Any:
        key = f"tgn-{uuid.uuid4().hex}"
        call = pickle.dumps(_RunOnLoading(key, pack(function, item)))
        with self._explained():
            return self.client.submit(
                pickle.loads, call, key=key, priority=next(self._priorities), retries=RETRIES
            )

    def result(self, task: Any) -> Any:
        try:
            return unpack(self._reply(task))
        except ImportError as error:
            raise TgnError(f"A worker lacks a library ({error}). Install it on every worker.") from error

    def check_workers(self, reads: Sequence[Path], writes: Path | None) -> None:
        for worker, found in self._ask_workers(version, PACKAGE).items():
            if found != version(PACKAGE):
                raise TgnError(
                    f"The worker {worker} lacks {PACKAGE} {version(PACKAGE)}. Install it on every worker."
                )
        with ExitStack() as stack:
            shown = {os.fspath(path.absolute()): path for path in reads}
            if writes:  # a folder of the same name on the worker's own disk would not hold this file
                shown[stack.enter_context(NamedTemporaryFile(dir=writes.absolute(), prefix=".")).name] = (
                    writes
                )
            answers = self._ask_workers(_missing, list(shown))
        for worker, missing in answers.items():
            if isinstance(missing, Exception):
                raise TgnError(f"The worker {worker} cannot load {PACKAGE} ({missing}). Install it again.")
            if missing:
                raise TgnError(
                    f"The worker {worker} cannot see {shown[missing[0]].absolute()}. "
                    "Keep inputs and outputs on a file system that every worker has at the same path."
                )

    def _reply(self, task: Any) -> bytes:
        while True:
            with self._explained(), suppress(TimeoutError):
                return task.result(timeout=ANSWER_SECONDS if task.done() else WATCH_SECONDS)
            self._count_workers(ANSWER_SECONDS)

    def _count_workers(self, patience: float) -> int:
        deadline = time.monotonic() + patience
        while not (workers := self._ask(self.client.nthreads)):
            if time.monotonic() > deadline:
                raise WorkerLost(f"The cluster has no workers. Start some with `dask worker {self.address}`.")
            time.sleep(WATCH_SECONDS)
        return len(workers)

    def _ask_workers(self, function: Callable[[Any], Any], argument: Any) -> dict[str, Any]:
        answers = self._ask(lambda: self.client.run(function, argument, on_error="return"))
        # A worker that has just died has no say.
        return {worker: answer for worker, answer in answers.items() if not isinstance(answer, OSError)}

    def _ask(self, question: Callable[[], Any]) -> Any:
        with self._explained():
            return _in_background(question).result(ANSWER_SECONDS)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """Dask's own failures, as one line. A task's errors come inside its reply, and are not met here."""
        try:
            yield
        except (distributed.KilledWorker, WorkerLost) as error:
            raise WorkerLost(
                "One task killed several workers in turn, perhaps for lack of memory. Give each more."
            ) from error
        except TimeoutError as error:
            raise WorkerLost(
                f"The scheduler at {self.address} or a worker does not answer. Restart it."
            ) from error
        except Exception as error:
            raise WorkerLost(
                f"Lost the scheduler at {self.address} ({type(error).__name__}). "
                "Start it again, and repeat the command."
            ) from error


def _in_background(call: Callable[[], Any]) -> Future:
    """Unlike a pool's thread, this one does not hold up the program's end if the call never returns."""
    outcome: Future = Future()

    def run() -> None:
        try:
            outcome.set_result(call())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return outcome


class _RunOnLoading:
    """Once pickled, this is plain bytes to the scheduler, which thus need not have our package."""

    def __init__(self, key: str, task: bytes) -> None:
        self.arguments = key, task

    def __reduce__(self) -> tuple:
        return _run, self.arguments


# What follows runs on a Dask worker.

_turn = threading.Lock()  # a worker of several threads is given several tasks, but has one process


def _missing(paths: list[str]) -> list[str]:
    return [path for path in paths if not os.access(path, os.R_OK)]


@cache
def _process(address: str) -> WorkerProcess:
    """It stays from task to task, and so does an encoder or a lexicon that it has loaded."""
    return WorkerProcess(share_of_cores(distributed.get_client().nthreads([address])[address]))


def _run(key: str, task: bytes) -> bytes:
    address, client = distributed.get_worker().address, distributed.get_client()

    def check_wanted() -> None:
        if key not in client.processing([address])[address]:
            raise CancelledError

    with _turn:
        check_wanted()
        process = _process(address)
        reply = _in_background(lambda: process.run(task))
        try:
            while not wait([reply], WATCH_SECONDS).done:
                check_wanted()
            return reply.result()
        except BaseException:
            _process.cache_clear()
            process.kill()
            wait([reply])
            process.close()
            raise
