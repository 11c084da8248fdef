"""JODIE's CSV: user, item, time, label, then the features."""

import numpy as np

from pipeline.exports import ID_MAP
from pipeline.exports.base import Contents, Layout, commands
from pipeline.exports.writers import csv_writer

HEADER = "user_id,item_id,timestamp,state_label,comma_separated_list_of_features"


def jodie(contents: Contents) -> Layout:
    graph, labels, ids = contents.graph, contents.labels(whole=True), np.arange(contents.graph.num_nodes)
    if graph.is_destination is not None:
        ids[graph.is_destination] -= np.count_nonzero(~graph.is_destination)
    else:
        contents.notes.append(
            "The graph is not bipartite, so both columns share one numbering. JODIE takes a node's "
            "two roles for two nodes; the `tgn` format keeps them one."
        )
    if not np.isin(labels, (0, 1)).all():
        contents.notes.append("JODIE's state-change loss takes only the labels 0 and 1; these have others.")
    if graph.node_features is not None:
        contents.notes.append(f"JODIE takes no node features, so they are only in {ID_MAP}.")
    columns = [ids[graph.src], ids[graph.dst], contents.times, labels, *contents.features().T]
    usage = commands(
        "claws-lab/jodie",
        "data",
        ["mkdir", "-p", "saved_models", "results"],
        ["python", "jodie.py", f"--network={contents.name}", "--model=jodie"],
    )
    return Layout({f"{contents.name}.csv": csv_writer(HEADER, columns)}, ids, usage)
