"""What a user may give as input: paths, or tables in memory."""

import errno
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.readers.files import check_known_format, is_clutter, is_paperwork
from tgn_core.support.errors import TgnError
from tgn_core.support.storage import file_digest, folder_kind

type InputData = Any  # a path, a pandas DataFrame, an Arrow table, or any iterable of those


@contextmanager
def as_paths(inputs: InputData) -> Iterator[list[Path]]:
    """A table in memory becomes a Parquet file for a while, so that one set of rules reads both."""
    is_many = isinstance(inputs, Iterable) and not (isinstance(inputs, str | bytes) or _is_table(inputs))
    paths, saved = [], []
    with ExitStack() as stack:
        for item in inputs if is_many else [inputs]:
            if isinstance(item, str | bytes | os.PathLike):
                paths.append(Path(os.fsdecode(item)))
            elif _is_table(item):
                saved.append(_save(item, Path(stack.enter_context(tempfile.TemporaryDirectory()))))
                paths.append(saved[-1])
            else:
                raise TgnError(
                    f"An input is of type {type(item).__name__}. Give paths, a DataFrame or an Arrow table."
                )
        if not paths:
            raise TgnError("No input was given. Name at least one file or folder.")
        try:
            yield paths
        except TgnError as error:
            for path in saved:
                error.args = (str(error).replace(f"{path} line", "row").replace(str(path), "The table"),)
            raise


def _is_table(value: object) -> bool:
    return hasattr(value, "columns") or isinstance(value, pa.RecordBatchReader)


def _save(table: Any, folder: Path) -> Path:
    """Its name and time depend on its content alone, so the same table is later known for the same input."""
    if hasattr(table, "select_dtypes"):  # pandas
        has_named_index = any(name is not None and name not in table.columns for name in table.index.names)
        frame = table.reset_index() if has_named_index else table
        table = pa.table(
            [_column(values) for _, values in frame.items()], names=list(map(str, frame.columns))
        )
    pq.write_table(pa.table(table), path := folder / "table", compression="none")
    os.utime(path, (0, 0))
    return path.rename(folder / f"table.{file_digest(path)[:16]}.parquet")


def _column(values: Any) -> pa.Array:
    """Values of several types, or of one that Arrow lacks, become the text that a CSV file would hold."""
    with suppress(pa.ArrowException, OverflowError):
        if not isinstance((column := pa.array(values, from_pandas=True)).type, pa.BaseExtensionType):
            return column
    return pa.array(values.map(str, na_action="ignore"), from_pandas=True)


def files_under(folder: Path) -> list[Path]:
    """At any depth, without hidden files and the datasets, runs and exports that lie among them."""
    files, seen = [], set()
    for parent, folders, names in os.walk(folder, followlinks=True, onerror=_raise):
        seen.add(Path(parent).resolve())
        inner = {name: Path(parent, name) for name in sorted(folders) if not is_clutter(name)}
        folders[:] = [
            name for name, path in inner.items() if not (path.resolve() in seen or folder_kind(path))
        ]
        files += [Path(parent, name) for name in sorted(names) if not is_clutter(name)]
    return files


def _raise(error: OSError) -> None:
    raise error


def _exists(path: Path) -> bool:
    """From Python 3.14, `Path.exists` also denies a file that we may not look at, which would be left out."""
    try:
        path.stat()
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP):
            return False
        raise
    return True


def data_files(folder: Path) -> list[Path]:
    return [
        path
        for path in files_under(folder)
        if _exists(path) and path.is_file() and path.stat().st_size and not is_paperwork(path.name)
    ]


def in_order(files: Iterable[Path]) -> list[Path]:
    """Each file once, in an order that does not depend on how the user listed them."""
    found: dict[Path, Path] = {}
    for file in files:
        if not _exists(file):
            raise TgnError(f"{file} does not exist. Check the path.")
        if not file.is_file():
            raise TgnError(f"{file} is not a regular file. Save the data to a file first.")
        if not file.stat().st_size:
            raise TgnError(f"{file} is empty. Give a file with events in it.")
        check_known_format(file)
        found[file.resolve()] = file
    return [found[path] for path in sorted(found, key=lambda path: (path.name, path))]
