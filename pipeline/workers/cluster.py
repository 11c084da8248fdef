"""Running tasks on an existing Dask cluster. Dask places them, and reruns those of a worker that dies."""

import ctypes
import logging
import os
import pickle
import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib.metadata import version
from itertools import count
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

from pipeline.support.extras import require
from pipeline.workers import parallel
from pipeline.workers.parallel import WATCH_SECONDS, Item, Result, WorkerLost
from tgn_core.support.errors import TgnError
from tgn_core.support.progress import log

distributed = require("distributed", "dask")

PACKAGE = "tgn-pipeline"
CONNECT_SECONDS = 5  # for the scheduler to answer, and again for a first worker to join
ANSWER_SECONDS = 30  # for a busy worker to answer, or for one to come back when all have died

# A task has its worker process to itself: torch's random numbers, for one, belong to the process.
_worker_process = threading.Lock()


def map_on_cluster(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    address: str,
    reads: Sequence[Path],
    writes: Path | None,
) -> Generator[Result, None, None]:
    """See `Executor.map`. Dask cancels a client's tasks when it disconnects, however that comes about."""
    with _connect(address) as client:
        workers = _count_workers(client, address, CONNECT_SECONDS)
        _check_workers(client, address, reads, writes)
        log.info(f"Using {workers} worker{'s' * (workers > 1)} of {address}")
        priorities = count(0, -1)  # the results are used in order

        def submit(item: Item) -> Any:
            call = _pickled_call(function, item)
            with _explained(address):
                return client.submit(pickle.loads, call, pure=False, priority=next(priorities))

        yield from parallel.map_in_order(submit, partial(_result, client, address), items, workers)


@contextmanager
def _connect(address: str) -> Iterator[Any]:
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
        yield stack.enter_context(client)


@contextmanager
def _explained(address: str) -> Iterator[None]:
    """Dask's own failures, as one line."""
    try:
        yield
    except distributed.KilledWorker as error:
        raise WorkerLost(
            "One task killed several workers in turn, perhaps for lack of memory. Raise their --memory-limit."
        ) from error
    except TimeoutError as error:
        raise WorkerLost(f"The scheduler at {address} or a worker does not answer. Restart it.") from error
    except (OSError, CancelledError, distributed.client.ClosedClientError) as error:
        raise WorkerLost(
            f"Lost the scheduler at {address}. Start it again, and repeat the command."
        ) from error


def _count_workers(client: Any, address: str, patience: float) -> int:
    deadline = time.monotonic() + patience
    with _explained(address):
        while not (workers := len(client.sync(_threads, client, callback_timeout=ANSWER_SECONDS))):
            if time.monotonic() > deadline:
                raise WorkerLost(f"The cluster has no workers. Start some with `dask worker {address}`.")
            time.sleep(WATCH_SECONDS)
    return workers


async def _threads(client: Any) -> dict[str, int]:
    return await client.nthreads()


def _check_workers(client: Any, address: str, reads: Sequence[Path], writes: Path | None) -> None:
    def ask(function: Callable[..., Any], *arguments: Any) -> Iterable[tuple[str, Any]]:
        with _explained(address):
            answers = client.run(function, *arguments, on_error="return", callback_timeout=ANSWER_SECONDS)
        # A worker that has just died has no say.
        return [(worker, answer) for worker, answer in answers.items() if not isinstance(answer, OSError)]

    for worker, found in ask(version, PACKAGE):
        if found != version(PACKAGE):
            raise TgnError(
                f"The worker {worker} lacks {PACKAGE} {version(PACKAGE)}. Install it on every worker."
            )
    with ExitStack() as stack:
        shown = {os.fspath(path.absolute()): path for path in reads}
        if writes:  # a folder of the same name on the worker's own disk would not hold this file
            shown[stack.enter_context(NamedTemporaryFile(dir=writes.absolute(), prefix=".")).name] = writes
        for worker, missing in ask(_missing, list(shown)):
            if isinstance(missing, Exception):
                raise TgnError(f"The worker {worker} cannot load {PACKAGE} ({missing}). Install it again.")
            if missing:
                raise TgnError(
                    f"The worker {worker} cannot see {shown[missing[0]].absolute()}. "
                    "Keep inputs and outputs on a file system that every worker has at the same path."
                )


def _missing(paths: list[str]) -> list[str]:
    return [path for path in paths if not os.access(path, os.R_OK)]


def _result(client: Any, address: str, task: Any) -> Any:
    with _explained(address):
        while True:
            try:
                error = task.exception(timeout=1)
                outcome = task.result(timeout=ANSWER_SECONDS) if error is None else None
                break
            except TimeoutError:
                _count_workers(client, address, ANSWER_SECONDS)
        if isinstance(error, distributed.KilledWorker | CancelledError):
            raise error
    if isinstance(error, ImportError):
        raise TgnError(f"A worker lacks a library ({error}). Install {PACKAGE} on every worker.") from error
    if error:
        raise error
    return parallel.repeat_warnings(*outcome)  # type: ignore[misc]


def _pickled_call(function: Callable[[Any], Any], item: Any) -> bytes:
    """Bytes that run the task when they are loaded. So the scheduler imports nothing of ours."""

    class Call:
        def __reduce__(self) -> tuple:
            return _run_on_worker, (function, item)

    return require("cloudpickle", "dask").dumps(Call())


class _Stopped(BaseException):
    """Unwinds a task as Ctrl-C would."""


def _run_on_worker(function: Callable[[Item], Result], item: Item) -> tuple[Result, list[str]]:
    worker = distributed.get_worker()
    task = worker.state.tasks[worker.get_current_task()]
    thread, ended = ctypes.c_ulong(threading.get_ident()), threading.Event()

    def stop_if_cancelled() -> None:
        """Dask lets a cancelled task run to its end, which may be hours away."""
        while not ended.wait(WATCH_SECONDS):
            if task.state == "cancelled":
                ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, ctypes.py_object(_Stopped))
                return

    with _worker_process:
        if task.state == "cancelled":
            raise _Stopped
        parallel.worker_threads = worker.state.nthreads
        (watcher := threading.Thread(target=stop_if_cancelled, daemon=True)).start()
        try:
            return parallel.with_warnings(function, item)
        finally:
            ended.set()
            watcher.join()
