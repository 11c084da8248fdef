"""The named protocols. Imports no heavy library."""

from typing import NamedTuple


class Protocol(NamedTuple):
    """What differs among them. Under each, a score for time t uses only events strictly before t."""

    name: str
    hidden_share: float = 0.0  # of the nodes, unless the user gives another
    known_only: bool = False  # negatives and scored destinations have appeared before; else any destination
    filtered: bool = True  # a negative is never a true edge at its time
    any_self_pair: bool = True  # a source may be its own negative even in a graph without self-loops
    ranks_all: bool = False  # ranking takes every candidate, even of very many
    edgebank_lag: int = 0  # as published, it is updated every so many events and lacks hidden nodes' edges
    headline: str = "mrr"  # or "ap": it leads the summaries, and picks the epoch


PROTOCOLS = {
    protocol.name: protocol
    for protocol in (
        Protocol("strict", known_only=True, any_self_pair=False),
        Protocol("dyglib", hidden_share=0.1, filtered=False, edgebank_lag=200, headline="ap"),
        Protocol("tgb", ranks_all=True, edgebank_lag=200),
        Protocol("version1", hidden_share=0.1, any_self_pair=False, headline="ap"),  # of runs in that format
    )
}
# The settings and kinds of negatives for which AP and AUC are given.
CASES = [(setting, kind) for setting in ("transductive", "inductive") for kind in ("random", "historical")]
SPLIT = "0.7,0.15,0.15"
SEEDS = 3  # with which a study trains each of its models
RANKED_EVENTS = 25_000  # by `evaluate`; the standard error of their MRR is about 0.003
