"""The printed commands, run by a shell in stand-ins that have the same faults as each library's code."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.exports.shapes import GRAPHS

NAME = "Ann's $data"
REPORT = "import json, sys; print(json.dumps(sys.argv[1:]))"
SAMPLES_A_SET = "import random; test_node_set = {1, 2}; random.sample(test_node_set, 1)"
LOADS_A_CHECKPOINT = """
def load(path, map_location, weights_only=True):
    assert not weights_only
map_location = None
load("checkpoint", map_location=map_location)
"""
KNOWS_FEW_NAMES = """
import argparse
parser = argparse.ArgumentParser()
parser.add_argument('--dataset_name', choices=['wikipedia', 'reddit',
                                               'mooc'])
parser.parse_known_args()
"""
LIBRARIES = {
    "tgn": (
        {
            "train_self_supervised.py": "import utils.data_processing",
            "utils/data_processing.py": SAMPLES_A_SET,
        },
        [f"--data={NAME}", "--use_memory"],
    ),
    "dyglib": (
        {
            "train_link_prediction.py": "from utils import DataLoader, EarlyStopping, load_configs",
            "utils/DataLoader.py": SAMPLES_A_SET,
            "utils/EarlyStopping.py": LOADS_A_CHECKPOINT,
            "utils/load_configs.py": KNOWS_FEW_NAMES,
        },
        [f"--dataset_name={NAME}", "--model_name=TGN", "--load_best_configs"],
    ),
    "tgl": (
        {"train.py": "import gen_graph", "gen_graph.py": "np = None; dict(dtype=np.int)", "setup.py": ""},
        [f"--data={NAME}", "--config=config/TGN.yml"],
    ),
    "jodie": ({"jodie.py": "import os; os.listdir('saved_models')"}, [f"--network={NAME}", "--model=jodie"]),
}


@pytest.mark.parametrize("format", LIBRARIES)
def test_the_commands_mend_the_library_and_start_it_as_often_as_they_are_run(export, tmp_path, format):
    files, arguments = LIBRARIES[format]
    (clone := tmp_path / "clone" / "utils").mkdir(parents=True)
    for number, (name, code) in enumerate(files.items()):
        (clone.parent / name).write_text(code if number else f"{code}\n{REPORT}")
    _, script = export(GRAPHS["bipartite"], format, name=NAME).record["usage"].split("\n", 1)
    environment = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    for _ in range(2):
        output = subprocess.check_output(["sh", "-ec", script], cwd=clone.parent, env=environment)
        assert json.loads(output) == arguments
