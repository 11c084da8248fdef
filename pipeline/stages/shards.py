"""Reading raw files a shard at a time, here or on workers. A shard is a file, or a run of its lines.

The shards depend on the files alone and are joined in order, so the events do not depend on who read them.
"""

import hashlib
import json
import os
import re
import threading
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.readers.files import DECOMPRESSORS, SEVEN_ZIP, ZIP
from pipeline.readers.ids import with_ids
from pipeline.readers.reading import Reading
from pipeline.sources.base import Plan, Source
from pipeline.stages.stamps import rules_of
from pipeline.workers.parallel import Executor, cores
from tgn_core.support.errors import TgnError
from tgn_core.support.storage import atomic_file, remove

type Emit = Callable[[str, pa.Table], object]  # takes the name of a table, and more of its rows

SHARDS = ".shards"  # in the dataset's folder, until every shard has been read
EVENT_ROWS, NODE_ROWS, REPORT = "events", "nodes", "report"
OUTSIDE_WINDOW = "outside the time window"

PART_BYTES = 2**26
RECORD = b'{"'  # how a part must start, to be known as JSON Lines
WORK_PER_PROCESS = 2**29  # in bytes of plain text; less is done before a process has started
SLOWDOWN = 10  # of unpacking, and again of parsing in Python
PACKED = (*DECOMPRESSORS, ZIP, SEVEN_ZIP)
PROGRESS_BYTES = 2**20
PROGRESS_SECONDS = 0.5


@dataclass(frozen=True)
class Shard:
    source: Source
    plan: Plan
    window: tuple[float, float]
    path: Path
    part: range  # of the file's bytes
    slowdown: int  # the work in each of those bytes, where plain text has 1

    def read(self, emit: Emit, advance: Callable[[int], object], workers: int = 1) -> Reading:
        """Emit the events inside the window, and what the source sets aside."""
        start, end = self.window
        is_whole = len(self.part) == self.path.stat().st_size
        reading = Reading(advance, emit, self.window, str(self.path), workers=workers)
        reading.part = None if is_whole else self.part
        emitted = 0
        for events in self.source.read(self.path, reading):
            events = reading.keep_readable(events, pc.is_finite(events["t"]), "no readable time")
            if len(events):
                t = events["t"].to_numpy()
                reading.saw(t.min(), t.max())
                events = reading.keep(events, pa.array((start <= t) & (t < end)), OUTSIDE_WINDOW)
                events = events if self.plan.combine else with_ids(events, reading)
                emit(EVENT_ROWS, without(events, "line"))
                emitted += len(events)
        if not reading.read:  # a source with a parser of its own need not count
            reading.count(emitted + reading.dropped.total())
        return reading

    def as_given(self, message: str) -> str:
        """A message about this shard, with the user's spelling of the path and the file's line numbers."""
        message = message.replace(str(self.path.absolute()), str(self.path))
        place = rf"(?<={re.escape(self.path.name)} line )\d+"
        return re.sub(place, lambda line: str(int(line[0]) + self._lines_before()), message)

    def _lines_before(self) -> int:
        with self.path.open("rb") as file:
            sizes = np.diff([*range(0, self.part.start, PART_BYTES), self.part.start])
            return sum(file.read(size).count(b"\n") for size in sizes)

    def key(self) -> str:
        """Changes with anything that the shard's rows depend on."""
        files = [(path.resolve(), path.stat()) for path in (self.path, *self.plan.companions)]
        state = [(str(path), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for path, stat in files]
        return hashlib.sha256(repr((self, state, rules_of("ingest"))).encode()).hexdigest()[:32]


def find_shards(
    source: Source, plan: Plan, window: tuple[float, float], files: Sequence[Path]
) -> list[Shard]:
    shards = []
    for path in files:
        size = path.stat().st_size
        cuts = {0, size}
        with path.open("rb") as file:
            start = file.read(16)
            if source.independent_lines and start.removeprefix(BOM_UTF8).startswith(RECORD):
                for near in range(PART_BYTES, size, PART_BYTES):
                    file.seek(near)
                    if file.readline(PART_BYTES).endswith(b"\n") and file.read(len(RECORD)) == RECORD:
                        cuts.add(file.tell() - len(RECORD))
        slowdown = SLOWDOWN ** (source.parses_in_python + start.startswith(PACKED))
        shards += [
            Shard(source, plan, window, path, range(*ends), slowdown) for ends in pairwise(sorted(cuts))
        ]
    return shards


def read_shards(
    shards: Sequence[Shard],
    executor: Executor,
    dataset: Path,
    emit: Emit,
    advance: Callable[[int], object],
    starting: Callable[[Path], object],
) -> Reading:
    """Emit every shard's rows in order, after `starting` is told its file. Return the sum of the reports."""
    total, folder = Reading(), dataset / SHARDS
    if executor.scheduler or _useful_processes(shards, executor) > 1:
        with _saved_shards(shards, executor, folder, advance) as files:
            for shard in shards:
                starting(shard.path)
                with _messages_as_given(shard):
                    total.add(_load(next(files), emit), shard.as_given)
    else:
        for shard in shards:
            starting(shard.path)
            with _messages_as_given(shard):
                total.add(shard.read(emit, advance, executor.workers or cores()), shard.as_given)
    remove(folder)
    return total


def without(events: pa.Table, *names: str) -> pa.Table:
    return events.select([name for name in events.column_names if name not in names])


def _useful_processes(shards: Sequence[Shard], executor: Executor) -> int:
    """Processes only save the time of the shards beside the longest."""
    if not executor.workers and all(shard.slowdown == 1 for shard in shards):
        return 1  # threads already spread plain text over the cores
    work = [len(shard.part) * shard.slowdown for shard in shards]
    beside = sum(work) - max(work)
    return 1 if beside < max(work) / 4 else min(len(shards), 1 + beside // WORK_PER_PROCESS)


@contextmanager
def _messages_as_given(shard: Shard) -> Iterator[None]:
    try:
        yield
    except TgnError as error:
        raise TgnError(shard.as_given(str(error))) from error


@contextmanager
def _saved_shards(
    shards: Sequence[Shard], executor: Executor, folder: Path, advance: Callable[[int], object]
) -> Iterator[Iterator[Path]]:
    """A file for each shard, as it is finished. Those that an earlier, broken run finished are used again."""
    folder.mkdir(exist_ok=True)
    files = {folder.absolute() / f"{shard.key()}.arrows": shard for shard in shards}

    def remove_others() -> None:
        for path in set(folder.absolute().iterdir()) - files.keys():
            remove(path)

    remove_others()
    todo = {
        file: replace(shard, path=shard.path.absolute()) for file, shard in files.items() if not file.exists()
    }
    advance(sum(len(shard.part) for file, shard in files.items() if file not in todo))
    inputs = list(dict.fromkeys(shard.path for shard in todo.values()))
    useful = min(len(todo), _useful_processes(shards, executor))
    try:
        with (
            _watching_progress(folder, advance),
            executor.map(_save, list(todo.items()), useful, reads=inputs, writes=folder.parent) as saved,
        ):
            yield (next(saved) if file in todo else file for file in files)
    finally:
        remove_others()
        with suppress(OSError):
            folder.rmdir()  # if it holds nothing to keep


def _save(task: tuple[Path, Shard]) -> Path:
    """Write the shard's tables one after another as Arrow streams, and last its report."""
    file, shard = task
    attempt = file.with_suffix(f".{os.urandom(8).hex()}")  # a stalled worker may be at the same shard
    with (
        atomic_file(attempt) as temporary,
        pa.OSFile(str(temporary), "wb") as sink,
        file.with_suffix(".progress").open("wb", buffering=0) as progress,
    ):
        done = 0

        def advance(size: int) -> None:
            nonlocal done
            done += size
            if steps := done // PROGRESS_BYTES - progress.tell():
                progress.write(bytes(steps))

        def emit(name: str, rows: pa.Table, report: Any = None) -> None:
            labelled = rows.replace_schema_metadata({"name": name, REPORT: json.dumps(report)})
            with pa.ipc.new_stream(sink, labelled.schema) as stream:
                stream.write_table(labelled)

        reading = shard.read(emit, advance)
        report = {name: getattr(reading, name) for name in ("read", "dropped", "notes", "faults", "span")}
        emit(REPORT, pa.table({}), report)
    return attempt.replace(file)


def _load(file: Path, emit: Emit) -> Reading:
    with pa.OSFile(str(file)) as streams:
        while True:
            try:
                rows = pa.ipc.open_stream(streams).read_all()
            except (pa.ArrowInvalid, OSError) as error:
                file.unlink()
                raise TgnError(f"{file} was damaged, and is now removed. Repeat the command.") from error
            if (name := rows.schema.metadata[b"name"].decode()) == REPORT:
                return Reading(**json.loads(rows.schema.metadata[REPORT.encode()]))
            emit(name, rows.replace_schema_metadata())


@contextmanager
def _watching_progress(folder: Path, advance: Callable[[int], object]) -> Iterator[None]:
    """A shard may take an hour, so its worker adds a byte to a file for each megabyte that it has read."""
    ended = threading.Event()

    def watch() -> None:
        shown = 0
        while not ended.wait(PROGRESS_SECONDS):
            done = PROGRESS_BYTES * sum(path.stat().st_size for path in folder.glob("*.progress"))
            advance(done - shown)
            shown = done

    (watcher := threading.Thread(target=watch, daemon=True)).start()
    try:
        yield
    finally:
        ended.set()
        watcher.join()
