"""The dataset folder, the graph, and indexes of its history."""
