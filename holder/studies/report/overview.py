"""What a paper needs beside the comparison: the summary, the learning curves, and what the searches chose."""

from collections.abc import Sequence
from pathlib import Path

from holder.runs import search
from holder.studies.compare.entries import Entry
from holder.studies.figures.captions import caption
from holder.studies.figures.curves import draw_curves
from holder.studies.report import summary
from holder.studies.report.paper import paper_folder
from holder.studies.results import cut_notes, cuts_among
from holder.support.destinations import SEARCH_FILES
from holder.support.tables import Table

_CURVES = ("learning_curves.png", "learning_curves.pdf")
FILES = (*summary.FILES, *SEARCH_FILES, *_CURVES)


def write_overview(title: str, entries: Sequence[Entry], out: Path, *, ranked: bool, paper: bool) -> Table | None:
    """Write those of FILES that the entries give, in place of earlier ones. Gives the summary, if they are `ranked`."""
    found = summary.summarise(entries) if ranked else None
    searches = [search.Search(entry.row, entry.column, entry.records) for entry in entries]
    searches, scales = [each for each in searches if each.candidates], cuts_among(entry.scale for entry in entries)

    def write(folder: Path) -> Table | None:
        if entries:
            draw_curves(folder / "learning_curves", caption(title, scales), entries)
        if searches:
            search.write_search(folder, title, searches, cut_notes(scales))
            search.draw_search(folder / "search", caption(title, scales), searches)
        return summary.write_summary(title, found, folder) if found else None

    for names in (summary.FILES, SEARCH_FILES, _CURVES):
        if all((out / name).exists() for name in names):  # a part of them may be the user's own
            for name in names:
                (out / name).unlink()
    table = write(out)
    if paper and entries:
        with paper_folder(out) as folder:
            write(folder)
    return table
