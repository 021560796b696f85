"""The methods of alignment and the sizes that they take. It loads no torch, so that a refusal comes at once."""

import math

from holder.data.user.readers.network import Network
from holder.support.errors import HolderError, check_choice
from holder.support.resources import require_memory

METHODS = ("auto", "degree_profiles", "belief", "convex", "centre")
MAX_NODES = 5000
MAX_EDGE_PAIRS = 10**8  # of belief propagation: edges of A × edges of B
_AUTO_EDGE_PAIRS = 2 * 10**7
_TAKE_A_PART = "Align a part of the graphs, such as a component or a k-core."
_MATRICES = 16  # n × n float64 matrices that are alive at once
_LOADING_SECONDS = 4  # of torch and numba


def check_method(method: str, *, with_model: bool) -> None:
    check_choice("method", method, METHODS)
    if with_model and method != "auto":
        raise HolderError(f"A model and the method {method!r} are two ways to start. Give only one of them.")


def check_nodes(count: int, graph: object = "a graph") -> None:
    if count > MAX_NODES:
        raise HolderError(
            f"Alignment takes n³ time, so it is limited to {MAX_NODES:,} nodes, not {count:,} or more, as {graph} has. "
            + _TAKE_A_PART
        )


def check_size(source: Network, target: Network, method: str = "auto") -> int:
    """The larger node count, if the graphs are within the limits."""
    n = max(len(source.names), len(target.names))
    check_nodes(n)
    edges = source.edges.shape[1], target.edges.shape[1]
    if method == "belief" and edges[0] * edges[1] > MAX_EDGE_PAIRS:
        raise HolderError(
            f"Belief propagation passes messages for each pair of edges, so it is limited to {MAX_EDGE_PAIRS:,} "
            f"pairs, not {edges[0]:,} × {edges[1]:,}. Use --method convex."
        )
    require_memory(8.0 * _MATRICES * n * n, f"Aligning graphs of {n:,} nodes", _TAKE_A_PART)
    if _uses_belief(method, n, *edges):
        needed = 8.0 * _MATRICES * n * n + 32.0 * edges[0] * edges[1]
        require_memory(needed, "Belief propagation on these graphs", "Use --method convex.")
    return n


def longest_step(source: Network, target: Network, method: str) -> float:
    """About the most seconds that a search works without a look at the clock, on one core of a recent CPU."""
    n, edges = max(len(source.names), len(target.names)), (source.edges.shape[1], target.edges.shape[1])
    seconds = 1.5e-7 * n * n + 2e-9 * n * sum(edges)
    return seconds + 1.5e-7 * (n * n + edges[0] * edges[1]) if _uses_belief(method, n, *edges) else seconds


def check_time(limit: float, steps: float) -> None:
    """Refuse a limit that leaves no room for `steps` seconds of work that cannot be stopped. One second is let pass."""
    if steps > 1 and limit < (needed := math.ceil(_LOADING_SECONDS + steps)):
        raise HolderError(
            f"--time-limit {limit:g} cannot be kept: on graphs of this size, the steps that cannot be stopped take "
            f"about {needed:,} s. Give at least that, or align a part of the graphs."
        )


def _uses_belief(method: str, nodes: int, edges: int, other_edges: int) -> bool:
    return method == "belief" or (method == "auto" and suits_belief(nodes, edges, other_edges))


def suits_belief(nodes: int, edges: int, other_edges: int) -> bool:
    """Whether "auto" tries belief propagation. Above a mean degree of 4, a pair of edges costs more and helps less."""
    degree = (edges + other_edges) / nodes
    return edges * other_edges * max(1, degree / 4) ** 2 <= _AUTO_EDGE_PAIRS
