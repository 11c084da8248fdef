"""Predictions and embeddings, from a run's folder to a table or a file."""

import json
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from pipeline.readers.inputs import InputData
from pipeline.readers.pairs import read_pairs
from pipeline.support.spreadsheets import write_csv
from tgn_core.models.lookup import Named
from tgn_core.runs.opening import load_run
from tgn_core.runs.run import Moments, Names
from tgn_core.support.errors import TgnError
from tgn_core.support.storage import StrPath, atomic_file


def predict(
    run: StrPath,
    nodes: Names | None = None,
    top: int = 10,
    *,
    pairs: InputData = None,
    time: str | None = None,
    at: Moments = None,
    new_only: bool = False,
    side: str | None = None,
    lasting: bool = False,
    explain: bool = False,
    exact: bool = False,
    as_tested: bool = False,
    output: StrPath | None = None,
    overwrite: bool = False,
    dataset: StrPath | None = None,
    model: Named = None,
    device: str = "auto",
) -> pa.Table:
    """The `top` likeliest next partners of some nodes or of all, or else the scores of `pairs`.

    `pairs` are paths, a DataFrame or an Arrow table, and `time` names their column of times, or is "none".
    `at` is a date or seconds. `lasting` ranks for the weeks ahead, `explain` adds each row's evidence, and
    `as_tested` takes the weights from before a refit.
    `exact` scores every candidate, even for many nodes of a large graph.
    The table is also written to `output`, a .parquet, .json or .csv file.
    To ask many times, open the run once with `tgn_core.load_run`.
    """
    if pairs is not None and (nodes is not None or new_only or lasting or side == "destination"):
        raise TgnError(
            "--pairs scores exactly the pairs given. Leave out --node, --new-only, --lasting and --side."
        )
    if pairs is None and time is not None:
        raise TgnError("--time names a column of --pairs. To predict at a time, pass --at.")
    check_output_file(output, overwrite)
    opened = load_run(run, dataset=dataset, as_tested=as_tested, model=model, device=device)
    if pairs is None:
        return save_table(
            opened.predict(
                nodes, top, at=at, new_only=new_only, side=side, lasting=lasting, explain=explain, exact=exact
            ),
            output,
        )
    table = read_pairs(pairs, opened.manifest, time, ask=at is None)
    if "t" in table.column_names and at is not None:
        raise TgnError("--pairs gives each pair a time. Leave out --at, or pass --time none.")
    times = table["t"].to_numpy() if "t" in table.column_names else at
    scores = opened.score(table["src"], table["dst"], at=times)
    described = opened.describe_pairs(table["src"], table["dst"], at=times, explain=explain)
    for name, column in ({"score": pa.array(scores)} | described).items():
        table = table.append_column(name, column)
    return save_table(table, output)


def embed(
    run: StrPath,
    output: StrPath | None = None,
    *,
    at: Moments = None,
    overwrite: bool = False,
    dataset: StrPath | None = None,
    model: Named = None,
    device: str = "auto",
) -> pa.Table:
    """The embedding of every node, with its ids and name. The table is also written to `output`."""
    check_output_file(output, overwrite)
    opened = load_run(run, dataset=dataset, model=model, device=device)
    return save_table(opened.embed(at=at), output)


def check_output_file(output: StrPath | None, overwrite: bool) -> None:
    if output is not None and Path(output).suffix.lower() not in WRITERS:
        raise TgnError(f"Cannot tell how to write {output}. End its name with .parquet, .json or .csv.")
    if output is not None and Path(output).exists() and not overwrite:
        raise TgnError(f"{output} exists. Pass --overwrite to replace it, or choose another name.")


def save_table(table: pa.Table, output: StrPath | None) -> pa.Table:
    if output is not None:
        Path(output).parent.mkdir(parents=True, exist_ok=True)
        with atomic_file(Path(output)) as temporary:
            WRITERS[temporary.suffix.lower()](table, temporary)
    return table


def _write_json(table: pa.Table, path: Path) -> None:
    path.write_text(json.dumps(table.to_pylist()))


def _write_cells(table: pa.Table, path: Path) -> None:
    """Each field of the evidence and each number of an embedding gets a column, and a list is JSON."""
    table, columns = table.flatten(), dict[str, Any]()
    for name, column in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_fixed_size_list(column.type):
            columns |= {f"{name}_{i}": pc.list_element(column, i) for i in range(column.type.list_size)}
        elif pa.types.is_list(column.type):
            columns[name] = [json.dumps(items, ensure_ascii=False) for items in column.to_pylist()]
        else:
            columns[name] = column
    write_csv(pa.table(columns), path)


WRITERS = {".parquet": pq.write_table, ".json": _write_json, ".csv": _write_cells}
