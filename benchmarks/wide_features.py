"""Building and training with BERT's 768 features, on a generated graph of the paper's largest size.

python -m benchmarks.wide_features [--times 0.1]

Peak memory counts the pages of mapped files, which the system can take back.
"""

import json
import tempfile
from pathlib import Path

import click
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.commands import measure
from tgn_core.data.features import CACHE

NODES, EDGES, WIDTH = 38_458, 715_030, 768
SPAN = 15 * 86_400


def write_edges(path: Path, nodes: int, edges: int) -> None:
    rng = np.random.default_rng(0)
    src, dst = ((nodes * rng.random(edges) ** power).astype(int) for power in (2, 4))
    src[rng.choice(edges, nodes, replace=False)] = np.arange(nodes)
    t = 1_588_291_200 + np.sort(rng.integers(SPAN, size=edges))
    schema = pa.schema(
        [*((name, pa.int64()) for name in ("src", "dst", "t")), ("features", pa.list_(pa.float32(), WIDTH))]
    )
    with pq.ParquetWriter(path, schema, compression="none", use_dictionary=False) as writer:
        for rows in np.array_split(np.arange(edges), 100):
            features = pa.FixedSizeListArray.from_arrays(rng.random(len(rows) * WIDTH, np.float32), WIDTH)
            writer.write_table(pa.table([src[rows], dst[rows], t[rows], features], schema=schema))


@click.command(help=__doc__)
@click.option("--times", default=1.0, help="A factor on the paper's size.")
def main(times: float) -> None:
    with tempfile.TemporaryDirectory() as scratch:

        def run(command: str) -> str:
            cost = measure(*command.split(), folder=scratch)
            click.echo(f"{command}: {cost}")
            return cost.output

        write_edges(Path(scratch, "edges.parquet"), round(times * NODES), edges := round(times * EDGES))
        run("build table edges.parquet -o data")
        (epoch,) = json.loads(run("train data --epochs 1 -o run --json"))["epochs"]
        place = "memory-mapped" if any(Path(scratch, "data", CACHE).glob("features-*")) else "in memory"
        click.echo(
            f"Its epoch: {epoch['train_seconds']:,.1f} s for {epoch['train_events']:,} events, "
            f"with {4e-9 * edges * WIDTH:.1f} GB of features {place}"
        )
        run("predict run --node 0")


if __name__ == "__main__":
    main()
