"""How any scoring function is judged: splits, negatives, metrics and baselines. Imports no torch."""
