"""Drawings of graphs and of exponent fits, for the audit's page."""

from collections.abc import Mapping, Sequence

import networkx as nx
import numpy as np
from matplotlib.axes import Axes
from torch_geometric.data import Data

from holder.distances.graphs import feature_rows, node_features
from holder.stability.exponents import Exponent
from holder.support.plots import COLOURS, MARKERS, plain

MOST_NODES = 400
_MOST_LETTERED = 45


def draw_pair(axes: Sequence[Axes], pair: Sequence[Data], symbols: Mapping[int, str] | None = None) -> None:
    """Two graphs side by side. Equal features have one colour, on nodes and on edges, which repeats after eight.

    `symbols` gives what to write on a node, by its first feature.
    """
    x, _ = node_features(pair)
    node_colours = np.split(_colours(x), [pair[0].num_nodes or 0])
    tables = [feature_rows(graph, "edge_attr", graph.num_edges, place) for place, graph in enumerate(pair)]
    edge_colours = iter(_colours(np.concatenate([t for t in tables if t is not None] or [np.zeros((0, 1))])).tolist())
    for ax, graph, own, table in zip(axes, pair, node_colours, tables, strict=True):
        ax.axis("off")
        network = nx.empty_graph(len(own))
        network.add_edges_from([] if graph.edge_index is None else graph.edge_index.T.tolist())
        for ends in [] if table is None else graph.edge_index.T.tolist():
            network.edges[ends]["colour"] = next(edge_colours)
        if not 0 < len(own) <= MOST_NODES:
            ax.text(0.5, 0.5, f"{len(own):,} nodes: not drawn", ha="center", transform=ax.transAxes)
            continue
        connected = nx.is_connected(network)
        places = nx.kamada_kawai_layout(network) if connected else nx.spring_layout(network, seed=0)
        lettered = bool(symbols) and len(own) <= _MOST_LETTERED
        size = float(np.clip(2400 / len(own), 70, 130) if lettered else np.clip(1800 / len(own), 8, 70))
        lines = [colour for _, _, colour in network.edges(data="colour", default="#555555")]
        nx.draw_networkx_edges(network, places, ax=ax, edge_color=lines, width=0.9 if table is None else 1.6)
        across, up = np.array([places[node] for node in network]).T
        ax.scatter(across, up, s=size, c=own, edgecolors="white", linewidths=0.5, clip_on=False)
        if symbols and lettered:
            letters = {node: plain(symbols.get(code, "")) for node, code in enumerate(graph.x[:, 0].tolist())}
            nx.draw_networkx_labels(network, places, letters, ax=ax, font_color="white", font_size=0.65 * size**0.5)
        ax.margins(0.12)
        ax.set_aspect("equal", adjustable="box")


def _colours(rows: np.ndarray) -> np.ndarray:
    """A colour for each row: grey for the commonest, and then the palette in order."""
    _, kinds, counts = np.unique(rows, axis=0, return_inverse=True, return_counts=True)
    return np.array(COLOURS)[((-counts).argsort(kind="stable").argsort()[kinds.ravel()] - 1) % len(COLOURS)]


def draw_fit(ax: Axes, exponent: Exponent, label: str, style: int) -> None:
    """The points of a fit on log axes. Those at rounding noise are hollow, and drawn at no less than that noise."""
    distances, kept = np.array(exponent.distances), np.array(exponent.kept)
    gaps = np.maximum(exponent.gaps, exponent.noise)
    look = {"color": COLOURS[style % len(COLOURS)], "marker": MARKERS[style % len(MARKERS)], "markersize": 4}
    ax.loglog(distances[kept], gaps[kept], label=plain(label), linewidth=1, **look)
    ax.loglog(distances[~kept], gaps[~kept], linestyle="", markerfacecolor="none", **look)
