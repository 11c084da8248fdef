"""The suite keeps to one thread, so the parallel kernels and the loader get a process of their own."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

SCRIPT = """
import json, numba, torch
from tests.graphs import habitual_graph, small_config
from tgn_core.engine.trainer import Trainer

graph, found = habitual_graph(width=6), {}
for threads in 1, 2:
    torch.set_num_threads(threads)
    for preset in "default", "paper":
        trainer = Trainer(graph, small_config(preset=preset, batch_size=100, aggregator="mlp"))
        loss = trainer.train_epoch(1)["loss"]
        found[f"{preset} {threads}"] = [loss, *trainer.replay.score(graph.src, graph.dst, graph.t).tolist()]
        assert numba.get_num_threads() == torch.get_num_threads() == threads
print(json.dumps(found))
"""


def test_two_threads_give_the_numbers_of_one():
    environment = os.environ | {"OMP_NUM_THREADS": "2", "NUMBA_NUM_THREADS": "2"}
    command, root = [sys.executable, "-c", SCRIPT], Path(__file__).parents[2]
    found = json.loads(subprocess.check_output(command, env=environment, cwd=root))
    assert found["default 1"] == found["default 2"]
    np.testing.assert_allclose(found["paper 1"], found["paper 2"], atol=1e-5)
