"""Drawings of graphs and of exponent fits, for the audit's page and the paper's figures."""

from collections.abc import Mapping, Sequence

import networkx as nx
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from torch_geometric.data import Data

from holder.distances.graphs import node_features
from holder.stability.exponents import Exponent
from holder.support.plots import COLOURS, MARKERS, plain

MOST_NODES = 400


def draw_pair(axes: Sequence[Axes], pair: Sequence[Data]) -> None:
    """Two graphs side by side. Nodes with equal features have one colour, which repeats after eight."""
    x, _ = node_features(pair)
    _, kinds, counts = np.unique(x, axis=0, return_inverse=True, return_counts=True)
    colours = np.array(COLOURS)[((-counts).argsort(kind="stable").argsort()[kinds.ravel()] - 1) % len(COLOURS)]
    for ax, graph, own in zip(axes, pair, np.split(colours, [pair[0].num_nodes or 0]), strict=True):
        ax.axis("off")
        if not 0 < len(own) <= MOST_NODES:
            ax.text(0.5, 0.5, f"{len(own):,} nodes: not drawn", ha="center", transform=ax.transAxes)
            continue
        network = as_network(graph)
        connected = nx.is_connected(network)
        places = nx.kamada_kawai_layout(network) if connected else nx.spring_layout(network, seed=0)
        draw_network(ax, network, places, own.tolist(), size=float(np.clip(1800 / len(own), 8, 70)))
        ax.set_aspect("equal", adjustable="datalim")


def as_network(graph: Data) -> nx.Graph:
    network = nx.empty_graph(graph.num_nodes or 0)
    network.add_edges_from([] if graph.edge_index is None else graph.edge_index.T.tolist())
    return network


def draw_network(ax: Axes, network: nx.Graph, places: Mapping, colours: Sequence[str], size: float) -> None:
    lines = [(places[u], places[v]) for u, v in network.edges]
    ax.add_collection(LineCollection(lines, colors="#555555", linewidths=0.9, zorder=1))
    points = np.array([places[node] for node in network])
    ax.scatter(points[:, 0], points[:, 1], s=size, c=colours, edgecolors="white", linewidths=0.5, zorder=2)
    ax.margins(0.08)


def draw_fit(ax: Axes, exponent: Exponent, label: str, style: int) -> None:
    """The points of a fit on log axes. Those at rounding noise are hollow, and drawn at no less than that noise."""
    distances, kept = np.array(exponent.distances), np.array(exponent.kept)
    gaps = np.maximum(exponent.gaps, exponent.noise)
    look = {"color": COLOURS[style % len(COLOURS)], "marker": MARKERS[style % len(MARKERS)], "markersize": 4}
    ax.loglog(distances[kept], gaps[kept], label=plain(label), linewidth=1, **look)
    ax.loglog(distances[~kept], gaps[~kept], linestyle="", markerfacecolor="none", **look)
