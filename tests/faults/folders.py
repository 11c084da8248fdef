"""The folder in which commands run, and how two of them are compared."""

import csv
import json
import re
from pathlib import Path

import pyarrow.parquet as pq

from tests.graphs import habitual_graph
from tests.runs.small import SMALL_OPTIONS
from tgn_core.runs.tensor_files import load_tensors
from tgn_core.support.storage import MARKER, settle

SMALL = " ".join(option for option in SMALL_OPTIONS if "batch" not in option)
BUILD = "build table events.csv -o data"
REBUILD = "build table other.csv -o data --overwrite"
TRAIN = f"train data --epochs 2 {SMALL}"


def write_inputs():
    for seed, name in enumerate(["events.csv", "other.csv"]):
        graph = habitual_graph(seed, events=500, nodes=30, width=2)
        with Path(name).open("w") as file:
            csv.writer(file).writerow(["src", "dst", "time", "f0", "f1"])
            csv.writer(file).writerows(zip(graph.src, graph.dst, graph.t, *graph.features.T, strict=True))


def listing(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*"))


def results(folder):
    """What a user sees in the files, timings aside, once a reader has opened each result."""
    for marker in list(folder.rglob(MARKER)):
        settle(marker.parent)
    visible = [name for name in listing(folder) if not re.search(r"(^|/)\.", name)]
    return {name: _content(folder / name) for name in visible if (folder / name).is_file()}


def _content(path):
    if path.suffix == ".safetensors":
        groups, notes = load_tensors(path)
        tensors = {
            (key, name): each.numpy().tobytes() for key in groups for name, each in groups[key].items()
        }
        return tensors, _untimed(json.dumps(notes))
    if path.name == "results.parquet":
        return _untimed(json.dumps(pq.read_table(path).to_pylist()))
    if path.suffix == ".html":
        return re.sub(r"<h2>Epochs.*?</section>", "", path.read_text(), flags=re.DOTALL)
    return _untimed(path.read_text()) if path.suffix == ".json" else path.read_bytes()


def _untimed(text):
    return re.sub(r'"(train_seconds|modified_ns)": [-\d.e]+', "", text)
