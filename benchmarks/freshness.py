"""What it is worth to read every earlier event: test AP as it is, and with inputs that advance every 200.

python -m benchmarks.freshness RUN...
"""

import sys
from unittest.mock import patch

import numpy as np

from tgn_core import Evaluator, load_run, split_graph
from tgn_core.data.history import History
from tgn_core.protocol.evaluator import MAIN_CASE
from tgn_core.protocol.negatives import CHUNK


def main(folder: str) -> None:
    run = load_run(folder, as_tested=True)
    graph, config = run.graph, run.replay.model.config
    split = split_graph(graph, config.split, config.hidden_share)
    evaluator = Evaluator(graph, split, split.test, config.protocol)

    def lagging(history: History, t: np.ndarray) -> np.ndarray:
        before = np.searchsorted(history.t, t)
        chunk_start = before - np.maximum(before - split.test[0], 0) % CHUNK
        return np.searchsorted(history.t, history.t[chunk_start])

    def ap() -> float:
        return evaluator.classify(run.replay.score, [MAIN_CASE])["transductive"]["random"]["ap"]

    fresh = ap()
    with patch.object(History, "events_before", lagging):
        print(f"{folder}: AP {fresh:.4f} under {config.protocol}; {ap():.4f} with the lag")


if __name__ == "__main__":
    for folder in sys.argv[1:]:
        main(folder)
