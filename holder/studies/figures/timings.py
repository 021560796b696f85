"""Table 7 as ratios to GCN, which can be compared across machines."""

from pathlib import Path

from holder.config.study.file import Study
from holder.studies.figures.captions import add_title
from holder.studies.results import Result, cut_notes, cuts_of
from holder.support.files import write_csv
from holder.support.plots import COLOURS, is_for_paper, plain, saved_figure
from holder.support.tables import Table

REFERENCE = "GCN"


def draw(study: Study, results: list[Result], out: Path) -> None:
    reference = next(result for result in results if result.row == REFERENCE)
    if reference.ours is None or reference.cell.published is None:
        return
    device = reference.records[0]["device"]
    elsewhere = [r.row for r in results if r.records and r.records[0]["device"] != device]
    results = [r for r in results if r.row not in elsewhere]
    ratios = [
        (r.row, r.ours / reference.ours, r.cell.published and r.cell.published.mean / reference.cell.published.mean)
        for r in results
        if r.ours is not None
    ]
    write_csv(out / "ratios.csv", ("model", "ours", "published"), ratios)
    rows = [[name, f"{ours:.2f}", f"{theirs:.2f}" if theirs else ""] for name, ours, theirs in ratios]
    notes = cut_notes(cuts_of(results))
    if elsewhere:
        notes.append(f"Left out, as timed on another device than {REFERENCE}: {', '.join(elsewhere)}.")
    table = Table("Time of an epoch over GCN's", ["", f"ours, on {device}", "published, on an A40"], rows, notes)
    table.save(out / "ratios")
    if not is_for_paper():
        table.show()
    with saved_figure(out / "plot") as figure:
        axes = figure.subplots()
        places = range(len(ratios))
        axes.bar([p - 0.2 for p in places], [row[1] for row in ratios], 0.4, label=plain(table.header[1]))
        axes.bar(
            [p + 0.2 for p in places], [row[2] or 0 for row in ratios], 0.4, color=COLOURS[7], label=table.header[2]
        )
        axes.set_xticks(places, [plain(row[0]) for row in ratios])
        axes.set_ylabel(table.title)
        figure.legend(loc="outside lower center", ncols=2)
        add_title(figure, study, results)
