"""A comparison's figures: a heat map of its cells, and score against parameters and time."""

import statistics
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from holder.runs.scores import sign
from holder.studies.compare.entries import Entry
from holder.studies.figures.captions import set_title
from holder.support.plots import COLOURS, MARKERS, is_for_paper, plain, saved_figure, shade_cells, wrapped

MAX_SIDE = 60  # rows, columns or datasets in a figure; the tables hold any more


def draw_heat_map(title: str, entries: Sequence[Entry], text: Callable[[Entry, float], str], stem: Path) -> None:
    """Each cell's mean, coloured from the worst to the best on the same data and metric."""
    places = _places(entries)
    rows, columns = (list(dict.fromkeys(side))[:MAX_SIDE] for side in zip(*places, strict=True))
    shade = np.full((len(rows), len(columns)), np.nan)
    metrics = list(dict.fromkeys(map(metric_label, entries)))
    in_cells = metrics if len(metrics) > 1 else []  # each cell then names its own
    cell = max(0.9, 0.085 * max(map(len, [*" ".join(columns).split(), *in_cells, ""])))
    height = 1.5 + (0.48 if in_cells else 0.32) * len(rows)
    size = max(5.5, 1.6 + 0.08 * max(map(len, rows)) + cell * len(columns)), max(2.8, height)
    labels = [wrapped(row, 30) if is_for_paper() else plain(row) for row in rows]
    turn = 90 if is_for_paper() and len(columns) > 5 else 0  # narrow cells take their text upright
    row_height = 0.35 if turn else 0.06 + 0.1 * max(label.count("\n") + 1 for label in labels)
    if in_cells:
        row_height = max(row_height, 0.7 if turn else 0.3)
    with saved_figure(stem, size, paper_height=0.9 + row_height * len(rows)) as figure:
        panel = figure.subplots()
        gains = {_axis_of(group[0]): list(map(_gain, group)) for group in _by_axis(entries)}
        for entry, (row, column) in zip(entries, places, strict=True):
            if row in rows and column in columns:
                y, x, peers = rows.index(row), columns.index(column), gains[_axis_of(entry)]
                worst, best = min(peers), max(peers)
                shade[y, x] = (_gain(entry) - worst) / (best - worst) if best > worst else 0.5
                value = text(entry, statistics.fmean(entry.values))
                colour = "white" if shade[y, x] < 0.55 else "black"
                value = f"= {value}" if entry.same_as else value
                value += f"\n{metric_label(entry)}" if in_cells else ""
                panel.text(x, y, value, ha="center", va="center", color=colour, rotation=turn)
        shade_cells(panel, shade, "viridis").set_ticks([0, 1], labels=["worst", "best"])
        if is_for_paper() and len(columns) * max(map(len, columns)) > 30:
            panel.set_xticks(range(len(columns)), map(plain, columns), rotation=40, ha="right", rotation_mode="anchor")
        else:
            panel.set_xticks(range(len(columns)), [plain(column).replace(" ", "\n") for column in columns])
        panel.set_yticks(range(len(rows)), labels)
        remark = "\n= marks an equivalent of another cell" if any(entry.same_as for entry in entries) else ""
        panel.set_xlabel(f"mean {' or '.join(metrics)}{remark}")
        panel.grid(False)
        if int(np.isfinite(shade).sum()) < len(entries):
            panel.set_title(f"The first {MAX_SIDE} rows and columns")
        set_title(figure, title, [entry.scale for entry in entries])


def draw_cost(title: str, entries: Sequence[Entry], stem: Path) -> None:
    """For each dataset and metric, the mean score and its spread against parameters, and against seconds an epoch."""
    entries = [entry for entry in entries if not entry.same_as]
    groups = _by_axis(entries)[:MAX_SIDE]
    many = len({entry.row for entry in entries}) > len(COLOURS)

    def series(entry: Entry) -> str:
        return entry.model if many else entry.row

    names = list(dict.fromkeys(map(series, entries)))
    size = 8.0, 1.0 + 0.2 * (len(names) // 2) + 2.7 * len(groups)
    with saved_figure(stem, size, paper_height=0.3 + 1.3 * len(groups)) as figure:
        legend: dict[str, Any] = {}
        for panels, group in zip(figure.subplots(len(groups), 2, sharey="row", squeeze=False), groups, strict=True):
            unit = 100 if group[0].metric == "accuracy" else 1
            for panel, key in zip(panels, ("parameters", "seconds_per_epoch"), strict=True):
                costs = [entry.median(key) for entry in group]
                for entry, cost in zip(group, costs, strict=True):
                    place = names.index(series(entry))
                    style = {"color": COLOURS[place % len(COLOURS)], "marker": MARKERS[place % 7], "linestyle": ""}
                    mean, spread = statistics.fmean(entry.values) * unit, statistics.pstdev(entry.values) * unit
                    legend[series(entry)] = panel.errorbar(cost, mean, spread, elinewidth=0.6, alpha=0.85, **style)
                if max(costs) > 20 * min(costs) > 0:
                    panel.set_xscale("log")
                else:
                    panel.set_xlim(0, 1.08 * max(costs) or 1)
                    panel.locator_params(axis="x", nbins=3 if is_for_paper() else 5)
                panel.set_xlabel(key.replace("_", " "))
            if len({(record["device"], record["threads"]) for entry in group for record in entry.records}) > 1:
                panels[1].set_xlabel("seconds per epoch,\non different machines")
            gap = "\n" if is_for_paper() else " "  # a page's panels may be lower than the label is long
            panels[0].set_ylabel(plain(f"{group[0].records[0]['dataset']}\n{metric_label(group[0])},{gap}mean ± std"))
        across = 4 if max(map(len, names)) < 18 else 2
        figure.legend(legend.values(), [f" {plain(name)}" for name in legend], loc="outside lower center", ncols=across)
        set_title(figure, title, [entry.scale for entry in entries])


def _places(entries: Sequence[Entry]) -> list[tuple[str, str]]:
    """Row and column. One column whose names fill a grid, as "a x", "a y", "b x", "b y" do, is folded into it."""
    if len({entry.column for entry in entries}) == 1:
        parts = [entry.row.rpartition(" ") for entry in entries]
        folded = [(head, tail) if head else (tail, "") for head, _, tail in parts]
        rows, columns = (len(set(side)) for side in zip(*folded, strict=True))
        if min(rows, columns) > 1 and rows * columns < 2 * len(entries):
            return folded
    return [(entry.row, entry.column) for entry in entries]


def _axis_of(entry: Entry) -> tuple[str, str]:
    return entry.data, entry.metric


def _by_axis(entries: Sequence[Entry]) -> list[list[Entry]]:
    return [[e for e in entries if _axis_of(e) == axis] for axis in dict.fromkeys(map(_axis_of, entries))]


def _gain(entry: Entry) -> float:
    return statistics.fmean(entry.values) * sign(entry.metric)


def metric_label(entry: Entry) -> str:
    return "accuracy (%)" if entry.metric == "accuracy" else entry.metric
