"""A part of a stream, as a stream of its own."""

import io
from typing import Any


class NextBytes(io.RawIOBase):
    """The next `size` bytes of a file."""

    def __init__(self, file: Any, size: int) -> None:
        self.file, self.left = file, size

    def readinto(self, buffer: Any) -> int:
        size = self.file.readinto(memoryview(buffer)[: self.left])
        self.left -= size
        return size
