"""The figures of alignment: accuracy against noise, learning curves, one aligned pair, and the benchmarks."""

import textwrap
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
from matplotlib.collections import LineCollection

from holder.config.study.file import Study
from holder.studies.results import Result
from holder.support.plots import COLOURS, MARKERS, plain, saved_figure

_FAMILIES = {"ER": "Erdős-Rényi graphs", "Regular": "Regular graphs"}


def draw(study: Study, results: list[Result], out: Path) -> None:
    _draw_curves(study, results, out / "plot")
    examples = [result for result in results if result.records and "example" in result.records[0]["data"]]
    if examples:
        _draw_pair(examples[0], out / "pair")
    if trained := {result.row: result for result in examples if "curve" in result.records[0]["data"]}:
        _draw_learning(list(trained.values()), out / "learning")


def draw_benchmarks(study: Study, results: list[Result], out: Path) -> None:
    """Published edge counts come from other draws of the noise, so only the table has them."""
    rows = [result for result in results if result.records and "value" not in result.cell.settings]
    if not rows:
        return
    data, places = [row.records[0]["data"] for row in rows], np.arange(len(rows))
    with saved_figure(out / "plot", (9.5, 5)) as figure:
        edges, nodes = figure.subplots(1, 2, sharey=True)
        for place, (key, label) in enumerate([("edges", "ours"), ("baseline_edges", "SciPy's FAQ")]):
            shares = [100 * each.get(key, np.nan) / max(each["true_edges"], 1) for each in data]
            edges.plot(shares, places, MARKERS[2 * place], color=COLOURS[place], label=label)
        nodes.errorbar([row.ours for row in rows], places - 0.12, xerr=[row.std or 0 for row in rows], fmt="o")
        published = [row.cell.published.mean if row.cell.published else np.nan for row in rows]
        nodes.plot(published, places + 0.12, "s", color="0.6", label="best published")
        edges.set_yticks(places, [plain(row.row) for row in rows])
        edges.set(xlabel="edges kept, in % of those that the true mapping keeps", ylim=(len(rows) - 0.5, -0.5))
        nodes.set(xlabel="nodes matched correctly, in % (± std over pairs)", xlim=(0, 100))
        cuts = dict.fromkeys(row.scale for row in rows if row.scale != "full")
        figure.suptitle(plain("\n".join([study.title, *cuts])), fontsize=11)
        figure.legend(loc="outside lower center", ncols=3)


def _draw_curves(study: Study, results: list[Result], stem: Path) -> None:
    curves: dict[tuple[str, str, bool], list[tuple[float, float]]] = {}
    for result in results:
        family, _, method = result.row.partition(": ")
        theirs = result.cell.published.mean if result.cell.published else None
        for published, value in ((False, result.ours), (True, theirs)):
            if value is not None:
                curves.setdefault((family, method, published), []).append((float(result.column), value))
    families = list(dict.fromkeys(family for family, _, _ in curves))
    methods = [list(dict.fromkeys(m for _, m, published in curves if published == kind)) for kind in (False, True)]
    cuts: dict[str, dict[str, None]] = {}
    for result in results:
        if result.records and result.scale != "full":
            cuts.setdefault(result.scale, {})[result.row.partition(": ")[2]] = None
    with saved_figure(stem, (10.5, 5.2)) as figure:
        panels = dict(zip(families, figure.subplots(1, len(families), sharey=True, squeeze=False)[0], strict=True))
        legend = {}
        for (family, method, published), points in sorted(curves.items(), key=lambda curve: curve[0][2]):
            place = methods[published].index(method)
            style: dict[str, Any] = {"color": COLOURS[place % len(COLOURS)], "marker": MARKERS[place % len(MARKERS)]}
            if published:
                style |= {"color": "0.35", "linestyle": "--", "linewidth": 1, "markerfacecolor": "white"}
            label = plain(method) + " (published)" * published
            (legend[label],) = panels[family].plot(*zip(*points, strict=True), markersize=5, **style)
        for family, panel in panels.items():
            panel.set(title=plain(_FAMILIES.get(family, family)), xlabel="noise", ylim=(-0.02, 1.03))
            panel.locator_params(axis="x", nbins=5)
        panels[families[0]].set_ylabel("share of nodes matched correctly")
        labels = [textwrap.fill(f"{'; '.join(names)}: {cut}", 130) for cut, names in cuts.items()]
        figure.suptitle(plain("\n".join([study.title, *labels])), fontsize=11)
        figure.legend(legend.values(), legend.keys(), loc="outside lower center", ncols=3)


def _draw_learning(results: list[Result], stem: Path) -> None:
    with saved_figure(stem, (7, 4.6)) as figure:
        panel, drawn = figure.subplots(), []
        for result in results:
            if (data := result.records[0]["data"]) not in drawn:  # two rows may share a training
                drawn.append(data)
                cut = f": {result.scale}" * (result.scale != "full")
                style: dict[str, Any] = {"marker": MARKERS[len(drawn) % len(MARKERS)], "markersize": 4}
                panel.plot(range(1, len(data["curve"]) + 1), data["curve"], label=plain(result.row + cut), **style)
        panel.set(xlabel="epoch", ylabel="share of nodes matched correctly", ylim=(0, None))
        panel.set_title("Validation accuracy at the noise of training")
        panel.locator_params(axis="x", integer=True)
        figure.legend(loc="outside lower center")


def _draw_pair(result: Result, stem: Path) -> None:
    """The record holds both graphs under the first one's labels, so true partners are drawn in the same place."""
    example = result.records[0]["data"]["example"]
    first, second = (nx.from_graph6_bytes(code.encode()) for code in example["graph6"])
    layout = nx.kamada_kawai_layout(first)
    places = np.array([layout[node] for node in range(len(first))])
    right = np.array(example["guess"]) == np.arange(len(first))
    with saved_figure(stem, (9.5, 5.4)) as figure:
        sides = [("Graph 1", first, second), ("Graph 2, in Graph 1's layout", second, first)]
        for panel, (title, graph, other) in zip(figure.subplots(1, 2), sides, strict=True):
            for shared, label, colour in ((True, "edge of both", "0.85"), (False, "edge of one graph only", "0.15")):
                lines = [places[list(edge)] for edge in graph.edges if other.has_edge(*edge) == shared]
                panel.add_collection(LineCollection(lines, colors=colour, linewidths=0.8, label=label, zorder=1))
            panel.scatter(*places[right].T, s=70, color=COLOURS[2], label="matched correctly")
            panel.scatter(*places[~right].T, s=80, color=COLOURS[1], marker="X", label="matched wrongly")
            panel.set(title=title, aspect="equal")
            panel.set_axis_off()
        cut = f"\n{result.scale}" * (result.scale != "full")
        score = f"{right.sum()} of {len(right)} nodes right in the first test pair at noise {example['noise']:g}"
        figure.suptitle(plain(f"{result.row}, {score}{cut}"), fontsize=11)
        figure.legend(*panel.get_legend_handles_labels(), loc="outside lower center", ncols=4)
