"""Figure 8: the score against the parameters that are really allocated."""

from pathlib import Path

from holder.config.study.file import Study
from holder.studies.figures import against_published
from holder.studies.figures.captions import add_title
from holder.studies.results import Result
from holder.support.files import write_csv
from holder.support.plots import MARKERS, plain, saved_figure


def draw(study: Study, results: list[Result], out: Path) -> None:
    results = [result for result in results if result.ours is not None]
    metric = results[0].records[0]["metric"]
    points = [(r.row, r.column, r.records[0]["parameters"], r.ours, r.std, r.scale) for r in results]
    write_csv(out / "figure8.csv", ("model", "budget", "parameters", metric, "std", "scale"), points)
    with saved_figure(out / "figure8") as figure:
        axes = figure.subplots()
        for row, marker in zip(study.rows, MARKERS, strict=False):
            line = sorted((count, mean, std or 0) for name, _, count, mean, std, _ in points if name == row)
            if line:
                counts, means, spreads = zip(*line, strict=True)
                axes.errorbar(counts, means, spreads, marker=marker, label=plain(row))
        axes.set(xscale="log", xlabel="parameters", ylabel=f"test {metric.upper()}")
        axes.legend()
        add_title(figure, study, results)


def draw_counts(study: Study, results: list[Result], out: Path) -> None:
    """Table 6: only the totals that were published."""
    against_published.draw(study, [result for result in results if result.cell.published], out)
