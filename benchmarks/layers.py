"""Layers and readouts, forward and backward, beside PyG's GCNConv and the padded formula. Times are milliseconds.

Rivals take turns and each one's best step counts. Page faults are much of a CPU step, so each rival runs alone in the
heap, and the last row repeats the comparison with an allocator that keeps freed memory.
"""

import os
import tracemalloc
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor
from torch_geometric.nn import GCNConv

from benchmarks.timing import Options, Row, Step, peak_gpu_megabytes, timed
from holder.kernels.allocator import keep_freed_memory
from holder.kernels.graph import PreparedGraph
from holder.nn.aggr import AdaptiveReLUAggregation, FSWAggregation, SortAggregation
from holder.nn.conv import AdaptConv, FSWConv, SortConv
from tests.padded import sorted_sum

NODES = 30_000
WIDTH = 165
COMBINE = "linear_combination"
PADDING_LIMIT = 2**27  # entries of the padded tensor past which that formula is left out
GROWTH = ("Edges", "SortConv time", "SortConv memory", "AdaptConv time", "AdaptConv memory")

Rival = Callable[[], Step]  # allocates its inputs when it is called, and frees them with its step


@dataclass
class Bench:
    device: torch.device
    nodes: int
    turns: int
    steps: int  # timed in each turn, after one to warm up

    @classmethod
    def of(cls, options: Options) -> "Bench":
        if options.quick:
            return cls(options.device, NODES // 10, 1, 1)
        return cls(options.device, NODES, 2, 10 if options.device.type == "cuda" else 2)

    def rival(self, forward: Callable[[Tensor], Tensor], rows: int, module: torch.nn.Module) -> Rival:
        """Forward and backward on random features, with gradients for them and for the parameters."""

        def prepare() -> Step:
            x = torch.randn(rows, WIDTH, device=self.device, requires_grad=True)
            upstream = torch.randn_like(x)
            inputs = [x, *module.to(self.device).parameters()]
            return lambda: torch.autograd.grad(out := forward(x), inputs, upstream[: len(out)])

        return prepare

    def layer(self, conv: torch.nn.Module, nodes: int, edges: Tensor | PreparedGraph) -> Rival:
        return self.rival(lambda x: conv(x, edges), nodes, conv)

    def times(self, rivals: dict[str, Rival]) -> dict[str, float]:
        """The best step of each rival, in milliseconds."""
        turns = [{name: self._best(rival()) for name, rival in rivals.items()} for _ in range(self.turns)]
        return {name: min(turn[name] for turn in turns) for name in rivals}

    def _best(self, step: Step) -> float:
        timed(step, self.device)
        return 1000 * min(timed(step, self.device) for _ in range(self.steps))

    def memory(self, step: Step) -> float:
        """The most megabytes that a step holds at once: torch's peak, plus on the CPU that of NumPy's scratch space."""
        if self.device.type == "cuda":
            return peak_gpu_megabytes(step, self.device)
        os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # keeps the profiler's own messages out of the report
        tracemalloc.start()
        with torch.autograd.profiler.profile(profile_memory=True) as profile:
            step()
            scratch = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        events = sorted((e.start_ns(), e.nbytes()) for e in profile.kineto_results.events() if e.name() == "[memory]")
        return (int(torch.tensor([size for _, size in events]).cumsum(0).max()) + scratch) / 1e6


def chains(nodes: int, reach: int, neighbours: int) -> Tensor:
    """Undirected edges from each node to about `neighbours` of the `reach` nodes before it."""
    target = torch.arange(nodes).repeat(neighbours)
    source = target - torch.randint(1, reach + 1, target.shape)
    return undirected(source[source >= 0], target[source >= 0])


def hubs(nodes: int, size: int = 1000) -> Tensor:
    """Discussion threads: trees of `size` nodes in which most nodes hang on the first few."""
    target = torch.arange(nodes)
    place = target % size
    source = target - place + (place * torch.rand(nodes) ** 8).long()
    return undirected(source[place > 0], target[place > 0])


def tenfold(nodes: int) -> list[tuple[int, Tensor]]:
    """The nodes and edges of one molecule-like graph, and of ten such graphs with `nodes` in all."""
    tenth = nodes // 10
    copies = torch.cat([chains(tenth, 3, 1) + k * tenth for k in range(10)], dim=1)
    return [(tenth, chains(tenth, 3, 1)), (nodes, copies)]


def undirected(source: Tensor, target: Tensor) -> Tensor:
    """Both directions of each edge, once, sorted by source as datasets store them."""
    return torch.stack([torch.cat([source, target]), torch.cat([target, source])]).unique(dim=1)


def padded(aggregation: SortAggregation, x: Tensor, graph: PreparedGraph) -> Tensor:
    """The aggregation by padding and torch.sort. Like ours, it projects once a node."""
    z = F.linear(aggregation.blank, aggregation.weight)
    weights = aggregation.collapse_weight
    values = F.linear(x, aggregation.weight, -z)
    return sorted_sum(graph, values, None, weights, z * weights.sum(0), None, aggregation.max_size)


def time_layers(bench: Bench, name: str, edge_index: Tensor, pad: bool = True) -> Row:
    nodes, edge_index = bench.nodes, edge_index.to(bench.device)
    graph = PreparedGraph.from_edge_index(edge_index, nodes)
    sort, linear = SortConv(WIDTH, WIDTH, graph.max_size, combine=COMBINE), torch.nn.Linear(WIDTH, WIDTH, bias=False)
    rivals = {
        "GCNConv": bench.layer(GCNConv(WIDTH, WIDTH), nodes, edge_index),
        "SortConv": bench.layer(sort, nodes, edge_index),
        "SortConv, prepared": bench.layer(sort, nodes, graph),
        "AdaptConv": bench.layer(AdaptConv(WIDTH, WIDTH, combine=COMBINE), nodes, edge_index),
        "FSWConv": bench.layer(FSWConv(WIDTH, WIDTH, combine=COMBINE), nodes, edge_index),
        "Linear alone": bench.rival(linear, nodes, linear),
    }
    if pad and nodes * graph.max_size * WIDTH <= PADDING_LIMIT:
        rivals["Padded"] = bench.rival(lambda x: sort.combine(x, padded(sort.aggregation, x, graph)), nodes, sort)
    times = bench.times(rivals)
    ratio = {"SortConv ÷ GCNConv": times["SortConv"] / times["GCNConv"]}
    return {"Graph": name, "Edges": edge_index.size(1), "Largest degree": graph.max_size} | times | ratio


def layers(options: Options) -> Iterator[Row]:
    bench = Bench.of(options)
    molecules = chains(bench.nodes, 3, 1)
    yield time_layers(bench, "molecule-like", molecules)
    yield time_layers(bench, "protein-like", chains(bench.nodes, 12, 2))
    yield time_layers(bench, "hub-heavy", hubs(bench.nodes))
    if options.device.type == "cpu" and keep_freed_memory():
        yield time_layers(bench, "molecule-like, freed memory kept", molecules, pad=False)


def readouts(options: Options) -> Iterator[Row]:
    bench, size, room = Bench.of(options), 150, 444
    graphs = bench.nodes // size
    nodes = PreparedGraph.from_ptr(torch.arange(graphs + 1, device=bench.device) * size)
    sort = SortAggregation(WIDTH, WIDTH, room)
    kinds = {"Sort": sort, "Adapt": AdaptiveReLUAggregation(WIDTH, WIDTH), "FSW": FSWAggregation(WIDTH, WIDTH)}
    rivals = {name: bench.layer(readout, graphs * size, nodes) for name, readout in kinds.items()}
    yield bench.times(rivals | {"Padded": bench.rival(lambda x: padded(sort, x, nodes), graphs * size, sort)})


def grown(bench: Bench, cases: list[tuple[int, Tensor]]) -> Row:
    """The second case over the first, in each of GROWTH."""
    ratios = [cases[1][1].size(1) / cases[0][1].size(1)]
    for kind in ("sort", "adapt"):
        rivals = {}
        for name, (nodes, edge_index) in zip(("small", "large"), cases, strict=True):
            degree = int(edge_index[1].bincount().max())
            options = {"in_channels": WIDTH, "out_channels": WIDTH, "combine": COMBINE}
            conv = SortConv(max_degree=degree, **options) if kind == "sort" else AdaptConv(**options)
            rivals[name] = bench.layer(conv, nodes, edge_index.to(bench.device))
        times = bench.times(rivals)
        ratios += [times["large"] / times["small"], bench.memory(rivals["large"]()) / bench.memory(rivals["small"]())]
    return dict(zip(GROWTH, ratios, strict=True))


def growth(options: Options) -> Iterator[Row]:
    bench = Bench.of(options)
    nodes = bench.nodes
    yield {"Growth": f"{nodes // 10:,} to {nodes:,} nodes"} | grown(bench, tenfold(nodes))
    denser = [(nodes, chains(nodes, 3, 1)), (nodes, chains(nodes, 1000, 10))]
    yield {"Growth": f"degree 2 to 20, {nodes:,} nodes"} | grown(bench, denser)
