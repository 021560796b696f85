"""The plots of the audit's page. Each is returned as a data URL, which the page holds in itself."""

import base64
import io
import math
from collections.abc import Sequence
from contextlib import AbstractContextManager

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter
from torch_geometric.data import Data

from holder.stability.conflicts import Conflict
from holder.stability.distortion import LEVELS
from holder.stability.findings import Findings, Pair
from holder.stability.formatting import Legend, number
from holder.stability.page.drawing import draw_fit, draw_pair
from holder.stability.seeds import Estimate, Seeds
from holder.support.plots import COLOURS, MARKERS, styled_figure, wrapped

_SIZE = (4.6, 3.4)  # inches: still legible on a phone


def quantile_plot(models: Sequence[Seeds]) -> str:
    with _legended(models) as figure:
        ax = figure.subplots()
        for style, model in enumerate(models):
            _draw_estimates(ax, dict(enumerate(model.quantiles.values())), model, style)
        ax.set_xticks(range(len(LEVELS)), [f"{level}%" for level in LEVELS])
        ax.set(xlabel="quantile of the pairs", ylabel="ratio over its median")
        return _finished(figure, ax)


def stage_names(models: Sequence[Seeds]) -> list[str]:
    """The stages that any of the models has, from the input to the readout."""
    names = {stage.name for model in models for stage in model.stages}
    return sorted(names, key=lambda name: (name == "readout", name != "input", len(name), name))


def layer_plot(models: Sequence[Seeds]) -> str:
    order = stage_names(models)
    with _legended(models) as figure:
        ax = figure.subplots()
        for style, model in enumerate(models):
            _draw_estimates(ax, {order.index(s.name): s.typical for s in model.stages if s.typical}, model, style)
        ax.set_xticks(range(len(order)), [name.removeprefix("layer ") for name in order])
        ax.set(xlabel="layer", ylabel="typical distortion")
        return _finished(figure, ax)


def scatter_plot(report: Findings) -> str:
    tmd, distance, collapsed = report.points.T
    floor = distance[distance > 0].min(initial=1) / 3
    with styled_figure(_SIZE) as figure:
        ax = figure.subplots()
        for kind, label in enumerate(("pairs", "collapsed pairs")):
            if (chosen := collapsed == kind).any():
                heights = np.maximum(distance[chosen], floor)
                ax.scatter(tmd[chosen], heights, s=7, alpha=0.4, linewidths=0, color=COLOURS[kind], label=label)
        ends = np.array([tmd.min(), tmd.max()])
        for label, constant, line in (("upper", report.upper, "--"), ("lower", report.lower, ":")):
            if constant:
                ax.plot(ends, constant * ends, line, color="black", linewidth=1, label=f"{label}: {number(constant)}")
        zeros = " (0 at the bottom)" if (distance == 0).any() else ""
        ax.set(xscale="log", yscale="log", xlabel=f"TMD at depth {report.depth}", ylabel=f"embedding distance{zeros}")
        figure.legend(loc="outside upper center", ncols=2, markerscale=2, fontsize=9)
        return _address(figure)


def exponent_plot(report: Findings) -> str:
    """Empty if the model gives 0 on every family, since log axes cannot show that."""
    if not any(any(exponent.gaps) or any(exponent.noise) for exponent in report.exponents):
        return ""
    with styled_figure((_SIZE[0], 4)) as figure:
        ax = figure.subplots()
        for style, exponent in enumerate(report.exponents):
            draw_fit(ax, exponent, exponent.family, style)
        ax.set(xlabel="TMD (hollow: at rounding noise, left out)", ylabel="embedding distance / √width")
        figure.legend(loc="outside upper center", ncols=2, fontsize=8)
        return _address(figure)


def pair_plot(report: Findings, pair: Pair | Conflict, legend: Legend) -> str:
    """The two graphs, with edge features only if the model reads them."""
    graphs = [report.drawn[place] for place in (pair.first, pair.second)]
    shown = [
        Data(g.x, g.edge_index, g.edge_attr if report.edge_features else None, num_nodes=g.num_nodes) for g in graphs
    ]
    with styled_figure((_SIZE[0], 2.3)) as figure:
        figure.set_layout_engine("none")
        margins = {"left": 0, "right": 1, "bottom": 0, "top": 1, "wspace": 0.05}
        draw_pair(figure.subplots(1, 2, gridspec_kw=margins), shown, legend.symbols)
        return _address(figure)


def _legended(models: Sequence[Seeds]) -> AbstractContextManager[Figure]:
    """A figure with room for a line of legend for each model."""
    return styled_figure((_SIZE[0], 3 + 0.22 * len(models)))


def _draw_estimates(ax: Axes, estimates: dict[int, Estimate], model: Seeds, style: int) -> None:
    """A line with a band for the intervals. Log axes have no place for 0 or infinity, so those are left out."""
    shown = {place: estimate for place, estimate in estimates.items() if 0 < estimate.value < math.inf}
    if not shown:
        return
    colour, marker = COLOURS[style % len(COLOURS)], MARKERS[style % len(MARKERS)]
    values, line = [estimate.value for estimate in shown.values()], "--" if model.untrained else "-"
    # The space keeps matplotlib from hiding a name that starts with an underscore.
    ax.plot(list(shown), values, line, color=colour, marker=marker, markersize=4, label=" " + wrapped(model.name, 55))
    bands = np.array([estimate.interval or (np.nan, np.nan) for estimate in shown.values()])
    bands[bands == 0] = np.nan
    ax.fill_between(list(shown), *bands.T, color=colour, alpha=0.18, linewidth=0)


def _finished(figure: Figure, ax: Axes) -> str:
    """The figure on a log axis with plain numbers. Empty if no line was drawn."""
    if not ax.lines:
        return ""
    ax.set_yscale("log")
    low, high = ax.get_ylim()
    ax.yaxis.set_major_locator(LogLocator(subs=(1,) if high > 100 * low else (1, 1.5, 2, 3, 5, 7)))
    ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:.3g}"))
    ax.yaxis.set_minor_formatter(NullFormatter())
    figure.legend(loc="outside upper left", fontsize=9)
    return _address(figure)


def _address(figure: Figure) -> str:
    """The figure as a data URL."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=140, metadata={"Software": None})
    return f"data:image/png;base64,{base64.b64encode(buffer.getvalue()).decode()}"
