"""A run's folder: its settings, checkpoints and weights, and predictions from them."""
