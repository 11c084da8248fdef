"""A sweep's tables, plots and page."""

from collections.abc import Iterator
from pathlib import Path
from statistics import mean, stdev
from typing import Any

from matplotlib.ticker import NullLocator, StrMethodFormatter

from pipeline.reports.figures import COLORS, figure, plain
from pipeline.reports.page import Picture, Table, settings_table, write_page
from pipeline.reports.paper import PAPER, PAPER_AP
from pipeline.reports.run import SETTINGS_NOTE
from pipeline.reports.scores import SETTINGS
from tgn_core.config import AGGREGATORS

type Rows = list[dict[str, Any]]

SPREAD = "In percent, against random negatives: the mean over seeds ± one standard deviation."
MESSAGES = "Messages of the training events that reach a node's memory together with at least one other."
BARS = "Bars show one standard deviation over seeds."
PLOTS = {
    "inductive_auc": ("Inductive ROC AUC", BARS),
    "transductive_auc": ("Transductive ROC AUC", BARS),
    "aggregated_messages": ("Aggregated messages", MESSAGES),
}


def report_sweep(folder: Path, results: Rows, failed: Rows, settings: dict[str, Any]) -> None:
    pictures = [
        Picture(f"{label} by batch size", _plot(folder, results, key, label), note)
        for key, (label, note) in PLOTS.items()
    ]
    write_page(
        folder,
        "Aggregators and batch size: " + ", ".join(dict.fromkeys(row["dataset"] for row in results)),
        f"Test scores of a Temporal Graph Network. Finished runs: {len(results)}. {SETTINGS_NOTE}",
        [Table("Failed runs", failed), *sweep_tables(results), *pictures, settings_table(settings)],
    )


def sweep_tables(results: Rows) -> list[Table]:
    paper = f" The paper is “{PAPER}”, with its own features, code and protocol."
    note = SPREAD + paper * any(row["paper_network"] for row in results)
    return [
        *(
            Table(f"{name.capitalize()} AP by aggregator", [*_ap_rows(results, name)], note)
            for name in SETTINGS
        ),
        Table("ROC AUC and aggregated messages by batch size", [*_auc_rows(results)], SPREAD),
    ]


def _ap_rows(results: Rows, setting: str) -> Iterator[dict[str, Any]]:
    columns = [name for name in AGGREGATORS if any(row["aggregator"] == name for row in results)]
    for dataset, on_dataset in _grouped(results, "dataset").items():
        for protocol, runs in _grouped(on_dataset, "protocol").items():
            for size, cells in _comparisons(runs, "batch_size", "aggregator").items():
                seeds = "-".join(map(str, sorted({len(cell) for cell in cells.values()})))
                yield {"dataset": dataset, "protocol": protocol, "batch size": size, "seeds": seeds} | {
                    name: _percent(cells.get(name, []), f"{setting}_ap") for name in columns
                }
        if network := on_dataset[0]["paper_network"]:
            published = dict(zip(AGGREGATORS, PAPER_AP[network][setting], strict=False))
            yield {"dataset": f"the paper's {network.capitalize()}", "protocol": "its own"} | {
                name: f"{published[name]:.2f}" if name in published else None for name in columns
            }


def _auc_rows(results: Rows) -> Iterator[dict[str, Any]]:
    for dataset, protocol, aggregator, cells in _curves(results):
        for size, cell in cells.items():
            aggregated, messages = cell[0]["aggregated_messages"], cell[0]["messages"]
            yield {
                "dataset": dataset,
                "protocol": protocol,
                "aggregator": aggregator,
                "batch size": size,
                "seeds": len(cell),
                **{setting: _percent(cell, f"{setting}_auc") for setting in SETTINGS},
                "aggregated": aggregated,
                "share": f"{aggregated / messages:.1%}",
            }


def _plot(folder: Path, results: Rows, key: str, label: str) -> Path:
    with figure(path := folder / f"{key}.png", 7.2, 4) as drawing:
        axes, lines, labels = drawing.subplots(), [], []
        for number, (dataset, protocol, aggregator, cells) in enumerate(_curves(results)):
            points = [(size, *found) for size, cell in cells.items() if (found := _summary(cell, key))]
            if points:
                style = ("o-", "s--", "^:")[number // len(COLORS) % 3]
                color = COLORS[number % len(COLORS)]
                x, y, spread = zip(*points, strict=True)
                lines += axes.plot(x, y, style, color=color, markersize=4)
                axes.errorbar(x, y, spread, fmt="none", color=color, elinewidth=0.8)
                labels.append(plain(f"{dataset}, {aggregator}, under {protocol}"))
        axes.set(xscale="log", xlabel="Batch size", ylabel=label)
        sizes = sorted({row["batch_size"] for row in results})
        axes.set_xticks(sizes, [f"{size:,}" for size in sizes], rotation=45 * (len(sizes) > 8))
        axes.xaxis.set_minor_locator(NullLocator())
        if key.endswith("messages"):
            axes.set_ylim(bottom=0)
            axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        if lines:
            drawing.legend(lines, labels, loc="outside lower center", ncols=2)
    return path


def _curves(results: Rows) -> Iterator[tuple[str, str, str, dict[int, Rows]]]:
    """For each dataset, protocol and aggregator that was tried at several batch sizes, its runs by size."""
    for dataset, on_dataset in _grouped(results, "dataset").items():
        for protocol, runs in _grouped(on_dataset, "protocol").items():
            for aggregator, cells in _comparisons(runs, "aggregator", "batch_size").items():
                yield dataset, protocol, aggregator, cells


def _comparisons(runs: Rows, fixed: str, varied: str) -> dict[Any, dict[Any, Rows]]:
    """Runs by `fixed` and then by `varied`. Groups with nothing to compare go, unless no others exist."""
    runs = sorted(runs, key=lambda run: (run[fixed], run[varied]))
    groups = {value: _grouped(group, varied) for value, group in _grouped(runs, fixed).items()}
    return {value: cells for value, cells in groups.items() if len(cells) > 1} or groups


def _grouped(rows: Rows, key: str) -> dict[Any, Rows]:
    groups: dict[Any, Rows] = {}
    for row in rows:
        groups.setdefault(row[key], []).append(row)
    return groups


def _summary(cell: Rows, key: str) -> tuple[float, float] | None:
    """Mean and standard deviation. A graph with no inductive test edges has no inductive scores."""
    values = [run[key] for run in cell if run[key] is not None]
    return (mean(values), stdev(values) if len(values) > 1 else 0) if values else None


def _percent(cell: Rows, key: str) -> str | None:
    if not (found := _summary(cell, key)):
        return None
    return f"{100 * found[0]:.2f}" + (f" ± {100 * found[1]:.2f}" if len(cell) > 1 else "")
