import pytest

import pipeline
from tests.datasets import write_dataset


@pytest.fixture
def export(tmp_path):
    """Save a graph as the dataset `toy`, and export it."""

    def run(graph, format, output="out", **options):
        dataset = write_dataset(tmp_path / "toy", graph)
        return pipeline.export(dataset, tmp_path / output, format=format, **options)

    return run
