"""Time the layers, forward and backward, beside PyG's GCNConv and the padded formula. Prints Markdown.

    python scripts/bench.py [--device cuda] [--threads 1 2] [--quick]

Rivals take turns within one run and each one's best step counts. One thread is timed by the process's CPU clock, which
a busy machine disturbs less; more threads and GPUs by the wall clock. Page faults are much of a CPU step, so each rival
runs alone in the heap, and the last tables repeat the comparison with an allocator that keeps freed memory.
"""

import argparse
import itertools
import os
import platform
import sys
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # keeps the profiler's own messages out of the report
sys.path.insert(0, str(Path(__file__).resolve().parents[1]))  # it must also run where nothing is installed

import torch
import torch.nn.functional as F
from torch import Tensor
from torch_geometric.nn import GCNConv

from holder.kernels import reference
from holder.kernels.allocator import keep_freed_memory
from holder.kernels.dispatch import backend_name
from holder.kernels.graph import PreparedGraph
from holder.nn.aggr import AdaptiveReLUAggregation, FSWAggregation, SortAggregation
from holder.nn.conv import AdaptConv, FSWConv, SortConv

NODES = 30_000
WIDTH = 165
COMBINE = "linear_combination"
PADDING_LIMIT = 2**27  # entries of the padded tensor past which that formula is left out
GROWTH = ("Edges", "SortConv time", "SortConv memory", "AdaptConv time", "AdaptConv memory")

Step = Callable[[], object]
Rival = Callable[[], Step]  # allocates its inputs when it is called, and frees them with its step


@dataclass
class Bench:
    device: torch.device
    turns: int
    steps: int  # timed in each turn, after one to warm up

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
        on_gpu = self.device.type == "cuda"
        clock = time.perf_counter if on_gpu or torch.get_num_threads() > 1 else time.process_time
        ends = []
        for _ in range(self.steps + 1):
            step()
            if on_gpu:
                torch.cuda.synchronize()
            ends.append(clock())
        return 1000 * min(end - start for start, end in itertools.pairwise(ends))

    def memory(self, step: Step) -> float:
        """The most megabytes that a step holds at once: torch's peak, plus on the CPU that of NumPy's scratch space."""
        if self.device.type == "cuda":
            torch.cuda.reset_peak_memory_stats()
            before = torch.cuda.memory_allocated()
            step()
            return (torch.cuda.max_memory_allocated() - before) / 1e6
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
    return reference.sorted_sum(graph, values, None, weights, z * weights.sum(0), None, aggregation.max_size)


def time_layers(bench: Bench, nodes: int, edge_index: Tensor, pad: bool = True) -> dict[str, float]:
    edge_index = edge_index.to(bench.device)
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
    return bench.times(rivals)


def time_readouts(bench: Bench, graphs: int, size: int = 150, room: int = 444) -> dict[str, float]:
    nodes = PreparedGraph.from_ptr(torch.arange(graphs + 1, device=bench.device) * size)
    sort = SortAggregation(WIDTH, WIDTH, room)
    readouts = {"Sort": sort, "Adapt": AdaptiveReLUAggregation(WIDTH, WIDTH), "FSW": FSWAggregation(WIDTH, WIDTH)}
    rivals = {name: bench.layer(readout, graphs * size, nodes) for name, readout in readouts.items()}
    return bench.times(rivals | {"Padded": bench.rival(lambda x: padded(sort, x, nodes), graphs * size, sort)})


def growth(bench: Bench, cases: list[tuple[int, Tensor]]) -> list[float]:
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
    return ratios


def table(header: list[str], rows: list[list]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in row) + " |")
    print(flush=True)


def report(bench: Bench, nodes: int) -> None:
    torch.manual_seed(0)
    graphs = {"molecule-like": chains(nodes, 3, 1), "protein-like": chains(nodes, 12, 2), "hub-heavy": hubs(nodes)}
    layers = {name: time_layers(bench, nodes, edges) for name, edges in graphs.items()}
    columns = list(layers["molecule-like"])
    rows = [
        [
            name,
            f"{edges.size(1):,}",
            int(edges[1].bincount().max()),
            *(layers[name].get(c, "too large") for c in columns),
        ]
        for name, edges in graphs.items()
    ]
    print(f"One layer on {nodes:,} nodes, in ms. All but 'prepared' and 'Padded' start from a plain edge_index.\n")
    table(["Graph", "Edges", "Largest degree", *columns], rows)

    readouts = time_readouts(bench, nodes // 150)
    print(f"Readout of {nodes // 150} graphs of 150 nodes, in ms. Sort and Padded have room for 444.\n")
    table(list(readouts), [list(readouts.values())])

    molecules = graphs["molecule-like"]
    grown = {
        f"{nodes // 10:,} to {nodes:,} nodes": growth(bench, tenfold(nodes)),
        f"degree 2 to 20, {nodes:,} nodes": growth(bench, [(nodes, molecules), (nodes, chains(nodes, 1000, 10))]),
    }
    print("Growth, as ratios.\n")
    table(["Growth", *GROWTH], [[name, *ratios] for name, ratios in grown.items()])

    layer = layers["molecule-like"]
    targets = [
        ("SortConv / GCNConv, molecule-like", layer["SortConv"] / layer["GCNConv"], 0.7),
        ("SortConv / padded, molecule-like", layer["SortConv"] / layer["Padded"], 1 / 6),
        ("AdaptConv / GCNConv, molecule-like", layer["AdaptConv"] / layer["GCNConv"], 0.8),
        ("Sort readout / padded", readouts["Sort"] / readouts["Padded"], 0.2),
        ("Ten times the edges: time, worst case", max(r[k] for r in grown.values() for k in (1, 3)), 12.0),
        ("Ten times the edges: memory, worst case", max(r[k] for r in grown.values() for k in (2, 4)), 12.0),
    ]
    print(f"Targets, which are set for a CPU at {NODES:,} nodes.\n")
    met = {True: "yes", False: "NO"} if nodes == NODES and bench.device.type == "cpu" else {}
    rows = [[name, f"{ratio:.3g}", f"{most:.3g}", met.get(ratio <= most, "-")] for name, ratio, most in targets]
    table(["Ratio", "Measured", "At most", "Met"], rows)


def report_without_page_faults(bench: Bench, nodes: int, thread_counts: list[int]) -> None:
    print("## With freed memory kept\n\nThe molecule-like layer again, in ms, after `keep_freed_memory()`.\n")
    torch.manual_seed(0)
    edges, rows, grown = chains(nodes, 3, 1), [], []
    for threads in thread_counts:
        torch.set_num_threads(threads)
        times = time_layers(bench, nodes, edges, pad=False)
        ratios = {f"{name} / GCNConv": times[name] / times["GCNConv"] for name in ("SortConv", "AdaptConv")}
        rows.append({"Threads": threads} | times | ratios)
        grown.append([threads, *growth(bench, tenfold(nodes))])
    table(list(rows[0]), [list(row.values()) for row in rows])
    print(f"Growth from {nodes // 10:,} to {nodes:,} nodes, as ratios.\n")
    table(["Threads", *GROWTH], grown)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2], help="CPU thread counts to run in turn")
    parser.add_argument("--quick", action="store_true", help="3,000 nodes and one step: a check that it runs")
    args = parser.parse_args()
    if args.device == "cuda" and not torch.cuda.is_available():
        parser.error("torch sees no CUDA device.")
    on_gpu = args.device == "cuda"
    turns, steps = (1, 1) if args.quick else (2, 10) if on_gpu else (2, 2)
    bench, nodes = Bench(torch.device(args.device), turns, steps), NODES // 10 if args.quick else NODES
    hardware = torch.cuda.get_device_name() if on_gpu else f"{platform.machine()} CPU"
    print(f"# Layer benchmark{' (quick: not the full size)' if args.quick else ''}\n")
    print(
        f"{hardware}, torch {torch.__version__}, {backend_name(bench.device)} back end, float32, width {WIDTH}, ",
        end="",
    )
    print(f"combine `{COMBINE}`. Forward and backward, best of {turns * steps}.\n")
    for threads in args.threads[:1] if on_gpu else args.threads:
        torch.set_num_threads(threads)
        print("## On the GPU\n" if on_gpu else f"## {threads} thread{'s' * (threads > 1)}\n")
        report(bench, nodes)
    if not on_gpu and keep_freed_memory():
        report_without_page_faults(bench, nodes, args.threads)


if __name__ == "__main__":
    main()
