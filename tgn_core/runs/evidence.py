"""Why this partner? What the events before a time say about a pair, as figures and as a sentence."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from tgn_core.data.graph import Ids, Times
from tgn_core.data.history import NEVER, count_events, count_pairs, partners_of
from tgn_core.data.taste import FADING
from tgn_core.inputs import content
from tgn_core.inputs.builder import InputBuilder

LISTED = 3  # of the shared partners, and of the items
LEAST_WEIGHT = 1.0  # the root mean square in one relation. A smaller one may be only the low rank's error.
STANDING_OUT = 0.05  # the share of all items that may be said to go with one source's
COMPARED = 2_048  # evenly spaced items, among which that share is taken
RECENT_EVENTS = 1_000
UNITS = {"year": 31_557_600, "day": 86_400, "hour": 3_600, "minute": 60, "second": 1}

NODE = [("key", pa.string()), ("name", pa.string())]
EVIDENCE = pa.struct(
    [
        ("earlier_events", pa.int64()),  # from the source to the destination
        ("seconds_since_last", pa.float64()),
        ("reverse_events", pa.int64()),
        ("seconds_since_reverse", pa.float64()),
        ("shared_partner_count", pa.int64()),
        ("shared_partners", pa.list_(pa.struct(NODE))),
        ("pointing_items", pa.list_(pa.struct([*NODE, ("weight", pa.float64())]))),
        ("partner_events", pa.int64()),
        ("partner_recent_events", pa.int64()),
        ("seconds_since_partner_active", pa.float64()),
        ("content_closeness", pa.float64()),
    ]
)


def gather_evidence(
    builder: InputBuilder, node: Ids, partner: Ids, t: Times, side: str
) -> dict[str, pa.Array]:
    """The columns `why` and `evidence`. `side` is the end of the edge at which each `node` stands."""
    history, graph = builder.history, builder.graph
    node, partner = node.astype(np.int64), partner.astype(np.int64)
    src, dst = (node, partner) if side == "source" else (partner, node)
    before = history.events_before(t)

    def ages(events: Ids) -> np.ndarray:
        return np.ma.masked_where(events == NEVER, t - history.t[events])

    earlier, last = count_pairs(history, src, dst, before)
    reverse, last_reverse = count_pairs(history, dst, src, before * (graph.directed & (src != dst)))
    active = count_events(history.by_node, partner, before)
    long_ago = count_events(history.by_node, partner, np.maximum(before - RECENT_EVENTS, 0))
    last_active = history.by_node.event.take(history.by_node.starts[partner] + active - 1, mode="clip")
    pairs = list(zip(src, dst, before, strict=True))
    shared = [_shared_partners(builder, *pair) for pair in pairs]
    columns: list[Any] = [
        *(earlier, ages(last), reverse, ages(last_reverse)),
        [len(nodes) for nodes in shared],
        [[_named(builder, each) for each in nodes[:LISTED]] for nodes in shared],
        [_pointing_items(builder, *pair) for pair in pairs],
        *(active, active - long_ago, ages(np.where(active > 0, last_active, NEVER))),
        _closeness(builder, src, dst, before),
    ]
    fields = [pa.array(values, field.type) for values, field in zip(columns, EVIDENCE, strict=True)]
    evidence = pa.StructArray.from_arrays(fields, fields=list(EVIDENCE))
    why = [
        "; ".join(_clauses(row, min(events, RECENT_EVENTS)))
        for row, events in zip(evidence.to_pylist(), before.tolist(), strict=True)
    ]
    return {"why": pa.array(why, pa.string()), "evidence": evidence}


def _shared_partners(builder: InputBuilder, src: int, dst: int, before: int) -> np.ndarray:
    """Those that the source met last come first."""
    own = partners_of(builder.history, src, before)[::-1]
    return own[
        np.isin(own, partners_of(builder.history, dst, before)) & (own != src) & (own != dst) & (src != dst)
    ]


def _pointing_items(builder: InputBuilder, src: int, dst: int, before: int) -> list[dict[str, Any]]:
    """The source's partners that add most to its item-to-item weight for `dst`, over all half-lives.

    Among dozens of partners one points to almost anything, so none is listed unless that weight stands out.
    """
    factors = builder.taste.factors(builder.history, builder.graph.is_destination, before)
    lists, met = builder.history.partners, partners_of(builder.history, src, before)
    items, times = (each[::-1][: len(FADING)] for each in (met, lists.t[lists.starts[src] :][: len(met)]))
    # As in the model's profile, partners that came at one time share one weight.
    nodes, fading = np.append(items, dst), FADING[np.searchsorted(-times, -times)]
    rows = np.where(nodes < len(factors.item), factors.item.take(nodes, mode="clip"), 0)
    shares = (fading / fading.sum(axis=0)).mean(axis=1) * (items != dst)
    profile = np.tensordot(shares, factors.pointing[rows[:-1]], 1)
    compared = slice(1, None, 1 + len(factors.pointed_at) // COMPARED)
    totals = np.einsum("irk,rk->i", factors.pointed_at[compared], profile)
    totals = totals[~np.isin(np.arange(len(factors.pointed_at))[compared], rows)]
    weights = np.einsum("irk,rk->i", factors.pointing[rows[:-1]], factors.pointed_at[rows[-1]])
    if np.count_nonzero(totals > weights @ shares) > STANDING_OUT * len(totals):
        return []
    weights *= shares * (weights > LEAST_WEIGHT)
    best = np.argsort(-weights, kind="stable")[:LISTED]
    return [_named(builder, items[i]) | {"weight": float(weights[i])} for i in best if weights[i] > 0]


def _closeness(builder: InputBuilder, src: Ids, dst: Ids, before: Ids) -> np.ndarray:
    """The cosine of what the source has sent with what the destination has received, or else sent."""
    cosines = np.zeros((len(src), content.PAIR_WIDTH), np.float32)
    if builder.codes.shape[1]:
        content.write_content(cosines, 0, builder.history, builder.codes, src, dst, before)
    of_sent = cosines.reshape(-1, content.PROFILES, content.PROFILES)[:, content.SENT]
    found = np.where(
        of_sent[:, content.RECEIVED] != 0, of_sent[:, content.RECEIVED], of_sent[:, content.SENT]
    )
    return np.ma.masked_equal(found.clip(-1, 1), 0)


def _named(builder: InputBuilder, node: int) -> dict[str, Any]:
    graph = builder.graph
    return {"key": graph.keys[node], "name": None if graph.names is None else graph.names[node]}


def _clauses(row: dict[str, Any], recent_events: int) -> Iterator[str]:
    def listed(nodes: list[dict[str, Any]]) -> str:
        return ", ".join(node["name"] or node["key"] for node in nodes)

    if count := row["earlier_events"]:
        yield f"{_counted(count, 'earlier event')}, the last {_ago(row['seconds_since_last'])}"
    if count := row["reverse_events"]:
        yield f"{_counted(count, 'event')} the other way, the last {_ago(row['seconds_since_reverse'])}"
    if not row["earlier_events"] + row["reverse_events"]:
        yield "they have not met"
    if count := row["shared_partner_count"]:
        yield f"{_counted(count, 'shared partner')}{', such as' if count > LISTED else ':'} " + listed(
            row["shared_partners"]
        )
    if row["pointing_items"]:
        yield f"goes with {listed(row['pointing_items'])}"
    if count := row["partner_events"]:
        yield (
            f"has {_counted(count, 'event')}, {row['partner_recent_events']:,} of them among the "
            f"graph's latest {recent_events:,}, the last {_ago(row['seconds_since_partner_active'])}"
        )
    else:
        yield "has no event yet"
    if row["content_closeness"] is not None:
        yield f"closeness in content {row['content_closeness']:.2f}"


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _ago(seconds: float) -> str:
    unit = next((unit for unit, length in UNITS.items() if seconds >= 2 * length), "second")
    return f"{_counted(round(seconds / UNITS[unit]), unit)} ago"
