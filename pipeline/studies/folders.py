"""Where a study of one dataset is written."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tgn_core.runs.folder import METRICS
from tgn_core.support.errors import TgnError
from tgn_core.support.storage import (
    StrPath,
    all_or_nothing,
    check_version,
    claim_folder,
    folder_kind,
    new_folder,
    read_json,
    settle,
)


def check_output(output: StrPath | None, kind: str, overwrite: bool) -> None:
    """Refuse, before the work starts, to replace a finished study."""
    if output and folder_kind(folder := Path(output)) == kind:
        settle(folder)
        if (folder / METRICS).is_file():
            check_version(folder, read_json(folder / METRICS))
            if not overwrite:
                raise TgnError(
                    f"{folder} already holds a {kind}. Pass --overwrite, or choose another folder."
                )


@contextmanager
def study_folder(
    output: StrPath | None, kind: str, dataset: Path, overwrite: bool
) -> Iterator[tuple[Path, Path]]:
    """Yield the study's folder, and the place for files that go into it together if the block succeeds."""
    with claim_folder(Path(output or new_folder(f"{dataset.resolve().name}-{kind}")), kind) as folder:
        check_output(folder, kind, overwrite)  # another command may have finished there meanwhile
        with all_or_nothing(folder) as staged:
            yield folder, staged
