"""Our values beside the published ones, with error bars: one panel a column."""

import math
from pathlib import Path

from holder.config.study.file import Study
from holder.studies.figures.captions import add_title
from holder.studies.results import Result
from holder.support.plots import COLOURS, is_for_paper, plain, saved_figure, wrapped


def draw(study: Study, results: list[Result], out: Path) -> None:
    results = [result for result in results if result.ours is not None or result.cell.published]
    rows = list(dict.fromkeys(result.row for result in results))
    columns = list(dict.fromkeys(result.column for result in results))
    if not columns:
        return
    across = min(len(columns), 2 if is_for_paper() else 5)
    down = math.ceil(len(columns) / across)
    unit = 100 if study.percent else 1
    size = max(6.4, 1.8 + 2.1 * across), 1.2 + down * (0.8 + 0.36 * len(rows))
    labels = [wrapped(row, 32) if is_for_paper() else plain(row) for row in rows]
    row_height = 0.06 + 0.1 * max(label.count("\n") + 1 for label in labels)
    with saved_figure(out / "plot", size, paper_height=0.2 + down * (0.45 + row_height * len(rows))) as figure:
        panels = figure.subplots(down, across, sharey=True, squeeze=False).ravel()
        legend = {}
        for result in results:
            panel, place = panels[columns.index(result.column)], rows.index(result.row)
            points = []
            if published := result.cell.published:
                label = "published bound" if published.lower_bound else "published"
                points.append((label, published.mean, published.std, 0.15, {"color": COLOURS[7], "marker": "s"}))
            if result.ours is not None:
                full = result.scale == "full"
                style = {"color": COLOURS[0], "marker": "o", "markerfacecolor": COLOURS[0] if full else "white"}
                points.append(("ours" if full else "ours, not full scale", result.ours, result.std, -0.15, style))
            for label, mean, std, shift, style in points:
                y = place + shift * (len(points) > 1)
                legend[label] = panel.errorbar(mean * unit, y, xerr=std and std * unit, linestyle="", **style)
        for panel, column in zip(panels, columns, strict=False):
            metrics = {record["metric"] for r in results if r.column == column for record in r.records}
            panel.set(
                title=wrapped(column, 40 // across) if is_for_paper() else plain(column),
                xlabel=plain(", ".join(sorted(metrics))) + (" (%)" if study.percent and metrics else ""),
            )
            panel.set_yticks(range(len(rows)), labels)
            panel.set_ylim(len(rows) - 0.5, -0.5)
            panel.locator_params(axis="x", nbins=3 if is_for_paper() else 4)
        for panel in panels[len(columns) :]:
            panel.set_visible(False)
        add_title(figure, study, results)
        figure.legend(legend.values(), legend.keys(), loc="outside lower center", ncols=3)
