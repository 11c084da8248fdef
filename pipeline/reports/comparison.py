"""A comparison's tables, plot and page, and its files for a spreadsheet and for a paper."""

from collections.abc import Sequence
from pathlib import Path
from textwrap import fill
from typing import Any

import pyarrow as pa
from matplotlib.ticker import MaxNLocator

from pipeline.reports.figures import COLORS, GREY, figure, plain
from pipeline.reports.latex import latex_table
from pipeline.reports.page import Picture, Table, settings_table, write_page
from pipeline.reports.scores import PAIRS_NOTE, event_notes
from pipeline.reports.verdicts import FIGURES, with_interval
from pipeline.support.spreadsheets import write_csv
from tgn_core.protocol.rules import PROTOCOLS

type Rows = list[dict[str, Any]]

CSV, LATEX, PLOT = "results.csv", "results.tex", "comparison.png"
RANKING, CLASSIFYING = ("mrr", "mrr_new", "mrr_repeated"), ("ap", "auc", "historical_ap")
MEAN, DIFFERENCE = ("mean", "low", "high"), ("difference", "difference_low", "difference_high")
INTERVALS = "Means over seeds, with 95% bootstrap intervals over blocks of test events and over seeds."
PAIRED = (
    "Event by event, so these are often sharper than two intervals side by side. * marks one that excludes 0."
)


def report_comparison(
    folder: Path,
    datasets: list[str],
    verdicts: list[str],
    results: Rows,
    failed: Rows,
    facts: dict[str, Any],
    configs: dict[str, dict[str, Any]],
) -> None:
    """`facts` has the shared terms and `Evaluator.describe`; `configs`, each trained contender's settings."""
    write_csv(pa.Table.from_pylist(results), folder / CSV)
    tables = comparison_tables(results)
    latex = (latex_table(table.rows, f"{table.title}. {table.note}") for table in tables if table.rows)
    (folder / LATEX).write_text("% Needs booktabs and graphicx.\n" + "\n".join(latex), encoding="utf-8")

    first = next(
        iter(configs.values()), {name: facts[name] for name in ("protocol", "split", "hidden_share")}
    )
    varied = [name for name in first if any(config[name] != first[name] for config in configs.values())]
    apart = [
        {"setting": name.replace("_", " ")} | {f"“{who}”": str(each[name]) for who, each in configs.items()}
        for name in varied
    ]
    counts = {row["figure"]: row["count"] for row in results}
    summary = (
        f"All are scored under the {facts['protocol']} protocol, on the same test events and negatives. "
        f"Of the {counts['mrr']:,} ranked events, {counts['mrr_repeated']:,} repeat a pair."
    )
    write_page(
        folder,
        "Comparison: " + ", ".join(datasets),
        [*verdicts, " ".join([summary, *event_notes(facts["protocol"], facts)])],
        [
            Table("Failed runs", failed),
            Picture(
                "At a glance", _plot(folder / PLOT, results), "Lines show 95% intervals; baselines are grey."
            ),
            *tables,
            Table("Settings that differ", apart),
            settings_table({name: value for name, value in first.items() if name not in (*varied, "seed")}),
        ],
    )


def comparison_tables(results: Rows) -> list[Table]:
    """Scores and paired differences, with the protocol's headline figure first."""
    protocol, reference = results[0]["protocol"], results[0]["reference"]
    groups = [
        ("Ranking", RANKING, PAIRS_NOTE),
        (
            "One negative for each event",
            CLASSIFYING,
            "The negative is random, or for historical AP a pair that met before.",
        ),
    ]
    tables = []
    for title, figures, note in sorted(
        groups, key=lambda group: PROTOCOLS[protocol].headline not in group[1]
    ):
        tables += [
            Table(f"{title}, under {protocol}", _rows(results, figures, MEAN), f"{INTERVALS} {note}"),
            Table(
                f"Differences from “{reference}”, under {protocol}",
                _rows(results, figures, DIFFERENCE),
                PAIRED,
            ),
        ]
    return tables


def _rows(results: Rows, figures: Sequence[str], columns: tuple[str, str, str]) -> Rows:
    rows: dict[str, dict[str, Any]] = {}
    for result in results:
        mean, low, high = (result[column] for column in columns)
        if result["figure"] in figures and mean is not None:
            start = {"contender": result["contender"]} | (
                {"seeds": result["seeds"]} if columns == MEAN else {}
            )
            cell = with_interval(mean, low, high, ".4f" if columns == MEAN else "+.4f")
            star = " *" * (columns == DIFFERENCE and low is not None and not low <= 0 <= high)
            label = FIGURES[result["figure"]] + " (trivial)" * result["trivial"]
            rows.setdefault(result["contender"], start)[label] = f"{cell}{star}"
    return list(rows.values())


def _plot(path: Path, results: Rows) -> Path:
    protocol, reference = results[0]["protocol"], results[0]["reference"]
    headline = PROTOCOLS[protocol].headline
    rows = [row for row in results if row["figure"] == headline]
    titles = f"{FIGURES[headline]} under {protocol}", fill(plain(f"Difference from “{reference}”"), 40)
    with figure(path, 9.6, 1.1 + 0.36 * len(rows)) as drawing:
        panels = drawing.subplots(1, 2, sharey=True)
        for axes, columns, title in zip(panels, (MEAN, DIFFERENCE), titles, strict=True):
            for place, row in enumerate(rows):
                mean, low, high = (row[column] for column in columns)
                color = GREY if row["kind"] == "baseline" else COLORS[0]
                if mean is not None:
                    axes.plot(mean, place, "o", color=color)
                if low is not None:
                    axes.plot([low, high], [place, place], color=color)
            axes.set_title(title)
            axes.xaxis.set_major_locator(MaxNLocator(5))
        panels[1].axvline(0, color="black", linewidth=0.8)
        panels[0].set_yticks(range(len(rows)), [fill(plain(row["contender"]), 36) for row in rows])
        panels[0].set_ylim(len(rows) - 0.5, -0.5)
    return path
