"""Ctrl-C where Python is not in charge, output that nobody takes, and a lack of memory."""

import os
import subprocess
import sys

import click
import pytest

from tests.faults.processes import PATIENCE

PROGRAM = """
import os, resource, signal, sys, threading, time, traceback
import click
from pipeline.cli import Commands, endings, main
from pipeline.cli.options import show

def ctrl_c():
    os.kill(os.getpid(), signal.SIGINT)

soon = threading.Timer(0.1, ctrl_c).start

@click.command()
def command():{body}

endings.GRACE_SECONDS = 0.2
Commands.get_command = lambda *_: command
main(["command"])
"""
BUSY = {
    "an import that turns it into another error": """
    sys.addaudithook(lambda event, what: event == "import" and what[0] == "datetime" and ctrl_c())
    sys.modules.pop("datetime", None)
    import numpy
    time.sleep(9999)""",
    "DuckDB": """
    import duckdb
    soon()
    duckdb.sql("SELECT sum(hash(range)) FROM range(1000000000000000)").fetchall()""",
    "compiled code that never looks up": """
    import hashlib
    soon()
    hashlib.pbkdf2_hmac("sha256", b"", b"", 2**31 - 1)""",
    "a thread pool": """
    from pipeline.workers.parallel import map_on_threads
    soon()
    list(map_on_threads(time.sleep, [9999] * 9))""",
    "a library that prints it and goes on": """
    soon()
    while True:
        try:
            time.sleep(9999)
        except BaseException:
            traceback.print_exc()""",
}


def ending(body, stdout=subprocess.DEVNULL):
    command = [sys.executable, "-c", PROGRAM.format(body=body)]
    ended = subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, text=True, timeout=PATIENCE)
    return ended.returncode, ended.stderr


@pytest.mark.parametrize("place", BUSY)
def test_ctrl_c_ends_a_busy_command(place):
    assert ending(BUSY[place]) == (130, "Interrupted. Run the same command again to go on.\n")


@pytest.fixture(params=["", "1"], ids=["buffered", "unbuffered"])
def either_buffering(request, monkeypatch):
    monkeypatch.setenv("PYTHONUNBUFFERED", request.param)


def test_a_closed_pipe_ends_quietly(either_buffering):
    reader, writer = os.pipe()
    os.close(reader)
    assert ending(" show(None, 'a row', False)", writer) == (1, "")
    os.close(writer)


def test_printing_to_a_full_disk_gets_one_line(either_buffering, tmp_path):
    body = " resource.setrlimit(resource.RLIMIT_FSIZE, (3, 3)); show(None, 'a row', False)"
    with (tmp_path / "output").open("w") as file:
        status, message = ending(body, file)
    assert (status, message.count("\n")) == (1, 1), message
    assert "Free disk space" in message


TOO_MUCH = {
    "Python": "bytearray(2**60)",
    "NumPy": "import numpy; numpy.empty(2**60, bool)",
    "numba": "import numba, numpy; numba.njit(lambda: numpy.empty(2**57))()",
    "Arrow": "import pyarrow; pyarrow.allocate_buffer(2**60)",
    "torch": "import torch; torch.empty(2**58)",
    "a memory map": "import mmap; mmap.mmap(-1, 2**60)",
    "DuckDB": "import duckdb; duckdb.connect(config={'max_memory': '1kB'}).execute('SUMMARIZE SELECT 1')",
    "a worker": "import pipeline.workers.parallel as p; [*p.map_on_workers(bytearray, [2**60], 2)]",
    # No GPU has raised these: they are torch's words for its failures there.
    "CUDA": "import torch; raise torch.OutOfMemoryError('CUDA out of memory. Tried to allocate 2.00 GiB')",
    "CUDA's start": "raise RuntimeError('CUDA error: out of memory')",
    "CUDA's BLAS": "raise RuntimeError('CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate`')",
}


@pytest.mark.parametrize("place", TOO_MUCH)
def test_running_out_of_memory_gets_one_line(place, tgn, monkeypatch):
    command = click.Command("command", callback=lambda: exec(TOO_MUCH[place], {}))
    monkeypatch.setattr("pipeline.cli.Commands.get_command", lambda *_: command)
    assert ("The GPU ran" if "CUDA" in place else "Ran") + " out of memory" in tgn("command", fails=True)
