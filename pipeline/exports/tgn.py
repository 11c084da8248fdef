"""The three files of the official TGN code, which DyGLib reads too. Node 0 and edge 0 are padding."""

import numpy as np

from pipeline.exports import ID_MAP
from pipeline.exports.base import Contents, Layout, Writer, commands, patch
from pipeline.exports.projection import Projection
from pipeline.exports.writers import csv_writer, npz_writer, padded_npy_writer
from tgn_core.data.graph import Floats
from tgn_core.protocol.splits import period_ends

WIDTH = 172  # TGN's default memory, which node features must match, and DyGLib's limit on edge features
SORTED_SAMPLE = "sample(test_node_set,", "sample(sorted(test_node_set),"  # Python 3.11 samples no set


def official_tgn(contents: Contents) -> Layout:
    contents.check_float32_times("TGN")
    usage = commands(
        "twitter-research/tgn",
        "data",
        patch("utils/data_processing.py", *SORTED_SAMPLE),
        ["python", "train_self_supervised.py", f"--data={contents.name}", "--use_memory"],
    )
    return Layout(_files(contents), np.arange(contents.graph.num_nodes) + 1, usage)


def dyglib(contents: Contents) -> Layout:
    contents.check_float32_times("DyGLib")
    graph, name, files = contents.graph, contents.name, _files(contents)
    if graph.features.shape[1] > WIDTH:
        train_end, _ = period_ends(graph)
        projection = Projection.fit(graph.features[:train_end], WIDTH)
        files[f"ml_{name}.npy"] = padded_npy_writer(graph.num_events, WIDTH, projection.apply(graph.features))
        files["projection.npz"] = npz_writer({"mean": projection.mean, "components": projection.components})
        contents.feature_names = [f"component_{i}" for i in range(WIDTH)]
        contents.notes.append(
            f"DyGLib takes at most {WIDTH} features, so the {graph.features.shape[1]:,} were projected onto "
            f"{WIDTH} principal components, fitted on the training period. They keep "
            f"{projection.variance_kept:.1%} of its variance."
        )
    usage = commands(
        "yule-BUAA/DyGLib",
        f"processed_data/{name}",
        patch("utils/DataLoader.py", *SORTED_SAMPLE),
        # Its checkpoints hold more than weights, which torch 2.6 stopped loading unasked.
        patch("utils/EarlyStopping.py", "=map_location)", "=map_location, weights_only=False)"),
        # It takes only the names of its own datasets.
        patch("utils/load_configs.py", r"choices=\(\[.wikipedia\)", r"choices=None and \1"),
        [
            "python",
            "train_link_prediction.py",
            f"--dataset_name={name}",
            "--model_name=TGN",
            "--load_best_configs",
        ],
    )
    return Layout(files, np.arange(graph.num_nodes) + 1, usage)


def _files(contents: Contents) -> dict[str, Writer]:
    graph, features, rows = contents.graph, contents.features(), np.arange(contents.graph.num_events)
    columns = [rows, graph.src + 1, graph.dst + 1, contents.times, contents.labels(), rows + 1]
    return {
        f"ml_{contents.name}.csv": csv_writer(",u,i,ts,label,idx", columns),
        f"ml_{contents.name}.npy": padded_npy_writer(graph.num_events, features.shape[1], [features]),
        f"ml_{contents.name}_node.npy": padded_npy_writer(graph.num_nodes, WIDTH, _node_features(contents)),
    }


def _node_features(contents: Contents) -> list[Floats]:
    """As wide as the memory, to which both libraries add them as they are. A year would swamp it."""
    graph = contents.graph
    if (features := graph.node_features) is None:
        return []
    train_end, _ = period_ends(graph)
    seen = np.union1d(graph.src[:train_end], graph.dst[:train_end])
    scale = np.maximum(np.abs(features[seen]).max(axis=0), 1)
    features = features / scale
    if (scale > 1).any():
        contents.notes.append(
            f"Node features beyond 1 were divided by their largest size in the training period; "
            f"{ID_MAP} has them as they were."
        )
    if features.shape[1] > WIDTH:
        contents.notes.append(
            f"The {features.shape[1]:,} node features were projected onto {WIDTH} principal components."
        )
        return list(Projection.fit(features[seen], WIDTH).apply(features))
    return [np.pad(features, [(0, 0), (0, WIDTH - features.shape[1])])]
