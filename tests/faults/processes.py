"""Commands as real processes, forked from one that has paid for the imports, and struck at chosen steps."""

import multiprocessing
import os
import resource
import signal
import sys
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

CHANGES = ("os.rename", "os.remove", "os.mkdir", "os.rmdir")
PAUSE = "pause"
PATIENCE = 120  # seconds, on a busy machine

FORKS = multiprocessing.get_context("forkserver")


class Ended(NamedTuple):
    status: int
    stdout: str
    stderr: str
    steps: list[str]  # what it did to files, in order

    @property
    def error(self):
        """The one line with which it failed."""
        assert self.status == 1 and "Traceback" not in self.stderr, self.stderr
        line = self.stderr.splitlines()[-1]
        assert line.startswith("Error: "), self.stderr
        return line


class Command:
    """Runs `tgn LINE` in a folder. Just before step `at` it sends itself a signal, or takes a `PAUSE`.

    A step is a change to a file in that folder, given by its number. With text for `at`, it is the first
    change or read whose description holds that text.
    """

    def __init__(self, folder, line, *, send=None, at=None, file_limit=None):
        self.pipes = [FORKS.Pipe(duplex=False) for _ in range(3)]  # not files, which the limit would hit
        self.control, their_control = FORKS.Pipe()
        ends = [*(writer for _, writer in self.pipes), their_control]
        self.process = FORKS.Process(target=_main, args=(folder, line, ends, send, at, file_limit))
        self.process.start()
        for end in ends:
            end.close()

    def wait(self):
        self.process.join(PATIENCE)
        self.process.kill()
        texts = []
        for reader, _ in self.pipes:
            with reader, open(reader.fileno(), closefd=False) as file:
                texts.append(file.read())
        return Ended(self.process.exitcode, *texts[:2], texts[2].splitlines())


def run(folder, line, **faults):
    return Command(folder, line, **faults).wait()


@contextmanager
def paused(folder, line, at):
    command = Command(folder, line, send=PAUSE, at=at)
    assert command.control.poll(PATIENCE) and command.control.recv()
    try:
        yield command
    finally:
        command.control.send("go on")


def _main(folder, line, ends, send, at, file_limit):
    from pipeline.cli import main

    os.chdir(folder)
    os.dup2(ends[0].fileno(), 1)
    os.dup2(ends[1].fileno(), 2)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if file_limit is not None:
        resource.setrlimit(resource.RLIMIT_FSIZE, (file_limit, file_limit))
    steps = []

    def watch(event, arguments):
        nonlocal send
        if event not in (*CHANGES, "open") or isinstance(arguments[0], int):
            return
        if not (path := Path(os.fsdecode(arguments[0])).absolute()).is_relative_to(folder):
            return
        writes = event != "open" or arguments[2] & (os.O_WRONLY | os.O_RDWR)
        step = f"{event if writes else 'read'} {path.relative_to(folder)}"
        if send and (at in step if isinstance(at, str) else writes and at == len(steps)):
            number, send = send, None
            if number == PAUSE:
                ends[3].send("paused")
                ends[3].recv()
            else:
                os.kill(os.getpid(), number)
        if writes:
            steps.append(step)
            os.write(ends[2].fileno(), f"{step}\n".encode())

    sys.addaudithook(watch)
    main(line.split())
