"""The summary across datasets: summary.md, .tex and .csv, and the critical-difference diagram."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from holder.runs.scores import sign
from holder.studies.compare.entries import Entry, mismatch
from holder.studies.compare.ranks import LEVEL, Ranking, datasets_needed, rank
from holder.studies.figures.ranks import draw_ranks
from holder.studies.results import cut_notes, cuts_among
from holder.support.files import write_csv
from holder.support.tables import Table

FILES = ("summary.md", "summary.tex", "summary.csv", "ranks.png", "ranks.pdf")


@dataclass(frozen=True)
class Summary:
    names: list[str]  # from the best mean rank to the worst
    datasets: int
    ranking: Ranking
    scales: list[str]
    notes: list[str]


def summarise(entries: Sequence[Entry]) -> Summary | None:
    """None unless two models share two datasets. Columns on one dataset are no further evidence, and give None too."""
    groups = [[entry for entry in entries if entry.data == data] for data in dict.fromkeys(e.data for e in entries)]
    sides = [
        side for side in ("row", "column") if all(len({getattr(e, side) for e in own}) == len(own) for own in groups)
    ]
    usable = [group for group in groups if len(group) > 1 and not any(mismatch(e, group[0]) for e in group)]
    if not sides or len(usable) < 2:
        return None
    blocks = [{getattr(entry, sides[0]): entry for entry in group} for group in usable]
    every = list(dict.fromkeys(name for block in blocks for name in block))
    complete = [name for name in every if all(name in block for block in blocks)]
    names = [name for name in complete if not all(block[name].same_as for block in blocks)]
    if len(names) < 2:
        return None
    notes = []
    if left_out := [name for name in every if name not in names]:
        notes.append(f"Left out, as they lack a dataset or repeat another model: {', '.join(left_out)}.")
    if len(usable) < len(groups):
        notes.append(f"Datasets left out, as their runs cannot be compared: {len(groups) - len(usable)}.")
    scores = np.array([[_merit(block[name]) for name in names] for block in blocks])
    order = rank(scores).mean_ranks.argsort(kind="stable")
    scales = cuts_among(block[name].scale for block in blocks for name in names)
    return Summary([names[place] for place in order], len(blocks), rank(scores[:, order]), scales, notes)


def write_summary(title: str, summary: Summary, out: Path) -> Table:
    names, ranking, rows, numbers = summary.names, summary.ranking, [], []
    for place, name in enumerate(names):
        mean_rank, wins, pairs = ranking.mean_ranks[place], ranking.wins[place], ranking.pairs[place]
        beaten = [names[other] for other in range(place + 1, len(names)) if ranking.differ[place, other]]
        rows.append([name, f"{mean_rank:.2f}", str(wins), _p(pairs[0]) if place else "", ", ".join(beaten) or "none"])
        numbers.append([name, mean_rank, wins, summary.datasets, ranking.p, *pairs])
    columns = ("row", "mean_rank", "wins", "datasets", "p_friedman", *(f"p_against_{name}" for name in names))
    write_csv(out / "summary.csv", columns, numbers)
    header = ["", "mean rank", "wins", f"p against {names[0]}", "significantly better than"]
    notes = [*cut_notes(summary.scales), *_method(summary), *summary.notes]
    table = Table(f"{title}; across {summary.datasets} datasets", header, rows, notes)
    table.save(out / "summary")
    draw_ranks(table.title, names, ranking, summary.scales, out / "ranks")
    return table


def _method(summary: Summary) -> list[str]:
    models, ranking = len(summary.names), summary.ranking
    notes = ["Ranks are of the mean scores on each dataset, and 1 is the best. A tie for the best is a win for each."]
    if models == 2:
        notes.append(f"With two models, Friedman's test is the sign test: p {_p(ranking.p, '= ')}.")
    else:
        notes.append(
            f"Friedman's test that all models are alike: p {_p(ranking.p, '= ')}. A pair's p is Nemenyi's, adjusted "
            f"for all pairs. A pair differs if both are below {LEVEL}, which takes a gap of "
            f"{ranking.critical_difference:.2f} in mean rank. On few datasets both are approximate."
        )
    for_any, for_pair = datasets_needed(models)
    if summary.datasets < for_pair:
        which = "no test can reject" if summary.datasets < for_any else "no pair can differ"
        notes.append(
            f"Too few datasets: on {summary.datasets}, {which}, whatever the scores. With {models} models, Friedman's "
            f"test needs at least {for_any}, and a pair {for_pair}."
        )
    return notes


def _merit(entry: Entry) -> float:
    """Equal means must not differ by the order of a sum."""
    return sign(entry.metric) * float(f"{statistics.fmean(entry.values):.12g}")


def _p(value: float, equals: str = "") -> str:
    return f"{equals}{value:.3f}" if value >= 0.001 else "< 0.001"
