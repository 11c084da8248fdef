"""Spreading work over threads, local processes or a Dask cluster."""

import logging
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import dataclass
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any, TypeVar

from tqdm import tqdm

from tgn_core.support.errors import TgnError
from tgn_core.support.progress import log
from tgn_core.support.settings import Settings, setting

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_THREADS = 8  # one reader cannot feed more
DEFAULT_WORKERS = 2  # so that memory does not grow with the cores unless the user asks
WATCH_SECONDS = 0.1  # between looks at whether a task is still wanted

worker_threads: int | None = None  # on a cluster's worker, its share of the machine's cores


class WorkerLost(TgnError):
    """Tasks were left undone through no fault of the input."""


@dataclass(frozen=True)
class Executor(Settings):
    """Where tasks run. No result depends on it."""

    workers: int | None = setting(
        None, f"Processes that read files or featurize text.  [default: {DEFAULT_WORKERS}]", minimum=1
    )
    scheduler: str | None = setting(
        None, "Use the workers of this Dask scheduler instead, such as tcp://10.0.0.1:8786."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.scheduler == "":  # as an unset shell variable gives
            raise TgnError("--scheduler is empty. Give the address that `dask scheduler` printed.")
        if self.scheduler and self.workers:
            raise TgnError("A cluster brings its own workers. Pass --scheduler or --workers, not both.")

    def processes(self, useful: int) -> int:
        """How many local processes to use for work that repays `useful` of them."""
        return max(1, min(useful, self.workers or min(cores(), DEFAULT_WORKERS)))

    def map(
        self,
        function: Callable[[Item], Result],
        items: Iterable[Item],
        useful: int,
        *,
        reads: Sequence[Path] = (),
        writes: Path | None = None,
    ) -> AbstractContextManager[Iterator[Result]]:
        """The results, in order. Leaving the block stops the tasks that are left.

        A task may run twice, and in another working directory. Each worker must see the paths in `reads`
        and the folder `writes`. A sequence of items is handed out at once, an iterator as results return.
        """
        if self.scheduler:
            from pipeline.workers.cluster import map_on_cluster

            return closing(map_on_cluster(function, items, self.scheduler, reads, writes))
        return closing(map_on_workers(function, items, self.processes(useful)))


def cores() -> int:
    if worker_threads:
        return worker_threads
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def map_in_order(
    submit: Callable[[Item], Any], wait: Callable[[Any], Result], items: Iterable[Item], workers: int
) -> Iterator[Result]:
    """In bounded memory: items are drawn from an iterator only a little before their turn."""
    ahead = len(items) if isinstance(items, Sequence) else 2 * workers
    running: deque[Any] = deque()
    for item in items:
        running.append(submit(item))
        if len(running) > ahead:
            yield wait(running.popleft())
    while running:
        yield wait(running.popleft())


def map_on_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """For work that releases the GIL, as Arrow's does."""
    threads = min(cores(), MAX_THREADS)
    pool = ThreadPoolExecutor(threads)
    try:
        yield from map_in_order(lambda item: pool.submit(function, item), Future.result, iter(items), threads)
    finally:
        pool.shutdown(cancel_futures=True)


def map_on_workers(
    function: Callable[[Item], Result], items: Iterable[Item], workers: int
) -> Generator[Result, None, None]:
    """For Python work. One worker means this process."""
    if workers == 1:
        yield from map(function, items)
        return
    # Unlike the standard pool, this one neither forks threads nor reruns the caller's script.
    from joblib.externals.loky import ProcessPoolExecutor

    pool = ProcessPoolExecutor(workers, initializer=_start_worker, initargs=(os.getpid(),))

    def submit(item: Item) -> Any:
        with _ctrl_c_held_back():  # a worker that starts now inherits this, and leaves Ctrl-C to us
            return pool.submit(with_warnings, function, item)

    try:
        yield from map_in_order(submit, lambda task: repeat_warnings(*task.result()), items, workers)
    except BrokenExecutor as error:
        raise WorkerLost("A worker was killed, perhaps for lack of memory. Try fewer --workers.") from error
    finally:
        pool.shutdown(kill_workers=True)


def with_warnings(function: Callable[[Item], Result], item: Item) -> tuple[Result, list[str]]:
    """Run a task on a worker, whose log the user does not see."""
    handler = BufferingHandler(capacity=1_000)
    handler.setLevel(logging.WARNING)
    log.addHandler(handler)
    try:
        return function(item), [record.getMessage() for record in handler.buffer]
    finally:
        log.removeHandler(handler)


def repeat_warnings(result: Result, warnings: list[str]) -> Result:
    for warning in warnings:
        log.warning(warning)
    return result


@contextmanager
def _ctrl_c_held_back() -> Iterator[None]:
    with ExitStack() as stack:
        if hasattr(signal, "pthread_sigmask"):
            from multiprocessing import resource_tracker

            resource_tracker.ensure_running()  # its start would undo the next line
            before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, before)
        yield


def _start_worker(command: int) -> None:
    def exit_with_command() -> None:
        while os.getppid() == command:
            time.sleep(WATCH_SECONDS)
        os._exit(1)

    threading.Thread(target=exit_with_command, daemon=True).start()
    # loky takes a lexicon or a graph that a task has loaded for a leak, and would restart the worker.
    from joblib.externals.loky import process_executor

    process_executor._USE_PSUTIL = False
    tqdm.set_lock(threading.RLock())  # its own is a semaphore, which a killed worker would leave behind
