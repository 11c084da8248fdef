"""How much of the machine a process may use."""

import os

MAX_THREADS = 8  # one reader cannot feed more
SHARE = "TGN_WORKER_THREADS"


def cores() -> int:
    """Those that this process may run on or, in a worker that was given one, its share."""
    if SHARE in os.environ:
        return int(os.environ[SHARE])
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def share_of_cores(threads: int) -> dict[str, str]:
    """The environment that keeps a new process, and torch within it, to that many threads."""
    return dict.fromkeys((SHARE, "OMP_NUM_THREADS", "MKL_NUM_THREADS"), str(threads))
