"""Figures 5 and 6: the hard pairs of trees, drawn from their generators."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from holder.config.study.file import Study
from holder.studies.figures.captions import add_title
from holder.studies.results import Result
from holder.support.files import write_csv
from holder.support.plots import COLOURS, MARKERS, is_for_paper, plain, saved_figure

_INNER = COLOURS[7]
_LEAVES = {1: "a = 1 + ε", -1: "b = 1 − ε", 2: "c = 1 + 2ε", -2: "d = 1 − 2ε"}


def draw_blind_pair(study: Study, results: list[Result], out: Path) -> None:
    data = next(result.records[0]["data"] for result in results if result.records)
    eps = data["eps"]
    names = {-eps: "−ε", eps: "ε", 1 - eps: "1 − ε", 1 + eps: "1 + ε", 0: "0", 1: "1"}
    with saved_figure(out / "plot", (9, 3.4), paper_height=3.0) as figure:
        panels = figure.subplots(2, 1) if is_for_paper() else figure.subplots(1, 2)
        for number, (ax, tree) in enumerate(zip(panels, data["trees"], strict=True), 1):
            places, leaves = _draw_edges(ax, tree["parents"])
            for node, (place, feature) in enumerate(zip(places, tree["features"], strict=True)):
                colour = COLOURS[4] if tree["parents"][node] == 0 else COLOURS[5] if leaves[node] else "#dddddd"
                ax.scatter(*place, s=760, color=colour, zorder=2)
                ax.text(*place, names[feature], ha="center", va="center", fontsize=8)
            ax.set_title(f"$G_{number}$")
        figure.supxlabel("The trees of depth 2 at the orange nodes differ between the graphs.", fontsize=9)
        add_title(figure, study, results)
    _write_nodes(out, {"pair": data})


def draw_eps_trees(study: Study, results: list[Result], out: Path) -> None:
    steps = {result.row: result.records[0]["data"] for result in results if result.records}
    with saved_figure(out / "plot", (12, 4.8), paper_height=1.5 * len(steps)) as figure:
        ratios = [len(data["trees"][0]["parents"]) ** 0.7 for data in steps.values()]
        if is_for_paper():
            panels = figure.subplots(2 * len(steps), 1).reshape(-1, 2)
        else:
            panels = figure.subplots(2, len(steps), squeeze=False, width_ratios=ratios).T
        for axes, (row, data) in zip(panels, steps.items(), strict=True):
            for label, (ax, tree) in enumerate(zip(axes, data["trees"], strict=True)):
                places, leaves = _draw_edges(ax, tree["parents"])
                multiples = np.rint((np.array(tree["features"]) - 1) / data["eps"])
                ax.scatter(*places[~leaves].T, color=_INNER, zorder=2)
                for style, multiple in enumerate(_LEAVES):
                    ax.scatter(*places[multiples == multiple].T, color=COLOURS[style], marker=MARKERS[style], zorder=2)
                ax.set_title(f"{plain(row)}, label {label}", fontsize=10)
        keys = [Line2D([], [], color=COLOURS[s], marker=MARKERS[s], linestyle="") for s in range(len(_LEAVES))]
        keys.append(Line2D([], [], color=_INNER, marker="o", linestyle=""))
        figure.legend(keys, [*_LEAVES.values(), "inner node = 1"], loc="outside lower center", ncols=5)
        add_title(figure, study, results)
    _write_nodes(out, steps)


def _draw_edges(ax: Axes, parents: Sequence[int | None]) -> tuple[np.ndarray, np.ndarray]:
    """Draw a tree whose leaves are on one level. Return its nodes' places [nodes, 2], and which are leaves."""
    children = [[child for child, parent in enumerate(parents) if parent == node] for node in range(len(parents))]
    leaves = np.array([not own for own in children])
    places = np.zeros((len(parents), 2))
    places[leaves, 0] = np.arange(leaves.sum())
    for node in np.flatnonzero(~leaves)[::-1]:
        places[node] = places[children[node]].mean(axis=0) + np.array([0, 1])
        for child in children[node]:
            ax.plot(*places[[node, child]].T, color="#555555", linewidth=0.8, zorder=1)
    ax.margins(0.08, 0.14)
    ax.axis("off")
    return places, leaves


def _write_nodes(out: Path, pairs: dict[str, Any]) -> None:
    nodes = [
        (row, label, node, parent, feature)
        for row, data in pairs.items()
        for label, tree in enumerate(data["trees"])
        for node, (parent, feature) in enumerate(zip(tree["parents"], tree["features"], strict=True))
    ]
    write_csv(out / "nodes.csv", ("row", "label", "node", "parent", "feature"), nodes)
