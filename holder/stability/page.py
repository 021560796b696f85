"""The audit as one HTML page. Pictures are inside it, and it has no script."""

import base64
import io
from collections.abc import Iterable, Sequence
from html import escape

import numpy as np
from matplotlib.figure import Figure

from holder.stability.drawing import draw_fit, draw_pair
from holder.stability.report import Pairs, Report, number
from holder.support.plots import COLOURS, styled_figure

_DRAWN = 3
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c1c1c; background: #fff; max-width: 56rem; margin: 2rem auto;
       padding: 0 1rem; overflow-wrap: break-word }
h1 { font-size: 1.6rem; margin-bottom: 0 }
h2 { font-size: 1.2rem; margin-top: 2.2rem; border-bottom: 1px solid #ddd }
h3 { font-size: 1rem }
img { max-width: 100% }
.cards { display: flex; flex-wrap: wrap; gap: .6rem }
.cards div { flex: 1 1 8rem; background: #f3f5f7; border-radius: 6px; padding: .6rem .8rem; font-size: .85rem }
.cards b { display: block; font-size: 1.35rem }
.table { overflow-x: auto }
table { border-collapse: collapse; margin: .8rem 0; font-variant-numeric: tabular-nums; font-size: .9rem }
th, td { padding: .2rem .7rem; text-align: right; border-bottom: 1px solid #e4e4e4 }
th:first-child, td:first-child { text-align: left; padding-left: 0 }
.note { border-left: 4px solid #E69F00; background: #fff8e8; padding: .4rem .8rem }
"""


def render(report: Report) -> str:
    chosen = "all" if report.all_pairs else "a random sample, and each graph with its nearest embeddings"
    cards = {
        "distortion": number(report.distortion),
        "lower constant": number(report.lower),
        "upper constant": number(report.upper),
        f"collapsed in {report.precision}": f"{report.collapsed.count:,}",
        "equal in bfloat16": f"{report.bfloat16.count:,}",
    }
    parts = [
        '<!doctype html><html lang="en"><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>Stability audit: {escape(report.name)}</title><style>{_STYLE}</style>",
        _tag("h1", f"Stability audit: {report.name}"),
        _tag(
            "p",
            f"{report.graphs:,} graphs, embedded at width {report.width} and compared by the Tree Mover's Distance "
            f"(TMD) at depth {report.depth}, in {report.pairs:,} pairs ({chosen}). Graphs are numbered from 0.",
        ),
        '<div class="cards">',
        *(f"<div><b>{escape(value)}</b>{escape(label)}</div>" for label, value in cards.items()),
        "</div>",
        *(_note(note) for note in report.notes),
        *_distances(report),
        *_collapse(report),
        *_exponents(report),
        *_ceiling(report),
        "</html>",
    ]
    return "\n".join(parts)


def _distances(report: Report) -> Iterable[str]:
    yield _tag("h2", "Embedding distance against TMD")
    yield _tag(
        "p",
        "The constants are the smallest and the largest ratio of embedding distance to TMD, and the distortion is "
        "their quotient: 1 if the model keeps TMD up to scale, unbounded if a pair has collapsed. "
        f"The {report.equivalent:,} pairs with a TMD of 0 are left out.",
    )
    yield from _withheld(report, "constants", "upper constant")
    if not len(report.points):
        return
    tmd, distance, collapsed = report.points.T
    floor = distance[distance > 0].min(initial=1) / 3
    with styled_figure((7.5, 4)) as figure:
        ax = figure.subplots()
        for kind, label in enumerate(("pairs", "collapsed pairs")):
            if (chosen := collapsed == kind).any():
                heights = np.maximum(distance[chosen], floor)
                ax.scatter(tmd[chosen], heights, s=7, alpha=0.4, linewidths=0, color=COLOURS[kind], label=label)
        ends = np.array([tmd.min(), tmd.max()])
        for label, constant, line in (("upper", report.upper, "--"), ("lower", report.lower, ":")):
            if constant:
                ax.plot(ends, constant * ends, line, color="black", linewidth=1, label=f"{label}: {number(constant)}")
        zeros = " (0 is drawn at the bottom)" if (distance == 0).any() else ""
        ax.set(xscale="log", yscale="log", xlabel=f"TMD at depth {report.depth}", ylabel=f"embedding distance{zeros}")
        figure.legend(loc="outside upper center", ncols=4, markerscale=2)
        yield _image(figure, "Embedding distance against TMD, for a sample of the pairs")


def _collapse(report: Report) -> Iterable[str]:
    yield _tag("h2", "Collapsed pairs")
    yield _tag(
        "p",
        "A pair has collapsed if its TMD is positive and its embeddings are no further apart than rounding, or "
        f"relabelling the nodes, moves them. {report.collapsed.count:,} pairs have collapsed in {report.precision}, "
        f"and {report.bfloat16.count:,} are equal once the embeddings are cast to bfloat16.",
    )
    if report.collapsed:
        yield from _pairs(report, "Collapsed, by largest TMD", report.collapsed)
    if report.bfloat16 and report.bfloat16.worst != report.collapsed.worst:
        yield from _pairs(report, "Equal in bfloat16, by largest TMD", report.bfloat16)
    if report.closest and not report.collapsed:
        yield from _pairs(report, "Nearest to collapse, by smallest ratio", report.closest)


def _pairs(report: Report, title: str, pairs: Pairs) -> Iterable[str]:
    yield _tag("h3", title)
    rows = [(f"{p.first} and {p.second}", number(p.tmd), number(p.distance), number(p.noise)) for p in pairs.worst]
    yield _table(("graphs", "TMD", "embedding distance", "noise"), rows)
    drawn = pairs.worst[:_DRAWN]
    with styled_figure((2.8 * len(drawn), 4.6)) as figure:
        for axes, pair in zip(figure.subplots(2, len(drawn), squeeze=False).T, drawn, strict=True):
            draw_pair(axes, [report.drawn[pair.first], report.drawn[pair.second]])
            axes[0].set_title(f"{pair.first} (top) and {pair.second}", fontsize=10)
        yield _image(figure, "The first pairs of the table. Within a pair, equal features have one colour.")


def _exponents(report: Report) -> Iterable[str]:
    yield _tag("h2", "Exponents on adversarial families")
    yield from _withheld(report, "exponent")
    if not report.exponents:
        return
    yield _tag(
        "p",
        "As a pair comes closer, its embedding distance falls like TMD to this power. 1 is the best there is. The "
        f"families are laid along random directions of the input space and run in {report.exponent_precision}. "
        "They need not resemble the dataset. The interval (95%) is for this one set of weights.",
    )
    yield _table(("family", "exponent"), [(exponent.family, str(exponent)) for exponent in report.exponents])
    if not any(any(exponent.gaps) or any(exponent.noise) for exponent in report.exponents):
        return
    with styled_figure((7.5, 3.6)) as figure:
        ax = figure.subplots()
        for style, exponent in enumerate(report.exponents):
            draw_fit(ax, exponent, exponent.family, style)
        ax.set(xlabel="TMD (hollow: at rounding noise, left out)", ylabel="embedding distance / √width")
        figure.legend(loc="outside right upper", fontsize=8)
        yield _image(figure, "Embedding distance against TMD on each family")


def _ceiling(report: Report) -> Iterable[str]:
    yield _tag("h2", "The dataset's ceiling")
    yield from _withheld(report, "ceiling")
    if report.ceilings:
        yield _tag(
            "p",
            "Message passing gives one answer to all graphs that the Weisfeiler-Leman (WL) test cannot separate at "
            "its depth. Where their labels differ, that limits its score on the whole dataset, even by heart.",
        )
        best = "lowest MAE" if report.ceilings[0].metric == "mae" else "highest accuracy"
        rows = [
            (
                "any" if c.depth is None else c.depth,
                f"{c.classes:,}",
                f"{c.conflicting:,}",
                f"{c.best:.4g}",
                _some(c.examples),
            )
            for c in report.ceilings
        ]
        yield _table(("depth", "WL classes", "graphs in classes of mixed labels", best, "such as"), rows)
    yield _tag("h3", "Duplicates across splits")
    yield from _withheld(report, "duplicates")
    if report.duplicates:
        yield _tag(
            "p", "Graphs that WL cannot separate from one in an earlier split, by the features that the model reads."
        )
        found = [(d.later, d.earlier, f"{d.count:,} of {d.size:,}", _some(d.examples)) for d in report.duplicates]
        yield _table(("split", "also in", "graphs", "such as"), found)


def _some(pairs: list[list[int]]) -> str:
    return "; ".join(f"{first} and {second}" for first, second in pairs[:2])


def _withheld(report: Report, *prefixes: str) -> list[str]:
    return [_note(f"Withheld: {part}. {why}") for part, why in report.withheld.items() if part.startswith(prefixes)]


def _note(text: str) -> str:
    return f'<p class="note">{escape(text)}</p>'


def _tag(name: str, text: object) -> str:
    return f"<{name}>{escape(str(text))}</{name}>"


def _table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = ["".join(_tag("th", column) for column in columns), *("".join(_tag("td", c) for c in row) for row in rows)]
    return '<div class="table"><table>' + "".join(f"<tr>{line}</tr>" for line in lines) + "</table></div>"


def _image(figure: Figure, description: str) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=110, metadata={"Software": None})
    return (
        f'<img alt="{escape(description)}" src="data:image/png;base64,{base64.b64encode(buffer.getvalue()).decode()}">'
    )
