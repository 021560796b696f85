"""The critical-difference diagram."""

from collections.abc import Sequence
from pathlib import Path

from holder.studies.compare.ranks import Ranking
from holder.studies.figures.captions import set_title
from holder.support.plots import COLOURS, is_for_paper, saved_figure, wrapped


def draw_ranks(title: str, names: Sequence[str], ranking: Ranking, scales: Sequence[str], stem: Path) -> None:
    """Each model's mean rank, best first. A bar joins models of which no two differ significantly."""
    count, ranks = len(names), ranking.mean_ranks
    reach = [max(other for other in range(count) if not ranking.differ[place, other]) for place in range(count)]
    bars = [(first, last) for first, last in enumerate(reach) if last > first and last not in reach[:first]]
    lines = count + 0.5 * len(bars)
    with saved_figure(stem, (6.4, min(1.8 + 0.28 * lines, 60)), paper_height=0.75 + 0.13 * lines) as figure:
        panel = figure.subplots()
        rows = [0.5 * len(bars) + place + 0.8 for place in range(count)]
        panel.vlines(ranks, 0, rows, color=COLOURS[0], linewidth=0.8)
        panel.plot(ranks, rows, "o")
        for level, (first, last) in enumerate(bars, 1):
            panel.plot(ranks[[first, last]], [0.5 * level] * 2, color="black", linewidth=3)
        panel.set_yticks(rows, [wrapped(name, 30 if is_for_paper() else 50) for name in names])
        panel.set(xlim=(0.9, count + 0.1), ylim=(rows[-1] + 0.5, 0))
        panel.locator_params(axis="x", integer=True)
        panel.xaxis.set(ticks_position="top", label_position="top")
        panel.spines["top"].set_visible(True)
        panel.spines[["bottom", "left"]].set_visible(False)
        gap = f"; the critical difference is {ranking.critical_difference:.2f}" if count > 2 else ""
        panel.set_xlabel(f"mean rank{gap}\nA bar joins models that do not differ significantly")
        set_title(figure, title, scales)
