"""What the functions that build a dataset return."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from pipeline.stages.workspace import Workspace
from tgn_core.data.manifest import StageRecord


@dataclass(frozen=True)
class Outcome:
    """What a command did to a dataset. It stands for the folder wherever a path is wanted."""

    dataset: Path
    stages: dict[str, StageRecord]
    skipped: list[str]  # the stages that were up to date
    stats: dict[str, Any] | None = None

    @classmethod
    def of(cls, workspace: Workspace, stats: dict[str, Any] | None = None) -> Self:
        stages = {name: workspace.manifest.stages[name] for name in workspace.skipped}
        return cls(workspace.folder, stages, [name for name in stages if workspace.skipped[name]], stats)

    def __fspath__(self) -> str:
        return str(self.dataset)
