"""A process that runs one task at a time, can be killed in the middle of one, and ends with its parent.

The usual pools don't fit: `multiprocessing` forks our threads or reruns the caller's script, and cannot
start within a Dask worker; loky restarts a worker whose memory grows, as it does on loading a graph.
"""

import logging
import os
import pickle
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Mapping
from contextlib import suppress
from logging.handlers import BufferingHandler
from queue import SimpleQueue
from typing import IO, Any

from tgn_core.support.errors import TgnError
from tgn_core.support.progress import log

STDIN, STDOUT, STDERR = 0, 1, 2


class WorkerLost(TgnError):
    """Tasks were left undone through no fault of the input."""


class WorkerProcess:
    """Tasks go in through its standard input, and replies come back through its standard output."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._process: Any = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(map(str, sys.path)), **environment},
            # Out of reach of the terminal's Ctrl-C, which is for the command to handle.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )

    def run(self, task: bytes) -> bytes:
        """Take a task from `pack`, and wait for the reply, which is for `unpack`."""
        try:
            _send(task, self._process.stdin)
            return pickle.load(self._process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            raise WorkerLost(
                "A worker was killed, perhaps for lack of memory. Try fewer --workers."
            ) from None

    def kill(self) -> None:
        """Any thread may call this, and `run` then fails at once."""
        self._process.kill()
        self._process.wait()

    def close(self) -> None:
        self.kill()
        self._process.stdout.close()
        with suppress(OSError):  # a part of a task may be left in the buffer
            self._process.stdin.close()


def pack(*things: Any) -> bytes:
    """A task is a function and its arguments. These may be defined in a script or a notebook."""
    import cloudpickle

    return cloudpickle.dumps(things)


def unpack(reply: bytes) -> Any:
    """Act as if the task had run here: log its warnings, and raise its error or return its result."""
    result, error, warnings = pickle.loads(reply)
    for warning in warnings:
        log.warning(warning)
    if error:
        raise error
    return result


def serve() -> None:
    """The worker's own side."""
    from tqdm import tqdm

    requests, replies = os.fdopen(os.dup(STDIN), "rb"), os.fdopen(os.dup(STDOUT), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), STDIN)
    os.dup2(STDERR, STDOUT)  # or what a task prints would pass for a reply
    tqdm.set_lock(threading.RLock())  # its own is a semaphore, which a killed worker would leave behind
    tasks: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(
        target=_until_orphaned, args=[lambda: tasks.put(pickle.load(requests))], daemon=True
    ).start()
    _until_orphaned(lambda: _send(_answer(tasks.get()), replies))


def _until_orphaned(step: Callable[[], None]) -> None:
    """However the parent ends, the system closes its ends of the pipes, and reading or writing fails."""
    try:
        while True:
            step()
    finally:
        os._exit(1)


def _answer(task: bytes) -> bytes:
    handler = BufferingHandler(capacity=1_000)
    handler.setLevel(logging.WARNING)
    log.addHandler(handler)
    try:
        function, *arguments = pickle.loads(task)
        return pack(function(*arguments), None, [record.getMessage() for record in handler.buffer])
    except Exception as error:
        return pack(None, _portable(error), [])
    finally:
        log.removeHandler(handler)
        sys.stdout.flush()


def _portable(error: Exception) -> Exception:
    """Pickling drops an error's traceback, and some libraries' errors don't survive it at all."""
    where = "".join(traceback.format_exception(error))
    try:
        (error,) = pickle.loads(pack(error))
    except Exception:
        error = RuntimeError(f"{type(error).__name__}: {error}")
    if not isinstance(error, TgnError):
        error.add_note(f"In a worker process:\n{where}")
    return error


def _send(message: bytes, pipe: IO[bytes]) -> None:
    pickle.dump(message, pipe)
    pipe.flush()
