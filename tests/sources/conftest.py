from pathlib import Path
from types import SimpleNamespace

import pyarrow.parquet as pq
import pytest

import pipeline
from tgn_core.data.manifest import Manifest


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Ingest a text, the files in a mapping from their names, or any input. Columns become attributes."""
    monkeypatch.chdir(tmp_path)

    def run(content, source="table", **options):
        if isinstance(content, str | dict):
            for name, data in ({"input": content} if isinstance(content, str) else content).items():
                (path := Path("raw", name)).parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(data if isinstance(data, bytes) else data.encode())
            content = "raw"
        record = pipeline.ingest(source, content, "data", overwrite=True, **options).stages["ingest"]
        columns = pq.read_table("data/events").to_pydict()
        return SimpleNamespace(**columns, **vars(record), manifest=Manifest.read(Path("data")))

    return run
