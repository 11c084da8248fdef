import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import pipeline
from tests.graphs import habitual_graph
from tests.runs.small import SMALL

START = 1_700_000_000


def _build(folder, graph, **options):
    ids = [f"{node:03}" for node in range(graph.num_nodes)]
    columns = {
        "src": [ids[i] for i in graph.src],
        "dst": [ids[i] for i in graph.dst],
        "time": START + graph.t,
    }
    columns |= {f"f{i}": column for i, column in enumerate(graph.features.T)}
    pq.write_table(pa.table(columns), folder / "edges.parquet")
    return pipeline.build("table", folder / "edges.parquet", folder / "dataset", **options).dataset


@pytest.fixture(scope="session")
def dataset(tmp_path_factory):
    return _build(tmp_path_factory.mktemp("directed"), habitual_graph(events=700, nodes=40, width=2))


@pytest.fixture(scope="session")
def run(dataset):
    return pipeline.train(dataset, dataset.parent / "run", epochs=2, **SMALL).folder


@pytest.fixture(scope="session")
def bipartite_run(tmp_path_factory):
    dataset = _build(
        tmp_path_factory.mktemp("bipartite"), habitual_graph(events=500, nodes=30), bipartite=True
    )
    return pipeline.train(dataset, dataset.parent / "run", epochs=1, **SMALL).folder
