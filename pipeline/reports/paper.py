"""The published results that a sweep's page sets beside its own."""

PAPER = "Link Prediction in Time Varying Social Networks"
# Its AP in percent for last, mean, weighted and mlp.
PAPER_AP = {
    "reddit": {"transductive": (85.34, 96.78, 95.14, 97.58), "inductive": (86.76, 96.62, 95.56, 97.45)},
    "twitter": {"transductive": (95.62, 95.19, 94.70, 94.52), "inductive": (87.16, 87.32, 85.69, 86.14)},
    "yelp": {"transductive": (75.34, 75.47, 75.82, 74.35), "inductive": (63.43, 63.87, 63.51, 62.83)},
    "wikipedia": {"transductive": (96.80, 96.78, 96.89, 96.98), "inductive": (96.05, 96.21, 95.88, 96.02)},
}
