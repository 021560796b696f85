"""Kernels of the adaptive ReLU. Each goes through the channels one vector at a time."""

from numpy import ndarray

from holder.kernels.numba.elements import read_group, readers
from holder.kernels.numba.lanes import WIDTH, floats, get, ints, load, put, store, where
from holder.kernels.numba.runtime import kernel


@kernel
def forward(
    first: int,
    last: int,
    ptr: ndarray,
    source: ndarray,
    values: ndarray,
    edge: ndarray,
    mix: ndarray,
    base: ndarray,
    t: ndarray,
    mean: bool,
    out: ndarray,
    codes: ndarray,
    keys: ndarray,
) -> bool:
    """Fill `out` and `codes` for the groups first:last. False if a group does not fit the scratch space."""
    for g in range(first, last):
        start, size = ptr[g], ptr[g + 1] - ptr[g]
        if size > keys.shape[0]:
            return False
        scale = floats(1 / size if mean else 1.0, mix)
        for c in range(0, values.shape[1], WIDTH):
            if size == 0:
                store(out, g, c, load(base, 0, c))
                continue
            read_group(keys, values, edge, source, start, size, c)
            low = high = total = get(keys, 0, 0)
            at_low = at_high = count = ints(0)
            for i in range(1, size):
                p = get(keys, i, 0)
                at_low, at_high = where(p < low, ints(i), at_low), where(p < high, at_high, ints(i))
                low, high = where(p < low, p, low), where(p < high, high, p)
                total += p
            threshold, relu = load(t, 0, c) * (high - low), floats(0, mix)
            for i in range(size):
                h = (get(keys, i, 0) - low) - threshold
                relu += where(h > 0, h, 0)
                count += ints(h > 0)
            for i in range(size):
                active = (get(keys, i, 0) - low) - threshold > 0
                code = ints(active) | ints(at_low == i) << 1 | ints(at_high == i) << 2 | count << 3
                store(codes, start + i, c, code)
            result = load(mix, 0, c) * size + load(mix, 1, c) * low + load(mix, 2, c) * high
            store(out, g, c, load(base, 0, c) + result + load(mix, 3, c) * scale * relu + load(mix, 4, c) * total)
    return True


@kernel
def backward(
    first: int,
    last: int,
    ptr: ndarray,
    index: ndarray,
    source_ptr: ndarray,
    source_elements: ndarray,
    values: ndarray,
    edge: ndarray,
    mix: ndarray,
    t: ndarray,
    mean: bool,
    codes: ndarray,
    grad: ndarray,
    grad_values: ndarray,
    grad_edge: ndarray,
    sums: ndarray,
) -> None:
    """Fill the gradients of the sources first:last and of their elements, and add those of [mix; t] to `sums`."""
    for s in range(first, last):
        begin, end = readers(source_ptr, s)
        for c in range(0, values.shape[1], WIDTH):
            total = floats(0, mix)
            for reader in range(begin, end):
                e = source_elements[reader] if source_elements.size else reader
                g = index[e]
                p, upstream, code = load(values, s, c), load(grad, g, c), ints(load(codes, e, c))
                if edge.size:
                    p += load(edge, e, c)
                active, is_low, is_high = floats(code & 1, mix), floats(code >> 1 & 1, mix), floats(code >> 2 & 1, mix)
                count, scale = floats(code >> 3, mix), floats(1 / (ptr[g + 1] - ptr[g]) if mean else 1.0, mix)
                by_t = scale * count * (is_low - is_high)  # the ReLU term is Σ p·slope, and by_t is slope's derivative
                slope = scale * (active - count * is_low) + load(t, 0, c) * by_t
                weight = load(mix, 1, c) * is_low + load(mix, 2, c) * is_high + load(mix, 3, c) * slope
                grad_p, weighted = upstream * (weight + load(mix, 4, c)), upstream * p
                total += grad_p
                if edge.size:
                    store(grad_edge, e, c, grad_p)
                put(sums, 0, c, get(sums, 0, c) + upstream)
                put(sums, 1, c, get(sums, 1, c) + weighted * is_low)
                put(sums, 2, c, get(sums, 2, c) + weighted * is_high)
                put(sums, 3, c, get(sums, 3, c) + weighted * slope)
                put(sums, 4, c, get(sums, 4, c) + weighted)
                put(sums, 5, c, get(sums, 5, c) + weighted * by_t * load(mix, 3, c))
            store(grad_values, s, c, total)
