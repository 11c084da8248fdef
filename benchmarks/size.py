"""Time and peak memory of every command, beside its peer, on a generated Yelp dump.

    python -m benchmarks.size FOLDER               # as large as the paper's largest graph
    python -m benchmarks.size FOLDER --times 10    # 7 million edges; needs 30 GB of disk

One run of a job gives the time of the whole command, and the time within its Python function. The dump and
the results stay in FOLDER, so --only runs no more than the jobs named and those whose results they lack.
The figures go into its costs.json.
"""

import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.commands import measure
from pipeline import write_yelp_dump
from tgn_core.support.storage import read_json, remove, write_json

EDGES, USERS, BUSINESSES = 715_030, 30_000, 8_458
YELP = "yelp raw --area all"
LIKE_THE_PEER = "--aggregators last --seeds 1 --protocol strict --memory-dim 100 --time-dim 100 --epochs 1"
USER_TABLE = "users.parquet"


class Job(NamedTuple):
    command: str
    writes: str = ""
    needs: str = "featurize"  # the job whose result it reads
    peer: str = ""  # in `benchmarks.peers`


def export(format: str, peer: str = "") -> Job:
    return Job(f"export data --format {format} -o export", "export", peer=peer)


# Fine-tuning is training on all of the data, so its run serves the later jobs and none needs `train`.
JOBS = {
    "ingest": Job(f"ingest {YELP} -o data", "data", "", "ingest"),
    "filter": Job("filter data --min-degree 1", "data/edges.parquet", "ingest", "filter_events"),
    "featurize": Job("featurize data", "data/features.parquet", "filter", "featurize"),
    "describe": Job("describe data", "data/stats.json", peer="describe"),
    "build": Job(f"build {YELP} --min-degree 1 -o whole", "whole", ""),
    "node table": Job(f"ingest {YELP} --source-nodes {USER_TABLE} -o named", "named", "filter"),
    "rebuild": Job("rebuild data/recipe.toml -o again", "again", "describe"),
    "share": Job("share data -o shared", "shared"),
    **{f"export {format}": export(format, f"export {format}") for format in ("tgn", "jodie")},
    **{f"export {format}": export(format) for format in ("dyglib", "tgl", "pyg", "npz", "graphml", "gexf")},
    "train": Job("train data --epochs 1 -o trained --json", "trained"),
    "early build": Job(f"build {YELP} --min-degree 1 --until 2020-01-15 -o early", "early", "featurize"),
    "early train": Job("train early --epochs 1 -o early-run", "early-run", "early build"),
    "fine-tune": Job("train data --init-from early-run -o run --json", "run", "early train"),
    "evaluate": Job("evaluate run", needs="fine-tune"),
    "predict": Job("predict run --node={user}", needs="fine-tune"),
    "explain": Job("predict run --node={user} --explain", needs="fine-tune"),
    "later build": Job("predict early-run --dataset data --node={user}", needs="early train"),
    "predict all": Job("predict run -o partners.parquet", "partners.parquet", "fine-tune"),
    "embed": Job("embed run -o embeddings.parquet", "embeddings.parquet", "fine-tune"),
    "classify": Job("classify run -o labels.parquet", "labels.parquet", "fine-tune"),
    "refit": Job("train data -o refitted --resume --refit --json", "refitted", "fine-tune"),
    "compare": Job(
        "compare data --models counts --seeds 1 --epochs 1 --ranked-events 1000 -o compare", "compare"
    ),
    "sweep": Job(f"sweep data {LIKE_THE_PEER} -o sweep --json", "sweep", peer="train"),
    "baseline": Job("baseline data -o baseline", "baseline"),
    "simulate": Job("simulate data --steps 5 --seeds 1 -o simulation", "simulation"),
    "simulate model": Job(
        "simulate --run run --recommender random --steps 2 --seeds 1 -o rewired", "rewired", "fine-tune"
    ),
}


def write_users(folder: Path) -> None:
    """A name, a number, a category and a text for each user."""
    nodes, rng = pq.read_table(folder / "data/nodes.parquet"), np.random.default_rng(0)
    keys = nodes["key"].filter(nodes["kind"].to_numpy() == nodes["kind"][0].as_py())
    words = rng.zipf(1.3, (len(keys), 12))
    columns = {
        "name": [f"User {i}" for i in range(len(keys))],
        "age": rng.integers(18, 90, len(keys)),
        "town": [f"town {i}" for i in rng.integers(50, size=len(keys))],
        "description": [" ".join(f"word{i}" for i in row) for row in words.tolist()],
    }
    pq.write_table(pa.table({"id": keys} | columns), folder / USER_TABLE)


def lacking(name: str, folder: Path) -> Iterator[str]:
    """The jobs that must run before this one, in order."""
    if needed := JOBS[name].needs:
        yield from lacking(needed, folder)
        if not (folder / JOBS[needed].writes).exists():
            yield needed


def run_job(name: str, folder: Path, with_peer: bool) -> dict[str, float]:
    command, writes, _, peer = JOBS[name]
    if writes:
        remove(folder / writes)
    if "--resume" in command:
        shutil.copytree(folder / "run", folder / writes)
    if USER_TABLE in command:
        write_users(folder)
    if "{user}" in command:
        command = command.format(user=pq.read_table(folder / "data/nodes.parquet")["key"][0])
    ours = measure(*command.split(), module="benchmarks.timed", folder=folder)
    output, _, within = ours.output.rstrip().rpartition("\n")
    costs = {"seconds": ours.seconds, "in Python": float(within), "CPU seconds": ours.cpu_seconds}
    costs["GB"] = ours.peak / 1e9
    if "--json" in command:
        result = json.loads(output)
        epoch = result.get("refit") or (result.get("epochs") or result["results"])[0]
        costs["epoch seconds"] = epoch["train_seconds"]
    if peer and with_peer:
        theirs = measure(*peer.split(), module="benchmarks.peers", folder=folder)
        work, share = map(float, theirs.output.split()[-2:])
        costs |= {"peer seconds": theirs.seconds - work + work / share, "peer GB": theirs.peak / 1e9}
        costs["peer seconds without start-up"] = work / share
    return costs


@click.command(help=__doc__)
@click.argument("folder", type=Path)
@click.option("--times", default=1.0, help="A factor on the paper's size.")
@click.option("--only", multiple=True, type=click.Choice(list(JOBS)))
def main(folder: Path, times: float, only: tuple[str, ...]) -> None:
    if not (folder / "raw").exists():
        reviews, users, businesses = (round(times * count) for count in (EDGES, USERS, BUSINESSES))
        write_yelp_dump(folder / "raw", reviews=reviews, users=users, businesses=businesses, recent_share=1)
    costs = read_json(path) if (path := folder / "costs.json").exists() else {}
    for wanted in only or JOBS:
        for name in *lacking(wanted, folder), wanted:
            costs[name] = run_job(name, folder, with_peer=name == wanted)
            click.echo(f"{name}: " + ", ".join(f"{value:,.1f} {unit}" for unit, value in costs[name].items()))
            write_json(path, costs)


if __name__ == "__main__":
    main()
