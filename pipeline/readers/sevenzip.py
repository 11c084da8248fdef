"""A 7z archive as streams. py7zr can only write out what it unpacks, so a thread has it write into a pipe."""

import io
import os
from collections.abc import Generator
from concurrent.futures import Future
from threading import Thread
from typing import Any, BinaryIO

import py7zr

from pipeline.readers.next_bytes import NextBytes

SKIP_BYTES = 2**20


def members(file: BinaryIO) -> Generator[tuple[str, io.RawIOBase, float]]:
    """Each file's name and content, and the bytes on disk for each of its bytes. Damage raises EOFError."""
    try:
        archive = py7zr.SevenZipFile(file)
    except Exception as error:  # py7zr lets all kinds through
        raise EOFError(error) from error
    entries = [entry for entry in archive.list() if entry.uncompressed]
    packed = os.fstat(file.fileno()).st_size / max(sum(entry.uncompressed for entry in entries), 1)
    read_end, write_end = os.pipe()
    unpacking: Future[None] = Future()
    # It ends when the pipe is closed. As a daemon, it cannot keep an interrupted program alive.
    Thread(target=_unpack, args=(archive, write_end, unpacking), daemon=True).start()
    with os.fdopen(read_end, "rb") as pipe:
        for entry in entries:
            member = _Member(pipe, entry.uncompressed, unpacking)
            yield entry.filename, member, packed
            while member.read(SKIP_BYTES):
                pass
        unpacking.result()  # the checksums come last


def _unpack(archive: py7zr.SevenZipFile, write_end: int, outcome: Future[None]) -> None:
    try:
        with archive, os.fdopen(write_end, "wb") as pipe:
            archive.extractall(factory=_AllInto(pipe))  # type: ignore[arg-type]
    except Exception as error:
        outcome.set_exception(EOFError(error))
    else:
        outcome.set_result(None)


class _AllInto(io.RawIOBase):
    """Stands in for every file that py7zr would create."""

    def __init__(self, pipe: BinaryIO) -> None:
        self.pipe = pipe

    def create(self, filename: str) -> "_AllInto":
        return self

    def write(self, data: Any) -> int:
        return self.pipe.write(data)

    def seek(self, *_: int) -> int:
        return 0  # before 1.1.4, py7zr rewinds each finished file


class _Member(NextBytes):
    def __init__(self, pipe: BinaryIO, size: int, unpacking: Future) -> None:
        super().__init__(pipe, size)
        self.unpacking = unpacking

    def readinto(self, buffer: Any) -> int:
        if (size := super().readinto(buffer)) < len(buffer) and self.left:
            self.unpacking.result()  # raises what stopped it
        return size
