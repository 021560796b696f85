"""Compile every Triton kernel for the A40 and the H100, which needs no GPU, and print what was built as JSON."""

import json
import re

import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from triton.runtime.jit import mangle_type

from holder.kernels.graph import PreparedGraph
from holder.kernels.triton import adapt, sort, sort_gradients, tiles


def build(architecture, dtype, with_options, sizes):
    """Run the real launchers on CPU tensors, with each launch turned into a compilation."""
    built = []

    def compile_instead(function, count, values, *arguments, **constants):
        bound = dict(zip(function.arg_names, (count, values.size(1), values, *arguments), strict=False))
        fixed = {name: constants.pop(name) for name in function.arg_names if name not in bound}
        signature = {name: mangle_type(value) for name, value in bound.items()} | dict.fromkeys(fixed, "constexpr")
        fixed |= {name: None for name, value in bound.items() if value is None}
        target = GPUTarget("cuda", architecture, 32)
        code = triton.compile(ASTSource(function, signature, fixed), target=target, options=constants).asm
        built.append(
            {
                "name": function.__name__,
                "target": re.search(r"\.target sm_(\d+)", code["ptx"])[1],
                "bytes": len(code["cubin"]),
                "atomics": bool(re.search(r"\b(atom|red)\.", code["ptx"])),
            }
        )

    tiles.launch = compile_instead
    for size in sizes:
        rows = torch.arange(size)
        graph = PreparedGraph.from_edge_index(torch.stack([rows, 0 * rows]), size, 1)
        values, table, vector = torch.zeros(size, 3, dtype=dtype), torch.zeros(size, 3), torch.zeros(3)
        edge, offsets = (values, rows[:1]) if with_options else (None, None)
        if not with_options:
            graph = PreparedGraph.from_index(graph.index, 1)
        out, ranks = sort.sort_forward(graph, values, edge, table, vector, offsets, size)
        sort_gradients.sort_backward(graph, values, edge, table, offsets, ranks, out)
        out, codes = adapt.adapt_forward(graph, values, edge, table, vector, vector, True)
        adapt.adapt_backward(graph, values, edge, table, vector, True, codes, out)
    return built


if __name__ == "__main__":
    print(json.dumps({"86": build(86, torch.bfloat16, True, [4, 40]), "90": build(90, torch.float32, False, [8, 40])}))
