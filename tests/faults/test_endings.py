"""Ctrl-C where Python is not in charge, and output that nobody takes."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.faults.processes import PATIENCE

PROGRAM = """
import os, signal, sys, threading, time, traceback
import click
from pipeline.cli import Commands, endings, main

def ctrl_c():
    os.kill(os.getpid(), signal.SIGINT)

soon = threading.Timer(0.1, ctrl_c).start

@click.command()
def command():{body}

signal.signal(signal.SIGINT, signal.default_int_handler)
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
    from pipeline.parallel import map_on_threads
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


def test_a_closed_pipe_ends_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    assert ending(" click.echo('a row')", writer) == (1, "")
    os.close(writer)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs Linux's always-full device")
def test_output_to_a_full_disk_gets_one_line():
    with Path("/dev/full").open("w") as full:
        status, message = ending(" click.echo('a row')", full)
    assert (status, message.count("\n")) == (1, 1), message
    assert "Free disk space" in message
