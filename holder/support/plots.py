"""One colour-blind-safe style for every figure, and its variant for a paper's column."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import PathCollection
from matplotlib.colorbar import Colorbar
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.rcsetup import cycler
from matplotlib.text import Text

from holder.support.files import atomic_path

# The palette of Okabe and Ito.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*")
COLUMN_INCHES = 3.25  # a column of a two-column paper

_STYLE: dict[Any, Any] = {
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.alpha": 0.25,
    "font.size": 10,
    "legend.frameon": False,
    "savefig.dpi": 130,
}
_PAPER_POINTS = 7
_MAX_INCHES = 8.2  # the height that leaves a page room for a caption
_PAPER_STYLE: dict[Any, Any] = {
    "font.size": _PAPER_POINTS,
    "font.family": "STIXGeneral",  # like Times, and shipped with matplotlib
    "mathtext.fontset": "stix",
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "axes.linewidth": 0.5,
    "grid.linewidth": 0.5,
    "lines.linewidth": 1,
    "legend.columnspacing": 1,
    "legend.handlelength": 1.3,
    "legend.handletextpad": 0.4,
    "legend.borderpad": 0.1,
    "legend.borderaxespad": 0.2,
    "xtick.major.size": 2,
    "ytick.major.size": 2,
    "figure.constrained_layout.w_pad": 0.02,
    "figure.constrained_layout.h_pad": 0.02,
}
_for_paper = ContextVar("for_paper", default=False)


def plain(text: str) -> str:
    """Escape a user's text, so that matplotlib does not read it as mathematics."""
    return text.replace("$", r"\$")


def wrapped(text: str, width: int) -> str:
    return textwrap.fill(plain(text), width)


def shade_cells(axes: Axes, values: np.ndarray, colours: str) -> Colorbar:
    """Draw a heat map of values from 0 to 1, first row on top, as shapes and not as pixels. Gives its colour bar."""
    down, across = values.shape
    mesh = axes.pcolormesh(np.arange(across + 1) - 0.5, np.arange(down + 1) - 0.5, values, cmap=colours, vmin=0, vmax=1)
    axes.invert_yaxis()
    bar = axes.figure.colorbar(mesh, pad=0.02, aspect=30)
    if bar.solids is not None:
        bar.solids.set(rasterized=False, edgecolor="face")
    return bar


@contextmanager
def for_paper() -> Iterator[None]:
    """Inside the block, `saved_figure` writes PDFs that are one column wide, and leaves titles to the caption."""
    token = _for_paper.set(True)
    try:
        yield
    finally:
        _for_paper.reset(token)


def is_for_paper() -> bool:
    return _for_paper.get()


@contextmanager
def styled_figure(size: tuple[float, float] = (6.4, 4.0)) -> Iterator[Figure]:
    """Yield an empty figure in our style. It needs no display and leaves pyplot alone."""
    with mpl.rc_context(_STYLE | _PAPER_STYLE if is_for_paper() else _STYLE):
        yield (_ColumnFigure if is_for_paper() else Figure)(figsize=size, layout="constrained")


@contextmanager
def saved_figure(
    stem: Path,
    size: tuple[float, float] = (6.4, 4.0),
    formats: Sequence[str] = ("png", "pdf"),
    *,
    paper_height: float = 2.3,
) -> Iterator[Figure]:
    """Yield a styled figure, and save it as `stem` with each suffix when the block ends. Sizes are in inches."""
    if is_for_paper():
        size, formats = (COLUMN_INCHES, paper_height), ["pdf"]
    with styled_figure(size) as figure:
        yield figure
        if is_for_paper():
            _fit_to_column(figure)
        for suffix in formats:
            with atomic_path(stem.with_name(f"{stem.name}.{suffix}")) as path:
                figure.savefig(path, metadata={"CreationDate": None} if suffix == "pdf" else None)


@contextmanager
def panels_by_data(
    stem: Path, title: str, series: Sequence[tuple[str, str, Mapping[str, Any]]], across: int, *, share_y: bool = False
) -> Iterator[list[tuple[Any, dict[str, Any]]]]:
    """A figure with a line of panels for each dataset. A series is a table's row and column, and a run's record.

    Yields for each series its dataset's panels and its style. Where there are many, a model's series share one.
    """
    data = [(record["data_hash"], record["metric"]) for _, _, record in series]
    lines = list(dict.fromkeys(data))
    rows, columns = [row for row, _, _ in series], [column for _, column, _ in series]
    namings = (rows, columns, [f"{row}/{column}" for row, column, _ in series])
    labels = next((own for own in namings if len({*zip(own, data, strict=True)}) == len(series)), rows)
    if len(set(labels)) > 2 * len(COLOURS):
        labels = [record["model"] for _, _, record in series]
    styles: dict[str, dict[str, Any]] = {
        label: {"color": COLOURS[place % len(COLOURS)], "marker": MARKERS[place % 7], "markersize": 5}
        for place, label in enumerate(dict.fromkeys(labels))
    }
    size = max(6.4, 1 + 2.6 * across), min(1.2 + 0.1 * len(styles) + 2.4 * len(lines), 200)
    with saved_figure(stem, size, paper_height=0.2 + 1.2 * len(lines)) as figure:
        panels = figure.subplots(len(lines), across, sharey="row" if share_y else "none", squeeze=False)
        yield [(panels[lines.index(own)], styles[label]) for own, label in zip(data, labels, strict=True)]
        handles = [Line2D([], [], **style) for style in styles.values()]
        wide = 4 if max(map(len, styles)) < 18 else 2
        figure.legend(handles, [f" {plain(label)}" for label in styles], loc="outside lower center", ncols=wide)
        if title:
            figure.suptitle("\n".join(wrapped(line, int(11 * size[0])) for line in title.splitlines()), fontsize=11)


def _fit_to_column(figure: Figure) -> None:
    """Shrink text and markers, and wrap the panels' titles."""
    for text in figure.findobj(Text):
        text.set(fontsize=min(text.get_fontsize(), _PAPER_POINTS), linespacing=0.95)
    for axes in figure.axes:
        for line in axes.lines:
            line.set_markersize(0.55 * line.get_markersize())
        for points in axes.findobj(PathCollection):
            points.set_sizes(0.3 * points.get_sizes())
        if (place := axes.get_subplotspec()) is not None:
            letters = 56 // place.get_topmost_subplotspec().get_gridspec().ncols
            axes.title.set_text("\n".join(textwrap.fill(line, letters) for line in axes.get_title().splitlines()))
    figure.set_figheight(min(figure.get_figheight(), _MAX_INCHES))


class _ColumnFigure(Figure):
    """A figure whose title and legend keep within its width."""

    def suptitle(self, t: str, **options: Any) -> Text:
        return super().suptitle("\n".join(textwrap.fill(line, 72) for line in t.splitlines()), **options)

    def legend(self, *entries: Any, **options: Any) -> Legend:
        """With as many of the `ncols` as fit. The figure grows by its height."""
        renderer = FigureCanvasAgg(self).get_renderer()
        options |= {"fontsize": _PAPER_POINTS, "markerscale": 0.6}
        for across in range(options.pop("ncols", 1), 0, -1):
            legend = super().legend(*entries, ncols=across, **options)
            extent = legend.get_window_extent(renderer)
            if across == 1 or extent.width <= self.bbox.width:
                break
            legend.remove()
        self.set_figheight(self.get_figheight() + extent.height / self.dpi)
        return legend
