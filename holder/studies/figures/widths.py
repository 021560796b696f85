"""What width buys: Figure 1 for aggregations, and Figure 4 for combines."""

from pathlib import Path
from typing import Any

import numpy as np

from holder.config.study.file import Study
from holder.studies.figures.captions import add_title
from holder.studies.results import Result
from holder.support.files import write_csv
from holder.support.plots import COLOURS, MARKERS, is_for_paper, plain, saved_figure


def draw_gaps(study: Study, results: list[Result], out: Path) -> None:
    records = {result.row: result.records[0] for result in results if result.records}
    points = []
    with saved_figure(out / "plot", (6.8, 4.6)) as figure:
        ax = figure.subplots()
        for style, (row, record) in enumerate(records.items()):
            widths, gaps, noise = (np.array(record["data"][key]) for key in ("widths", "gaps", "noise"))
            seen = gaps > noise
            look: dict[str, Any] = {"color": COLOURS[style], "marker": MARKERS[style], "linestyle": ""}
            ax.plot(widths[seen], gaps[seen], label=f"{plain(row)}, one draw", **look)
            ax.plot(widths[~seen], noise[~seen], markerfacecolor="none", **look)
            ax.axhline(record["mean"], color=COLOURS[style], linewidth=1, label=f"{plain(row)}, in expectation")
            points += [(row, *point) for point in zip(widths, gaps, noise, strict=True)]
        w1 = next(iter(records.values()))["data"]["w1"]
        ax.axhline(w1, color="black", linestyle="--", linewidth=1, label=f"$W_1$ = {w1:.3f}")
        ax.set(xscale="log", yscale="log", ylabel="‖Δ embedding‖ / √width")
        ax.set_xlabel("width (hollow: not separated, drawn at rounding noise)")
        figure.legend(loc="outside lower center", ncols=3, fontsize=9)
        add_title(figure, study, results)
    write_csv(out / "points.csv", ("row", "width", "gap", "noise"), points)


def draw_distortions(study: Study, results: list[Result], out: Path) -> None:
    done = [result for result in results if result.records]
    rows, columns, points = list(study.rows), list(dict.fromkeys(result.column for result in done)), []
    with saved_figure(out / "plot", (max(6.4, 2.8 * len(columns)), 3.9), paper_height=1.2 * len(columns)) as figure:
        shape = (len(columns), 1) if is_for_paper() else (1, len(columns))
        panels, legend = figure.subplots(*shape, squeeze=False).ravel(), {}
        for result in done:
            data, style, ax = result.records[0]["data"], rows.index(result.row), panels[columns.index(result.column)]
            look = {"color": COLOURS[style], "marker": MARKERS[style], "markersize": 4, "linewidth": 1}
            (legend[plain(result.row)],) = ax.plot(data["copies"], data["distortions"], **look)
            ax.set_xscale("log", base=2)
            ax.set(title=plain(result.column), xlabel="output / input dimension")
            points += [(result.row, result.column, *p) for p in zip(data["copies"], data["distortions"], strict=True)]
        panels[0].set_ylabel("distortion")
        figure.legend(legend.values(), legend, loc="outside lower center", ncols=5, fontsize=9)
        add_title(figure, study, results)
    write_csv(out / "points.csv", ("row", "column", "copies", "distortion"), points)
