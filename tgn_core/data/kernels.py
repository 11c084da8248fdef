"""What the compiled kernels share: working space, and leave to reorder arithmetic."""

import threading

import numpy as np

from tgn_core.data.history import Ints

FAST = {"contract", "reassoc", "nsz", "nnan"}  # what LLVM needs to vectorise sums and clamps

_local = threading.local()


def node_slots(num_nodes: int) -> Ints:
    """This thread's zero for each node. A kernel numbers the nodes that it meets, and leaves zeros again."""
    if len(getattr(_local, "slots", ())) < num_nodes:
        _local.slots = np.zeros(2 * num_nodes, np.int32)  # untouched pages cost nothing
    return _local.slots
