"""Predictions and embeddings, from a run's folder to a table or a file."""

import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.readers.inputs import Inputs
from pipeline.readers.pairs import read_pairs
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
    pairs: Inputs = None,
    time: str | None = None,
    at: Moments = None,
    new_only: bool = False,
    side: str = "source",
    output: StrPath | None = None,
    overwrite: bool = False,
    dataset: StrPath | None = None,
    model: Named = None,
    device: str = "auto",
) -> pa.Table:
    """The `top` likeliest next partners of some nodes or of all, or else the scores of `pairs`.

    `pairs` are paths, a DataFrame or an Arrow table, and `time` names their column of times, or is "none".
    `at` is a date or seconds. The table is also written to `output`, a .parquet or .json file.
    To ask many times, open the run once with `tgn_core.load_run`.
    """
    if pairs is not None and (nodes is not None or new_only or side != "source"):
        raise TgnError("--pairs scores exactly the pairs given. Leave out --node, --new-only and --side.")
    if pairs is None and time is not None:
        raise TgnError("--time names a column of --pairs. To predict at a time, pass --at.")
    _check_output(output, overwrite)
    opened = load_run(run, dataset=dataset, model=model, device=device)
    if pairs is None:
        return _save(opened.predict(nodes, top, at=at, new_only=new_only, side=side), output)
    table = read_pairs(pairs, opened.manifest, time, ask=at is None)
    if "t" in table.column_names and at is not None:
        raise TgnError("--pairs gives each pair a time. Leave out --at, or pass --time none.")
    times = table["t"].to_numpy() if "t" in table.column_names else at
    scores = opened.score(table["src"], table["dst"], at=times)
    return _save(table.append_column("score", pa.array(scores)), output)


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
    """The embedding of every node, with its ids. The table is also written to `output`."""
    _check_output(output, overwrite)
    opened = load_run(run, dataset=dataset, model=model, device=device)
    return _save(opened.embed(at=at), output)


def _check_output(output: StrPath | None, overwrite: bool) -> None:
    if output is not None and Path(output).suffix.lower() not in (".parquet", ".json"):
        raise TgnError(f"Cannot tell how to write {output}. End its name with .parquet or .json.")
    if output is not None and Path(output).exists() and not overwrite:
        raise TgnError(f"{output} exists. Pass --overwrite to replace it, or choose another name.")


def _save(table: pa.Table, output: StrPath | None) -> pa.Table:
    if output is not None:
        Path(output).parent.mkdir(parents=True, exist_ok=True)
        with atomic_file(Path(output)) as temporary:
            if temporary.suffix.lower() == ".json":
                temporary.write_text(json.dumps(table.to_pylist()))
            else:
                pq.write_table(table, temporary)
    return table
