"""Catching a worker in the middle of a task."""

import os
import time
from pathlib import Path
from pkgutil import resolve_name

import psutil


def set_trap(owner, name, folder, when=None):
    """Make the first process to call `owner.name` leave its pid in `folder`, and wait there."""
    owner, bait = resolve_name(owner), Path(folder, "bait")
    original = getattr(owner, name)

    def trapped(*arguments):
        if when is None or when in arguments[1:]:
            try:
                bait.rename(Path(folder, f"caught-{os.getpid()}"))
            except FileNotFoundError:
                return original(*arguments)
            time.sleep(3600)
        return original(*arguments)

    setattr(owner, name, trapped)


def caught(folder):
    return int(wait_for(lambda: next(Path(folder).glob("caught-*"), None)).name.split("-")[1])


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while True:
        if result := condition():
            return result
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)


def mark_forever(folder):
    """A task that keeps writing."""
    while True:
        Path(folder, f"caught-{os.getpid()}").touch()
        time.sleep(0.01)
