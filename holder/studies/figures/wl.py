"""The share of each set's pairs that each test and model separates, as a heat map with the counts."""

import textwrap
from pathlib import Path

import numpy as np

from holder.config.study.file import Study
from holder.studies.figures.captions import add_title
from holder.studies.results import Result
from holder.support.plots import is_for_paper, plain, saved_figure, shade_cells


def draw(study: Study, results: list[Result], out: Path) -> None:
    rows, columns = list(study.rows), list(study.columns)
    shares, labels = np.full((len(rows), len(columns)), np.nan), [plain(column) for column in columns]
    with saved_figure(out / "plot", (9.5, 5.0), paper_height=1.6 + 0.56 * len(rows)) as figure:
        panel, turn = figure.subplots(), 90 if is_for_paper() else 0
        for result in results:
            if result.ours is not None:
                i, j = rows.index(result.row), columns.index(result.column)
                pairs = result.records[0]["data"]["pairs"][result.cell.settings.get("value", "all")]
                shares[i, j] = result.ours / max(pairs, 1)
                name = f"{plain(result.column)}, " if turn else f"{textwrap.fill(plain(result.column), 12)}\n"
                labels[j] = f"{name}of {pairs:,}"
                colour = "white" if shares[i, j] > 0.6 else "black"
                panel.text(j, i, f"{result.ours:,.0f}", ha="center", va="center", color=colour, rotation=turn)
        shade_cells(panel, shares, "Blues").set_label("share of the pairs")
        panel.set_xticks(range(len(columns)), labels, rotation=turn)
        panel.set_yticks(range(len(rows)), map(plain, rows))
        panel.grid(False)
        add_title(figure, study, results)
