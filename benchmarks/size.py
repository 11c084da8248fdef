"""Time and peak memory of every command, beside its peer, on a generated Yelp dump.

    python -m benchmarks.size FOLDER               # as large as the paper's largest graph
    python -m benchmarks.size FOLDER --times 10    # 7 million edges; needs 30 GB of disk

The dump and the results stay in FOLDER, so that --only can repeat some of the commands.
"""

import json
import shutil
from pathlib import Path

import click
import pyarrow.parquet as pq

from benchmarks.commands import measure
from pipeline import write_yelp_dump

EDGES, USERS, BUSINESSES = 715_030, 30_000, 8_458
LIKE_THE_PEER = "--preset paper --memory-dim 100 --time-dim 100 --epochs 1"

# For each job: what it writes, the command, and its peer in `benchmarks.peers`.
JOBS = {
    "ingest": ("data", "ingest yelp raw --area all -o data", "ingest"),
    "filter": ("", "filter data --min-degree 1", "filter_events"),
    "featurize": ("", "featurize data", "featurize"),
    "describe": ("", "describe data", "describe"),
    "build": ("whole", "build yelp raw --area all --min-degree 1 -o whole", ""),
    "export tgn": ("export", "export data --format tgn -o export", "export tgn"),
    "export jodie": ("export", "export data --format jodie -o export", "export jodie"),
    **{
        f"export {format}": ("export", f"export data --format {format} -o export", "")
        for format in ("dyglib", "tgl", "pyg", "npz")
    },
    "train like the peer": ("like", f"train data {LIKE_THE_PEER} -o like --json", "train"),
    "train": ("run", "train data --epochs 1 -o run --json", ""),
    "evaluate": ("", "evaluate run", ""),
    "predict": ("", "predict run --node={user}", ""),
    "embed": ("", "embed run -o embeddings.parquet --overwrite", ""),
    "sweep": (
        "sweep",
        f"sweep data {LIKE_THE_PEER} --aggregators last,mlp --seeds 1 --workers 2 -o sweep",
        "",
    ),
    "baseline": ("baseline", "baseline data -o baseline", ""),
    "simulate": ("simulation", "simulate data --steps 5 --seeds 1 -o simulation", ""),
}


def run_job(name: str, folder: Path) -> str:
    written, command, peer = JOBS[name]
    if written:
        shutil.rmtree(folder / written, ignore_errors=True)
    if "{user}" in command:
        command = command.format(user=pq.read_table(folder / "data/nodes.parquet")["key"][0])
    ours = measure(*command.split(), folder=folder)
    line = f"{name}: {ours}"
    if "--json" in command:
        line += f" (the epoch alone: {json.loads(ours.output)['epochs'][0]['train_seconds']:,.1f} s)"
    if peer:
        theirs = measure(*peer.split(), module="benchmarks.peers", folder=folder)
        work, share = map(float, theirs.output.split()[-2:])
        whole = theirs._replace(seconds=theirs.seconds - work + work / share)
        line += f"; peer: {whole} (without start-up: {work / share:,.1f} s)"
    return line


@click.command(help=__doc__)
@click.argument("folder", type=Path)
@click.option("--times", default=1.0, help="A factor on the paper's size.")
@click.option("--only", multiple=True, type=click.Choice(list(JOBS)))
def main(folder: Path, times: float, only: tuple[str, ...]) -> None:
    if not (folder / "raw").exists():
        reviews, users, businesses = (round(times * count) for count in (EDGES, USERS, BUSINESSES))
        write_yelp_dump(folder / "raw", reviews=reviews, users=users, businesses=businesses, recent_share=1)
    for name in only or JOBS:
        click.echo(run_job(name, folder))


if __name__ == "__main__":
    main()
