"""Embedding distance against input distance: Table 1's fits, and Figures 2 and 3."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import NullFormatter

from holder.config.study.file import Study
from holder.studies.figures import against_published
from holder.studies.figures.captions import add_title
from holder.studies.results import Result
from holder.support.files import write_csv
from holder.support.plots import COLOURS, MARKERS, is_for_paper, plain, saved_figure

_GAP = "‖Δ embedding‖ / √width"
_HOLLOW = "hollow: at rounding noise, left out of the fit"


def draw_fits(study: Study, results: list[Result], out: Path) -> None:
    """One log-log panel a column, with a line for each row."""
    fits = _write_fits(results, out)
    rows, columns = list(study.rows), list(dict.fromkeys(result.column for result in fits))
    across = min(len(columns), 2 if is_for_paper() else 3)
    down = math.ceil(len(columns) / across)
    with saved_figure(out / "plot", (max(6.4, 3.6 * across), 1.2 + 2.9 * down), paper_height=1.4 * down) as figure:
        legend = {}
        for place, column in enumerate(columns, 1):
            ax = figure.add_subplot(down, across, place)
            for result in (result for result in fits if result.column == column):
                legend[plain(result.row)] = _points(ax, result, rows.index(result.row), joined=True)
                ax.set(title=plain(column), xlabel=_distance_name(result))
            _log_axes(ax)
        figure.supylabel(_GAP, fontsize=10)
        figure.legend(legend.values(), legend, loc="outside lower center", ncols=5, title=_HOLLOW)
        add_title(figure, study, results)


def draw_curves(study: Study, results: list[Result], out: Path) -> None:
    """One panel a cell on linear axes, as in the paper, with the published power law. Log axes stand next to it."""
    fits = _write_fits(results, out)
    rows, columns = (list(dict.fromkeys(getattr(result, part) for result in fits)) for part in ("row", "column"))
    size = max(6.4, 2.7 * len(rows)), 1.2 + 4.2 * len(columns)
    with saved_figure(out / "plot", size, paper_height=0.3 + min(1.2 * len(fits), 7.8)) as figure:
        shape = (len(fits), 2) if is_for_paper() else (2 * len(columns), len(rows))
        panels = figure.subplots(*shape, squeeze=False)
        for number, result in enumerate(fits):
            top, across = 2 * columns.index(result.column), rows.index(result.row)
            linear, log = panels[number] if is_for_paper() else panels[top : top + 2, across]
            for ax in (linear, log):
                _points(ax, result, across, joined=False)
                _reference(ax, result)
            slope = "no slope" if result.ours is None else f"slope {result.ours:.2f}"
            column = f", {result.column}" if len(study.columns) > 1 else ""
            if is_for_paper():
                linear.set_title(plain(result.row + column), loc="right", y=1, pad=3)
                log.set_title(slope, y=1, pad=3)
            else:
                linear.set_title(plain(f"{result.row}{column}\n{slope}"), fontsize=10, y=1, pad=16)
            linear.ticklabel_format(axis="y", scilimits=(-2, 3))
            if linear.get_legend_handles_labels()[0]:
                linear.legend(fontsize=8, loc="upper left")
            log.set_xlabel(_distance_name(result))
            _log_axes(log)
        figure.supylabel(_GAP, fontsize=10)
        figure.supxlabel(_HOLLOW, fontsize=9)
        add_title(figure, study, results)


def draw_claims(study: Study, results: list[Result], out: Path) -> None:
    """Ours against the published values, for a study in which only some cells are fits."""
    _write_fits(results, out)
    against_published.draw(study, results, out)


def _write_fits(results: Sequence[Result], out: Path) -> list[Result]:
    """Write fits.csv and points.csv, and return the cells that are fits."""
    fits = [result for result in results if result.records and result.records[0]["metric"] == "exponent"]
    lines, points = [], []
    for result in fits:
        for record in result.records:
            data, cell = record["data"], (result.row, result.column, record["seed"])
            counts = (data["width"], data["draws"], len(data["kept"]), data["kept"].count(False))
            interval = [round(end, 4) for end in data["interval"]] if data["interval"] else [None, None]
            lines.append((*cell, data["family"], data["slope"] and round(data["slope"], 4), *interval, *counts))
            values = zip(data["distances"], data["gaps"], data["noise"], data["kept"], strict=True)
            points += [(*cell, *point) for point in values]
    header = ("row", "column", "seed")
    write_csv(
        out / "fits.csv", (*header, "family", "slope", "low", "high", "width", "draws", "points", "left_out"), lines
    )
    write_csv(out / "points.csv", (*header, "distance", "gap", "noise", "kept"), points)
    return fits


def _curve(result: Result) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    data = result.records[0]["data"]
    return np.array(data["distances"]), np.maximum(data["gaps"], data["noise"]), np.array(data["kept"])


def _points(ax: Axes, result: Result, style: int, joined: bool) -> Line2D:
    x, y, kept = _curve(result)
    size = 8 if joined and style == 0 else 4 if len(x) < 50 else 2  # the first line must show under an equal one
    look: dict[str, Any] = {
        "color": COLOURS[style % len(COLOURS)],
        "marker": MARKERS[style % len(MARKERS)],
        "markersize": size,
    }
    ax.plot(x[~kept], y[~kept], linestyle="", markerfacecolor="none", markeredgewidth=0.6, **look)
    return ax.plot(x[kept], y[kept], linestyle="-" if joined else "", linewidth=1, **look)[0]


def _reference(ax: Axes, result: Result) -> None:
    """c·x^α for the published α, with the largest c that stays under the upper half of the fitted points."""
    x, y, kept = _curve(result)
    if result.cell.published and kept.any():
        x, y, power = x[kept], y[kept], result.cell.published.mean
        constant = (y / x**power)[x >= np.median(x)].min()
        grid = np.geomspace(x.min(), x.max(), 100)
        ax.plot(grid, constant * grid**power, "--", color="black", linewidth=1, label=f"published: $c·x^{{{power:g}}}$")


def _log_axes(ax: Axes) -> None:
    ax.set(xscale="log", yscale="log")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_minor_formatter(NullFormatter())
    low, high = ax.get_xlim()
    if high / low < 30:  # powers of ten alone would leave one tick
        ticks = [
            step * 10.0**power for power in range(-9, 9) for step in (1, 2, 5) if low <= step * 10.0**power <= high
        ]
        ax.set_xticks(ticks, [f"{tick:g}" for tick in ticks])


def _distance_name(result: Result) -> str:
    settings = result.cell.settings
    return "TMD" if settings["family"] == "eps_trees" else "$W_2$" if settings.get("w2") else "$W_1$"
