"""Figure 7: test accuracy against the number of equal moments, without and with outliers."""

from pathlib import Path

from holder.config.study.file import Study
from holder.studies.figures.captions import add_title
from holder.studies.results import Result
from holder.support.plots import COLOURS, MARKERS, plain, saved_figure


def draw(study: Study, results: list[Result], out: Path) -> None:
    sizes = sorted({result.cell.settings["dataset.size"] for result in results})
    with saved_figure(out / "plot", (8.6, 3.9)) as figure:
        panels = figure.subplots(1, 2, sharey=True)
        for ax, outliers in zip(panels, (False, True), strict=True):
            for style, row in enumerate(study.rows):
                cells = [r for r in results if (r.row, r.cell.settings["dataset.outliers"]) == (row, outliers)]
                done = [result for result in cells if result.ours is not None]
                shift = 0.07 * (style - (len(study.rows) - 1) / 2)  # equal accuracies would hide each other
                ax.errorbar(
                    [sizes.index(result.cell.settings["dataset.size"]) + shift for result in done],
                    [result.ours for result in done],
                    [result.std or 0 for result in done],
                    color=COLOURS[style],
                    marker=MARKERS[style],
                    linewidth=1,
                    label=plain(row),
                )
            ax.set_xticks(range(len(sizes)), [str(size - 1) for size in sizes])
            ax.set(xlabel="equal moments", title="(b) with outliers ±2" if outliers else "(a) without outliers")
        panels[0].set(ylabel="test accuracy")
        figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=5)
        add_title(figure, study, results)
