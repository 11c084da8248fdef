"""The published results that pages set beside their own."""

from math import isclose

PAPER = "Link Prediction in Time Varying Social Networks"
# Its AP in percent for last, mean, weighted and mlp.
PAPER_AP = {
    "reddit": {"transductive": (85.34, 96.78, 95.14, 97.58), "inductive": (86.76, 96.62, 95.56, 97.45)},
    "twitter": {"transductive": (95.62, 95.19, 94.70, 94.52), "inductive": (87.16, 87.32, 85.69, 86.14)},
    "yelp": {"transductive": (75.34, 75.47, 75.82, 74.35), "inductive": (63.43, 63.87, 63.51, 62.83)},
    "wikipedia": {"transductive": (96.80, 96.78, 96.89, 96.98), "inductive": (96.05, 96.21, 95.88, 96.02)},
}
# Its Table 1.
PAPER_SIZES = {
    "reddit": {"nodes": 11_000, "edges": 672_447, "features": 172, "days": 30},
    "wikipedia": {"nodes": 9_227, "edges": 157_474, "features": 172, "days": 30},
    "yelp": {"nodes": 29_608, "edges": 61_522, "features": 21, "days": 365},
    "twitter": {"nodes": 38_458, "edges": 715_030, "features": 768, "days": 15},
}
SAME_SIZE = 0.01  # it rounds some of its counts


def paper_network(nodes: int, edges: int, synthetic: bool) -> str | None:
    """The paper's network that a dataset could be: one with as many nodes and edges, whatever its name."""
    for network, size in () if synthetic else PAPER_SIZES.items():
        if isclose(nodes, size["nodes"], rel_tol=SAME_SIZE) and isclose(
            edges, size["edges"], rel_tol=SAME_SIZE
        ):
            return network
    return None
