"""Which code multiplies a tall matrix. It follows from the processor and the shapes, so a run repeats bit for bit.

torch sends float32 products to MKL, which uses its best code only on Intel's processors. On AMD's, oneDNN is fastest
with AVX-512, and our tiles with AVX2 alone. docs/performance.md has the rates.

Each of the modules `blocks`, `onednn` and `tiles` has these two functions:

    products(inputs, weights, bias)         bias + Σ input·weightᵀ
    parameter_gradients(grad, x, biased)    gradᵀ·x, and the sum of grad's rows if `biased`
"""

from collections.abc import Mapping
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any

import torch

from holder.kernels.dispatch import backend_name
from holder.kernels.products import blocks, onednn

LEAST_WORK = 3 * 2**23  # rows × inputs × outputs; below it, oneDNN and the tiles take too long to prepare
LEAST_WIDTH = 32
MOST_TILED = 2**17  # entries of a weight; the tiles keep all of it in the second cache
BLOCKS_FROM = 4


def library_for(rows: int, outputs: int, inputs: int, dtype: torch.dtype) -> ModuleType | None:
    """The module for such a product and its gradients, or None where torch's own call is best."""
    if dtype == torch.float32 and _is_large(rows, outputs, inputs):
        name = preferred_here()
        if name == "onednn" and inputs >= LEAST_WIDTH and torch.backends.mkldnn.enabled and onednn.is_available():
            return onednn
        if name == "tiles" and outputs * inputs <= MOST_TILED and backend_name("cpu") == "numba":
            return import_module("holder.kernels.products.tiles")
    return blocks if outputs and inputs and rows >= BLOCKS_FROM * blocks.block_rows(outputs) else None


def _is_large(rows: int, outputs: int, inputs: int) -> bool:
    """With few inputs, the time goes into moving the outputs."""
    return inputs > 0 and min(rows, outputs) >= LEAST_WIDTH and rows * outputs * max(inputs, LEAST_WIDTH) >= LEAST_WORK


def preferred_on(processor: Mapping[str, Any]) -> str:
    """The fastest module on a processor with these `torch.cpu.get_capabilities()`."""
    if not all(map(processor.get, ("sse4a", "avx2", "fma3"))):  # only AMD's processors have SSE4a
        return "blocks"
    return "onednn" if processor.get("avx512_f") else "tiles"


@cache
def preferred_here() -> str:
    return preferred_on(torch.cpu.get_capabilities() if hasattr(torch.cpu, "get_capabilities") else {})
