"""Writing results so that they appear whole or not at all, and never over someone else's files.

A command locks its folder and writes into `PENDING`. One rename, to `COMMITTED`, makes that the result, and
the files are then moved into place. If the command dies among those moves, the next one finishes them.
"""

import glob
import hashlib
import json
import os
import shutil
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from tgn_core.support.errors import BusyError, TgnError

type StrPath = str | os.PathLike[str]

MARKER = ".tgn"  # names the kind of result that a folder holds
LOCK = ".lock"
PARTIAL = ".partial-"
PENDING = ".pending"
COMMITTED = ".tgn-committed"
OUTDATED = ".outdated"  # within a commit, the list of names that it removes


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yield a temporary path with the same suffix, which replaces `path` if the block succeeds."""
    for leftover in path.parent.glob(f"{PARTIAL}{'?' * 8}-{glob.escape(path.name)}"):
        leftover.unlink(missing_ok=True)
    temporary = path.with_name(f"{PARTIAL}{os.urandom(4).hex()}-{path.name}")
    try:
        yield temporary
        try:
            _sync(temporary)
            temporary.replace(path)
        except FileNotFoundError:  # a later writer took it for a leftover
            raise BusyError.at(path) from None
        _sync(path.parent)
    finally:
        temporary.unlink(missing_ok=True)


def write_json(path: Path, content: Any) -> None:
    with atomic_file(path) as temporary:
        temporary.write_text(json.dumps(content, indent=2, allow_nan=False) + "\n", encoding="utf-8")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise TgnError(f"{path} is damaged ({error}). Restore it, or write to a new folder.") from error


def check_version(folder: Path, record: Mapping[str, Any], newest: int = 1) -> None:
    """A record that states no format version is of the first."""
    if record.get("format_version", 1) not in range(newest + 1):
        raise TgnError(f"{folder} was written by a newer tgn-pipeline. Upgrade to open it.")


def read_record(
    folder: Path, file: str, kind: str, *, command: str, keys: set[str], newest: int
) -> dict[str, Any]:
    """The JSON `file`, with at least these `keys`, that describes a `kind` of folder made by `command`."""
    settle(folder)
    if not (folder / file).is_file():
        raise TgnError(f"{folder} is not a {kind}: it has no {file}. Make one with `tgn {command}`.")
    content = read_json(folder / file)
    is_ours = isinstance(content, dict) and keys <= content.keys()
    if is_ours or (isinstance(content, dict) and folder_kind(folder) == kind):
        check_version(folder, content, newest)  # a newer one may have other keys
    if not is_ours:
        raise TgnError(f"{folder} is not a {kind}: its {file} is another program's.")
    return content


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def relative_path(path: Path, start: Path) -> str:
    """How a record in the folder `start` names `path`: alike on every system, and true after both move."""
    path = path.resolve()
    with suppress(ValueError):  # no relative path leads from one Windows drive to another
        path = Path(os.path.relpath(path, start.resolve()))
    return path.as_posix()


def remove(path: Path) -> None:
    """Remove a file or a folder, if it is there."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def new_folder(name: str, parent: Path = Path("runs")) -> Path:
    """Make the first of `runs/NAME-1`, `runs/NAME-2`, ... that is free."""
    parent.mkdir(parents=True, exist_ok=True)
    number = 1
    while True:
        try:
            (folder := parent / f"{name}-{number}").mkdir()
        except FileExistsError:
            number += 1
        else:
            return folder


def folder_kind(folder: Path) -> str | None:
    """What `claim_folder` made this folder for, if it did."""
    marker = folder / MARKER
    return marker.read_text(errors="replace").strip() if marker.is_file() else None


@contextmanager
def claim_folder(folder: Path, kind: str, *, recognised: bool = False) -> Iterator[Path]:
    """Hold a folder for writing a `kind` of result. It must be new, empty, or ours and of that kind.

    `recognised` says that its content shows it to be ours: a copy may have left the marker behind.
    """

    def refuse_others() -> None:
        # In this order, since a command that is starting writes its marker before all else.
        free, found = folder.is_dir() and _is_empty(folder), folder_kind(folder)
        if not (recognised or found == kind or (free and not found)):
            raise TgnError(f"{folder} exists and is not a {kind} folder. Choose another folder with -o.")

    if existed := folder.exists():
        refuse_others()
    folder.mkdir(parents=True, exist_ok=True)
    with lock_folder(folder):
        refuse_others()
        try:
            if folder_kind(folder) != kind:
                with atomic_file(folder / MARKER) as temporary:
                    temporary.write_text(kind + "\n")
            yield folder
        finally:
            _tidy(folder)
            if not existed and _is_empty(folder):
                remove(folder)


@contextmanager
def lock_folder(folder: Path) -> Iterator[None]:
    """Be a folder's only writer. The system releases the lock however the process ends."""
    lock = FileLock(folder / LOCK, blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise BusyError.at(folder) from None
    try:
        _tidy(folder)
        yield
    finally:
        try:
            _tidy(folder)
        finally:
            lock.release()


@contextmanager
def all_or_nothing(folder: Path, outdated: Iterable[str] = ()) -> Iterator[Path]:
    """Yield a place for new files, and commit them to a locked folder if the block succeeds."""
    (folder / PENDING).mkdir()
    yield folder / PENDING
    commit(folder, outdated)


def commit(folder: Path, outdated: Iterable[str] = ()) -> None:
    """Put what is in `PENDING` into a locked folder, and remove the `outdated` names from it."""
    pending = folder / PENDING
    (pending / OUTDATED).write_text(json.dumps(list(outdated)))
    for path in [*pending.rglob("*"), pending]:
        _sync(path)
    pending.rename(folder / COMMITTED)
    _sync(folder)
    _tidy(folder)


def settle(folder: Path) -> None:
    """Before reading: wait for a commit that is under way, or finish one that was cut short."""
    while _is_committing(folder):
        try:
            with lock_folder(folder):
                return
        except BusyError:
            time.sleep(0.01)


@contextmanager
def unchanged[Record](read: Callable[[Path], Record], folder: Path) -> Iterator[Record]:
    """Yield a folder's record, and refuse what the block read if a commit replaced the record meanwhile.

    Readers take no lock, so that they hold up no writer and need no right to write.
    """
    record = read(folder)
    try:
        yield record
    finally:
        if read(folder) != record:
            raise TgnError(f"Another command changed {folder} while it was being read. Run this one again.")


def _is_empty(folder: Path) -> bool:
    return all(path.name in (MARKER, LOCK) or path.name.startswith(PARTIAL) for path in folder.iterdir())


def _is_committing(folder: Path) -> bool:
    return (folder / COMMITTED).is_dir() and not (folder / COMMITTED).is_symlink()


def _tidy(folder: Path) -> None:
    """Move committed files into place, and discard pending ones. Can be cut short and repeated."""
    if _is_committing(folder):
        committed = folder / COMMITTED
        records = sorted(committed.glob("*.json"))
        files = [path for path in committed.iterdir() if path not in records and path.name != OUTDATED]
        # The old files go first, so that another program never finds old beside new. The JSON records
        # are swapped last, so that a folder never lacks its record.
        if (committed / OUTDATED).exists():
            old = {*read_json(committed / OUTDATED), *(path.name for path in files)}
            for path in [path for path in folder.iterdir() if path.name in old]:
                remove(path)
            (committed / OUTDATED).unlink()
        for path in [*files, *records]:
            path.replace(folder / path.name)
        _sync(folder)
        committed.rmdir()
    remove(folder / PENDING)


def _sync(path: Path) -> None:
    """Wait for the disk, or a power cut could keep a rename and lose the content."""
    with suppress(OSError if path.is_dir() else PermissionError):  # not every system can flush a folder
        descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_WRONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
