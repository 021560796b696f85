"""Where sorting pays: each model's gain over GIN, its tests across datasets, and whether distortion predicts it."""

import csv
import math
from pathlib import Path

import numpy as np

from holder.config.study.file import Study
from holder.studies.compare.gains import Scores, above, above_zero, gains, rises_with
from holder.studies.figures.captions import add_title
from holder.studies.results import Result, cut_notes, cuts_of, further_seeds
from holder.support.plots import COLOURS, MARKERS, is_for_paper, plain, saved_figure
from holder.support.tables import Table

BASELINE = "GIN"
NOT_RUN = "not run"


def draw(study: Study, results: list[Result], out: Path) -> None:
    scores: dict[str, dict[str, float]] = {}
    for result in results:
        if result.ours is not None:
            scores.setdefault(result.row, {})[result.column] = result.ours
    real = [name for name, column in study.columns.items() if column.settings.get("dataset.attributes")]
    kinds = {"real features": real, "categories": [name for name in study.columns if name not in real]}
    rows = [row for row in study.rows if row != BASELINE]
    notes = [*cut_notes(cuts_of(results)), *further_seeds(study, results)]
    table = Table(
        f"Mean gain over {BASELINE} (and the median) in points of accuracy, with one-sided tests across the datasets",
        ["", *(f"on {kind}" for kind in kinds), "p: a gain on real features", "p: a larger one there"],
        [[row, *_tests(scores, row, *kinds.values())] for row in rows],
        [*notes, "Only Sort's row tests the hypothesis. No p is adjusted."],
    )
    table.save(out / "gains")

    with saved_figure(out / "plot", (7.0, 5.0)) as figure:
        axes = figure.subplots()
        for (kind, datasets), colour, shift in zip(kinds.items(), COLOURS, (-0.15, 0.15), strict=False):
            found = [(gains(scores, row, BASELINE, [name]), y) for y, row in enumerate(rows) for name in datasets]
            if points := [(100 * gain[0], y + shift) for gain, y in found if gain is not None]:
                x, heights = zip(*points, strict=True)
                axes.scatter(x, heights, color=colour, s=22, alpha=0.8, label=f"a set with {kind}")
        axes.axvline(0, color="grey", linewidth=0.8)
        axes.set(xlabel=f"accuracy minus {BASELINE}'s, in points", ylim=(len(rows) - 0.5, -0.5))
        axes.set_yticks(range(len(rows)), [plain(row if row in scores else f"{row} ({NOT_RUN})") for row in rows])
        if axes.collections:
            figure.legend(loc="outside lower center", ncols=2)
        add_title(figure, study, results)


def draw_distortion(study: Study, results: list[Result], out: Path) -> None:
    """It reads the accuracies of the study `continuous` from the folder of that name beside this study's."""
    folder = out.parent if is_for_paper() else out  # a paper's figures are drawn one folder down
    scores = _accuracies(folder.resolve().parent / "continuous" / "results.csv")
    distortion = {(r.row, r.column): math.inf if r.ours is None else r.ours for r in results if r.records}
    lines = []
    with saved_figure(out / "plot") as figure:
        axes = figure.subplots()
        for number, row in enumerate(row for row in study.rows if row != BASELINE):
            gain = gains(scores, row, BASELINE, list(study.columns))
            if gain is None or any(
                (line, name) not in distortion for line in (BASELINE, row) for name in study.columns
            ):
                lines.append([row, NOT_RUN, NOT_RUN])
                continue
            pairs = [(distortion[BASELINE, name], distortion[row, name]) for name in study.columns]
            ratio = np.array([1.0 if theirs == ours else theirs / ours for theirs, ours in pairs])
            lines.append([row, *(f"{value:.3f}" for value in rises_with(gain, ratio))])
            marker = MARKERS[number // len(COLOURS) % len(MARKERS)]  # the next one when the colours repeat
            axes.scatter(ratio, 100 * gain, s=22, marker=marker, label=plain(row))
        axes.set(xscale="log", xlabel=f"{BASELINE}'s distortion over the model's", ylabel="gain in points of accuracy")
        if axes.collections:
            figure.legend(loc="outside right center")
        add_title(figure, study, results)
    title = f"Whether a model gains over {BASELINE} on those datasets where its distortion is lower"
    notes = cut_notes(cuts_of(results))
    notes.append("The gains are those of the study `continuous`. An infinite ratio has a rank, and is not drawn.")
    Table(title, ["", "Spearman's correlation", "one-sided p"], lines, notes).save(out / "prediction")


def _tests(scores: Scores, row: str, real: list[str], categories: list[str]) -> list[str]:
    on_real, on_categories = (gains(scores, row, BASELINE, datasets) for datasets in (real, categories))
    return [
        *(NOT_RUN if found is None else _mean_and_median(100 * found) for found in (on_real, on_categories)),
        NOT_RUN if on_real is None else f"{above_zero(on_real):.3f}",
        NOT_RUN if on_real is None or on_categories is None else f"{above(on_real, on_categories):.3f}",
    ]


def _mean_and_median(values: np.ndarray) -> str:
    return f"{values.mean():+.1f} ({np.median(values):+.1f})"


def _accuracies(path: Path) -> Scores:
    """The cells that ran at full scale."""
    scores: dict[str, dict[str, float]] = {}
    for cell in csv.DictReader(path.read_text(encoding="utf-8").splitlines() if path.exists() else []):
        if cell["ours"] and cell["scale"] == "full":
            scores.setdefault(cell["row"], {})[cell["column"]] = float(cell["ours"])
    return scores
