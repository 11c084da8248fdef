"""Spreading work over threads, local processes or a Dask cluster."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from pipeline.support.cores import MAX_THREADS, cores
from pipeline.workers.devices import worker_environments
from pipeline.workers.process import WorkerProcess, pack, unpack
from tgn_core.support.errors import TgnError
from tgn_core.support.settings import Settings, setting

DEFAULT_WORKERS = 2  # so that memory does not grow with the cores unless the user asks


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

    def map[Item, Result](
        self,
        function: Callable[[Item], Result],
        items: Iterable[Item],
        useful: int,
        *,
        reads: Sequence[Path] = (),
        writes: Path | None = None,
        device: str | None = None,
    ) -> AbstractContextManager[Iterator[Result]]:
        """The results, in order. Leaving the block stops the tasks that are left.

        A task may run twice, and in another working directory. Each worker must see the paths in `reads`
        and the folder `writes`. A sequence of items is handed out at once, an iterator as results return.
        Tasks that run torch name their `device`, and local workers then share out the cores and GPUs.
        """
        if self.scheduler:
            return closing(map_on_cluster(function, items, self.scheduler, reads, writes))
        return closing(map_on_workers(function, items, self.processes(useful), device))


def map_in_order[Item, Result](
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


def map_on_threads[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result]:
    """For work that releases the GIL, as Arrow's does."""
    threads = min(cores(), MAX_THREADS)
    pool = ThreadPoolExecutor(threads)
    try:
        yield from map_in_order(lambda item: pool.submit(function, item), Future.result, iter(items), threads)
    finally:
        pool.shutdown(cancel_futures=True)


def map_on_workers[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], workers: int, device: str | None = None
) -> Generator[Result, None, None]:
    """For Python work. One worker means this process."""
    if workers == 1:
        yield from map(function, items)
        return
    idle: SimpleQueue[WorkerProcess] = SimpleQueue()

    def run(item: Item) -> bytes:
        task, process = pack(function, item), idle.get()
        try:
            return process.run(task)
        finally:
            idle.put(process)

    with ExitStack() as stack:
        environments = worker_environments(workers, device) if device else [{}] * workers
        processes = [stack.enter_context(closing(WorkerProcess(each))) for each in environments]
        pool = ThreadPoolExecutor(workers)
        stack.callback(pool.shutdown, cancel_futures=True)
        for process in processes:
            stack.callback(process.kill)  # first of all, or the pool would wait for its task
            idle.put(process)
        replies = map_in_order(lambda item: pool.submit(run, item), Future.result, items, workers)
        yield from map(unpack, replies)


def map_on_cluster[Item, Result](
    function: Callable[[Item], Result],
    items: Iterable[Item],
    address: str,
    reads: Sequence[Path],
    writes: Path | None,
) -> Generator[Result, None, None]:
    from pipeline.workers.cluster import connect

    with connect(address, reads, writes) as cluster:
        yield from map_in_order(partial(cluster.submit, function), cluster.result, items, cluster.workers)
