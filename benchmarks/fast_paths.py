"""What each fast path saves of a training step. One that saves less than 15% wherever it is taken should go.

A path for GPUs is judged by the operations that a step dispatches, since there the host sets the pace.
"""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from unittest import mock

import torch
from torch import nn

from benchmarks.timing import Options, Row, Step, median_seconds
from benchmarks.workloads import WORKLOADS, our_step, training_step
from holder.kernels.allocator import keep_freed_memory
from holder.kernels.graph import PreparedGraph
from holder.nn import SortConv
from holder.nn.weighted_norm import plain_norm
from tests.tape import as_on_a_gpu, count_operations


def declines(*_: object, **__: object) -> None:
    return None


def prepare_anew(edge_index: torch.Tensor, sources: int, targets: int, reverse: bool) -> PreparedGraph:
    return PreparedGraph.from_edge_index(edge_index, sources, targets, reverse=reverse)


# What turns each path off.
TILES = {"holder.kernels.products.suits_tiles": declines}
ROWS = {f"holder.nn.fast.{name}": declines for name in ("finish_rows", "sum_groups")}
STACK = {"holder.nn.fast.run_stack": declines}
TREES = {"holder.nn.fast.run_trees": declines}
OUTSIDE = {"holder.nn.fast.run_esan": declines}
RECENT = {"holder.nn.conv.prepare": prepare_anew}
FACTORED = {"holder.nn.blocks.layer.Layer._encode": lambda layer, edge_attr: layer.edge_encoder(edge_attr)}
NORM = {"holder.nn.norm.weighted_norm": plain_norm}


def without(replacements: dict[str, object], step: Step) -> Step:
    def run() -> None:
        with ExitStack() as stack:
            for target, replacement in replacements.items():
                stack.enter_context(mock.patch(target, replacement))
            step()

    return run


def recipe_step(workload_name: str, model: str, options: Options) -> Step:
    workload = WORKLOADS[workload_name]
    return our_step(workload.models[model](), workload.store(workload.one_batch(options.quick)))


def own_loop_step(options: Options) -> Step:
    """Five layers in a user's own loop, which has a new edge_index in each step."""
    workload = WORKLOADS["NCI1"]
    batch = workload.collate(workload.one_batch(options.quick))
    layers = nn.ModuleList(SortConv(width, 32, 4) for width in (37, 32, 32, 32, 32))

    def forward() -> torch.Tensor:
        x, edge_index = batch.x, batch.edge_index.clone()
        for layer in layers:
            x = layer(x, edge_index)
        return x

    return training_step(layers, forward)


def measure(options: Options) -> Iterator[Row]:
    keep_freed_memory()

    def row(path: str, step: str, unit: str, fast: float, plain: float) -> Row:
        saved = f"{1 - fast / plain:.0%}"
        return {"Fast path": path, "Step": step, "In": unit, "With": fast, "Without": plain, "Saves": saved}

    def time(path: str, name: str, step: Step, switch: dict[str, object]) -> Row:
        seconds = median_seconds({"with": step, "without": without(switch, step)}, options, 1)
        return row(path, name, "ms", 1e3 * seconds["with"], 1e3 * seconds["without"])

    def count(path: str, name: str, step: Step, switch: dict[str, object]) -> Row:
        with as_on_a_gpu():
            return row(path, name, "operations on a GPU", *map(count_operations, (step, without(switch, step))))

    build = partial(recipe_step, options=options)
    peptides, nci1 = build("peptides-func", "Sort 4×165"), build("NCI1", "Sort 5×64")
    zinc = build("ZINC", "DS-Sort 5×50, ego")
    yield time("Tiled products", "Sort, peptides", peptides, TILES)
    yield time("Row kernels", "Sort, peptides", peptides, ROWS)
    yield time("Row kernels", "DS-GIN, ZINC", build("ZINC", "DS-GIN 4×64, ego"), ROWS)
    yield time("Whole layers", "Sort, NCI1", nci1, STACK)
    yield time("Whole layers", "Adapt, NCI1", build("NCI1", "Adapt 5×32"), STACK)
    yield time("Shared trees", "DS-Sort, ZINC", zinc, TREES)
    yield time("One row outside the ego nets", "DS-Sort, ZINC, no shared trees", without(TREES, zinc), OUTSIDE)
    yield time("Projected edge tables", "DS-Sort, ZINC", zinc, FACTORED)
    yield time("Recent edge lists", "5 SortConv of width 32, NCI1", own_loop_step(options), RECENT)
    yield count("Recent edge lists", "5 SortConv of width 32, NCI1", own_loop_step(options), RECENT)
    yield count("The blank as a node", "Sort, NCI1", nci1, STACK)
    with mock.patch("holder.nn.fast.models.SHARE_ON_GPU_FROM", 0):
        yield count("Fused weighted norm", "DS-Sort, ZINC", zinc, NORM)
