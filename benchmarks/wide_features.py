"""Building and training with BERT's 768 features, on a generated graph of the paper's largest size.

python -m benchmarks.wide_features
"""

import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.commands import measure

NODES, EDGES, WIDTH = 38_458, 715_030, 768
SPAN = 15 * 86_400


def write_edges(path: Path) -> None:
    rng = np.random.default_rng(0)
    src, dst = ((NODES * rng.random(EDGES) ** power).astype(int) for power in (2, 4))
    src[rng.choice(EDGES, NODES, replace=False)] = np.arange(NODES)
    t = 1_588_291_200 + np.sort(rng.integers(SPAN, size=EDGES))
    schema = pa.schema(
        [*((name, pa.int64()) for name in ("src", "dst", "t")), ("features", pa.list_(pa.float32(), WIDTH))]
    )
    with pq.ParquetWriter(path, schema, compression="none", use_dictionary=False) as writer:
        for rows in np.array_split(np.arange(EDGES), 100):
            features = pa.FixedSizeListArray.from_arrays(rng.random(len(rows) * WIDTH, np.float32), WIDTH)
            writer.write_table(pa.table([src[rows], dst[rows], t[rows], features], schema=schema))


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        write_edges(Path(scratch, "edges.parquet"))
        print(f"The features take {4e-9 * EDGES * WIDTH:.1f} GB")
        for command in (
            "build table edges.parquet -o data",
            "train data --epochs 1 -o run",
            "predict run --node 0",
        ):
            print(f"{command}: {measure(*command.split(), folder=scratch)}", flush=True)


if __name__ == "__main__":
    main()
