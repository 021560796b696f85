"""Kernels of the adaptive ReLU. Each goes through the channels one vector at a time."""

from numpy import intp, ndarray

from holder.kernels.numba.elements import clear_row, read_group, readers, write_gradient
from holder.kernels.numba.lanes import WIDTH, floats, get, ints, load, put, store, where
from holder.kernels.numba.runtime import inlined, kernel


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
    arrays = source, values, edge, mix, base, t, out, codes, keys
    for g in range(first, last):
        start, size = ptr[g], ptr[g + 1] - ptr[g]
        if size > keys.shape[0]:
            return False
        if size == 0:
            for c in range(0, values.shape[1], WIDTH):
                store(out, g, c, get(base, 0, c))
        elif size == 1:  # with a constant size the loops unroll, which pays for the degrees of molecules
            _group(intp(1), g, start, mean, arrays)
        elif size == 2:
            _group(intp(2), g, start, mean, arrays)
        elif size == 3:
            _group(intp(3), g, start, mean, arrays)
        else:
            _group(size, g, start, mean, arrays)
    return True


@inlined
def _group(size: int | intp, g: int, start: int, mean: bool, arrays: tuple) -> None:
    source, values, edge, mix, base, t, out, codes, keys = arrays
    scale = floats(1 / size if mean else 1.0, mix)
    for c in range(0, values.shape[1], WIDTH):
        read_group(keys, values, edge, source, start, size, c)
        low = high = total = get(keys, 0, 0)
        at_low = at_high = count = ints(0)
        for i in range(1, size):
            p = get(keys, i, 0)
            at_low, at_high = where(p < low, ints(i), at_low), where(p < high, at_high, ints(i))
            low, high = where(p < low, p, low), where(p < high, high, p)
            total += p
        threshold, relu = get(t, 0, c) * (high - low), floats(0, mix)
        for i in range(size):
            h = (get(keys, i, 0) - low) - threshold
            relu += where(h > 0, h, 0)
            count += ints(h > 0)
        for i in range(size):
            active = (get(keys, i, 0) - low) - threshold > 0
            store(codes, start + i, c, ints(active) | ints(at_low == i) << 1 | ints(at_high == i) << 2 | count << 3)
        result = get(mix, 0, c) * size + get(mix, 1, c) * low + get(mix, 2, c) * high
        store(out, g, c, get(base, 0, c) + result + get(mix, 3, c) * scale * relu + get(mix, 4, c) * total)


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
    running: ndarray,
) -> None:
    """Fill the gradients of the sources first:last and of their elements, and add those of [mix; t] to `sums`."""
    for s in range(first, last):
        begin, end = readers(source_ptr, s)
        if begin == end:
            clear_row(grad_values, s)
        for reader in range(begin, end):
            e = source_elements[reader] if source_elements.size else reader
            g = index[e]
            scale = floats(1 / (ptr[g + 1] - ptr[g]) if mean else 1.0, mix)
            for c in range(0, values.shape[1], WIDTH):
                p, upstream, code = load(values, s, c), load(grad, g, c), ints(load(codes, e, c))
                if edge.size:
                    p += load(edge, e, c)
                weighted = upstream * p
                put(sums, 0, c, get(sums, 0, c) + upstream)
                put(sums, 4, c, get(sums, 4, c) + weighted)
                is_low, is_high, count = floats(code >> 1 & 1, p), floats(code >> 2 & 1, p), floats(code >> 3, p)
                put(sums, 1, c, get(sums, 1, c) + weighted * is_low)
                put(sums, 2, c, get(sums, 2, c) + weighted * is_high)
                by_t = scale * count * (is_low - is_high)  # the ReLU term is Σ p·slope, and by_t is slope's derivative
                slope = scale * (floats(code & 1, p) - count * is_low) + get(t, 0, c) * by_t
                put(sums, 3, c, get(sums, 3, c) + weighted * slope)
                put(sums, 5, c, get(sums, 5, c) + weighted * by_t * get(mix, 3, c))
                weight = get(mix, 1, c) * is_low + get(mix, 2, c) * is_high + get(mix, 3, c) * slope + get(mix, 4, c)
                write_gradient(
                    upstream * weight, grad_values, grad_edge, running, s, e, c, reader > begin, reader + 1 < end
                )
