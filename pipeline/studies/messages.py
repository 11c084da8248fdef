"""How much work a batch size leaves to the aggregator."""

import numpy as np

from tgn_core.data.graph import Graph
from tgn_core.data.history import index_history
from tgn_core.inputs.messages import update_points
from tgn_core.protocol.splits import Split


def count_messages(graph: Graph, split: Split, batch_size: int) -> dict[str, int]:
    """The messages of the training events, and the updates of a node's memory that they cause.

    A message is aggregated if it shares its update with another. The last, shorter batch counts too.
    """
    history = index_history(graph, split.train)
    update = np.searchsorted(update_points(history, batch_size), np.arange(len(history.t)), side="right")
    receivers = np.stack([history.src, history.dst])
    _, per_update = np.unique(update * graph.num_nodes + receivers, return_counts=True)
    return {
        "messages": receivers.size,
        "aggregated_messages": int(per_update[per_update > 1].sum()),
        "memory_updates": len(per_update),
    }
