"""Running stages on a dataset, which always holds a whole result: the old one or the new."""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from pipeline.reports.page import REPORT
from pipeline.stages.recipe import RECIPE, results_of, write_recipe
from pipeline.stages.stamps import Saved, content_digest, rules_of, write_and_digest
from tgn_core.data.dataset import ACTIVITY, DEGREES, STATS, is_intact, output_digest
from tgn_core.data.graph import Floats
from tgn_core.data.manifest import KIND, MANIFEST, Manifest, StageRecord
from tgn_core.support.errors import TgnError
from tgn_core.support.progress import log
from tgn_core.support.storage import PENDING, claim_folder, commit, remove

SCRATCH = ".scratch"
DESCRIPTION = [STATS, ACTIVITY, DEGREES, REPORT]  # what describe writes


class Rows(NamedTuple):
    """What a stage did with the rows that it read."""

    read: int  # counted by itself, as a check on the other two
    kept: int
    dropped: Mapping[str, int] = {}
    notes: Mapping[str, int] = {}


@dataclass
class Workspace:
    folder: Path
    manifest: Manifest
    skipped: dict[str, bool] = field(default_factory=dict)  # for each stage that was asked for
    outdated: set[str] = field(default_factory=set)  # files that no stage stands for any longer
    saved: dict[str, Saved] = field(default_factory=dict)  # the files that need not be read for their digests

    @property
    def scratch(self) -> Path:
        return self.folder / SCRATCH

    def path(self, name: str) -> Path:
        """Where to read the newest version of a file."""
        pending = self.folder / PENDING / name
        return pending if pending.exists() else self.folder / name

    def new(self, name: str) -> Path:
        """Where to write a file."""
        path = self.folder / PENDING / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def save(self, name: str, tables: Iterable[pa.Table]) -> int:
        """Write a Parquet file, and return how many rows it has."""
        self.saved[name] = saved = write_and_digest(self.new(name), tables)
        return saved.rows

    def matrix(self, rows: int, width: int) -> Floats:
        """Working space in a file, so that it may be larger than memory."""
        path = self.scratch / "matrix"
        with path.open("wb") as file:
            # Claim the space now: a full disk under a memory map kills the process.
            if hasattr(os, "posix_fallocate"):
                os.posix_fallocate(file.fileno(), 0, 4 * rows * width)
        return np.memmap(path, np.float32, "r+", shape=(rows, width)).view(np.ndarray)

    def outputs_of(self, *stages: str) -> dict[str, str]:
        return {
            name: digest for stage in stages for name, digest in self.manifest.stages[stage].outputs.items()
        }

    def forget(self, stage: str) -> None:
        if last := self.manifest.stages.pop(stage, None):
            self.outdated.update(last.outputs)

    def run(
        self,
        stage: str,
        inputs: dict[str, Any],
        settings: dict[str, Any],
        outputs: list[str],
        work: Callable[[], Rows],
        redo: bool = False,
    ) -> None:
        """Do a stage's `work`, unless its `outputs` already stand for these inputs, settings and code.

        The work may leave out an output for which it has nothing.
        """
        settings = json.loads(json.dumps(settings, default=str))  # as the manifest will give them back
        last = self.manifest.stages.get(stage)
        self.skipped[stage] = (
            last is not None
            and not redo
            and (last.inputs, last.settings, last.rules) == (inputs, settings, rules_of(stage))
            and all(is_intact(self.folder / name, digest) for name, digest in last.outputs.items())
        )
        if self.skipped[stage]:
            return
        log.info(f"Running {stage}")
        self.manifest.stages.pop("describe", None)  # it tells of every other stage
        remove(self.scratch)
        self.scratch.mkdir()
        read, kept, dropped, notes = work()
        if read != kept + sum(dropped.values()):
            raise TgnError(
                f"{stage} read {read:,} rows, but kept {kept:,} and dropped {sum(dropped.values()):,}. "
                "That is a fault in the program, so nothing was saved. Please report it."
            )
        dropped = {reason: count for reason, count in dropped.items() if count}
        digests = {name: self._digest(name) for name in outputs if self.new(name).exists()}
        self.outdated.update(last.outputs.keys() - digests if last else ())
        self.manifest.stages[stage] = StageRecord(
            inputs, settings, read, kept, dropped, digests, rules_of(stage), dict(notes)
        )

    def _digest(self, name: str) -> str:
        return self.saved[name].sha256 if name in self.saved else output_digest(self.new(name))

    def commit(self) -> None:
        is_whole = (self.folder / RECIPE).exists() and not (self.folder / PENDING).exists()
        if is_whole and Manifest.read(self.folder) == self.manifest:
            return
        # Programs refuse a stale graph, but nothing would stop a person from reading a stale plot.
        outdated = [] if "describe" in self.manifest.stages else DESCRIPTION
        if any((self.folder / name).exists() for name in outdated):
            log.info(f"Removed the outdated statistics and report; `tgn describe {self.folder}` redoes them.")
        self._digest_results()
        write_recipe(self.new(RECIPE), self.manifest)
        self.manifest.write(self.new(MANIFEST).parent)
        commit(self.folder, [*outdated, *self.outdated])
        self.outdated.clear()

    def _digest_results(self) -> None:
        known = self.manifest.contents | {saved.sha256: saved.content for saved in self.saved.values()}
        self.manifest.contents = {}
        for name, digest in results_of(self.manifest).items():
            if digest in known or self.new(name).exists() or is_intact(self.folder / name, digest):
                self.manifest.contents[digest] = known.get(digest) or content_digest(self.path(name))


@contextmanager
def open_workspace(folder: Path, blank: Manifest | None = None) -> Iterator[Workspace]:
    """Hold a dataset, and commit if the block succeeds. With `blank`, the dataset may be a new one."""

    def current() -> Manifest:
        return blank if blank and not (folder / MANIFEST).exists() else Manifest.read(folder)

    # Read before the lock too, so that what is no dataset of this version is refused untouched.
    with claim_folder(folder, KIND, recognised=current() is not blank):
        try:
            yield (workspace := Workspace(folder, current()))
            workspace.commit()
        finally:
            remove(folder / SCRATCH)
