"""How a command ends when it cannot finish: one line, a fitting status, and no traceback."""

import errno
import os
import re
import signal
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from tgn_core.support.errors import TgnError

STDOUT, STDERR = 1, 2
INTERRUPTED = 130  # the shell's status for Ctrl-C
GRACE_SECONDS = 2  # for removing temporary files. Results are safe without it.
NO_ROOM = [os.strerror(code) for code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)]
# torch raises a plain RuntimeError, so only the words tell. NumPy, numba and Arrow raise a MemoryError.
NO_GPU_MEMORY = re.compile(r"CUDA (error: )?out of memory|CU(BLAS|DNN)_STATUS_\w*ALLOC\w*_FAILED")
NO_MEMORY = re.compile(
    rf"DefaultCPUAllocator:|std::bad_alloc|^Out of Memory Error|{os.strerror(errno.ENOMEM)}"
)


def explain(error: BaseException) -> str | None:
    """The line for a failure that is no bug of ours."""
    if isinstance(error, TgnError):
        return str(error)
    # Each library has its own exception for a full disk, but all quote the system or follow its error.
    cause: BaseException | None = error
    while cause:
        if reason := next((text for text in NO_ROOM if text in str(cause)), None):
            return f"Could not write the result: {reason}. Free disk space and run the same command again."
        if NO_GPU_MEMORY.search(str(cause)):
            return "The GPU ran out of memory. Use a smaller batch size or model, or pass --device cpu."
        if isinstance(cause, MemoryError) or NO_MEMORY.search(str(cause)):
            return "Ran out of memory. Use fewer workers, a smaller batch size or a smaller dataset."
        cause = cause.__context__
    return str(error) if isinstance(error, OSError) else None


@contextmanager
def drop_unwritable_output() -> Iterator[None]:
    """Or Python would try it again on its way out, and print a second error."""
    try:
        yield
    finally:
        try:
            print(end="", flush=True)
        except OSError:
            _silence(STDOUT)


@contextmanager
def stop_on_interrupt() -> Iterator[None]:
    """End the process soon after Ctrl-C, even if a library is busy or swallows the exception."""
    if signal.getsignal(signal.SIGINT) is not signal.default_int_handler:  # a background job ignores it
        yield
        return
    interrupted = threading.Event()

    def announce() -> None:
        interrupted.set()
        with suppress(OSError):
            os.write(
                STDERR, b"\n" * os.isatty(STDERR) + b"Interrupted. Run the same command again to go on.\n"
            )
        _silence(STDERR)  # libraries turn the exception into errors of their own, and print them

    def interrupt(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # a second press would only cut the clean-up short
        announce()
        raise KeyboardInterrupt

    def watch() -> None:
        """Python's handler waits for compiled code to return, but the wakeup socket hears at once."""
        while receiver.recv(1) != bytes([signal.SIGINT]):
            pass
        time.sleep(GRACE_SECONDS)
        announce()
        os._exit(INTERRUPTED)

    receiver, sender = socket.socketpair()
    sender.setblocking(False)
    signal.set_wakeup_fd(sender.detach())
    threading.Thread(target=watch, daemon=True).start()
    signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    finally:
        if interrupted.is_set():
            raise SystemExit(INTERRUPTED)
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # nothing is left to clean up


def _silence(descriptor: int) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
