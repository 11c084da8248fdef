"""The cost of one whole command."""

import os
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

WATCH_SECONDS = 0.25


class Cost(NamedTuple):
    seconds: float
    peak: int  # bytes: the resident memory of all its processes together
    output: str
    cpu_seconds: float

    def __str__(self) -> str:
        return f"{self.seconds:,.1f} s, {self.peak / 1e9:.1f} GB"


def measure(
    *arguments: object, module: str = "pipeline", folder: Path | str = ".", checkout: Path | None = None
) -> Cost:
    """Run `tgn`, or another module, in `folder`, with the code of this checkout or another."""
    words, peaks, ended = [sys.executable, "-m", module, *map(str, arguments)], [], threading.Event()
    environment = os.environ | {"PYTHONPATH": str(checkout or Path(__file__).parents[1])}

    def watch(process: psutil.Process) -> None:
        while not ended.wait(WATCH_SECONDS):
            with suppress(psutil.NoSuchProcess):
                peaks.append(sum(each.memory_info().rss for each in [process, *process.children(True)]))

    with tempfile.TemporaryFile("w+") as output:
        started = time.perf_counter()
        process = subprocess.Popen(words, cwd=folder, env=environment, stdout=output)
        threading.Thread(target=watch, args=[psutil.Process(process.pid)]).start()
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        ended.set()
        if status:
            raise SystemExit(f"{' '.join(words)} failed")
        output.seek(0)
        return Cost(
            seconds, max([1024 * usage.ru_maxrss, *peaks]), output.read(), usage.ru_utime + usage.ru_stime
        )
