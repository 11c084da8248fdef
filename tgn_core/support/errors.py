"""The exceptions that users are meant to see."""

from pathlib import Path


class TgnError(Exception):
    """A problem with the user's input or settings. The message is one line and names the fix."""


class BusyError(TgnError):
    """Another command is writing to the same place."""

    @classmethod
    def at(cls, path: Path) -> "BusyError":
        return cls(f"Another command is writing to {path}. Wait for it, or choose another.")
