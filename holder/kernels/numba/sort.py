"""Kernels of the sorted sum. Each goes through the channels one vector at a time."""

from numpy import intp, ndarray, uint64

from holder.kernels.numba.elements import clear_row, read_group, readers, write_gradient
from holder.kernels.numba.lanes import WIDTH, floats, get, ints, load, put, store, where
from holder.kernels.numba.runtime import inlined, kernel

COUNT_UP_TO = 8  # the largest group that is ranked by comparing all pairs; larger ones go through a sorting network
SELECT_UP_TO = 10  # the most rows of weights from which lanes pick by masks; past it, each channel is looked up alone


@kernel
def forward(
    first: int,
    last: int,
    ptr: ndarray,
    source: ndarray,
    values: ndarray,
    edge: ndarray,
    weights: ndarray,
    base: ndarray,
    offsets: ndarray,
    room: int,
    out: ndarray,
    ranks: ndarray,
    keys: ndarray,
    places: ndarray,
) -> bool:
    """Fill `out` and `ranks` for the groups first:last. False if a group does not fit the scratch space or weights."""
    for g in range(first, last):
        start, size = ptr[g], ptr[g + 1] - ptr[g]
        offset = offsets[g] if offsets.size else 0
        blanks = room - size if room > size else 0
        if size > keys.shape[0] or offset < 0 or offset + size + blanks > weights.shape[0]:
            return False
        group, arrays = (g, start, offset, blanks), (source, values, edge, weights, base, out, ranks, keys)
        # With a constant size the loops unroll, which pays for the degrees of molecules.
        if size == 1:
            _by_counting(intp(1), group, arrays)
        elif size == 2:
            _by_counting(intp(2), group, arrays)
        elif size == 3:
            _by_counting(intp(3), group, arrays)
        elif size <= COUNT_UP_TO:
            _by_counting(size, group, arrays)
        else:
            _by_sorting(size, group, arrays, places)
    return True


@inlined
def _by_counting(size: int | intp, group: tuple, arrays: tuple) -> None:
    (g, start, offset, blanks), (source, values, edge, weights, base, out, ranks, keys) = group, arrays
    for c in range(0, values.shape[1], WIDTH):
        read_group(keys, values, edge, source, start, size, c)
        total = floats(0, weights)
        for i in range(size):
            p, before = get(keys, i, 0), ints(i)
            for j in range(i):
                before = before - ints(p < get(keys, j, 0))
            for j in range(i + 1, size):
                before += ints(p > get(keys, j, 0))
            weight = where(p > 0, get(weights, offset + blanks, c), get(weights, offset, c))
            for k in range(1, size):
                kth = where(p > 0, get(weights, offset + blanks + k, c), get(weights, offset + k, c))
                weight = where(before == k, kth, weight)
            total += weight * p
            store(ranks, start + i, c, before + where(p > 0, ints(blanks), 0))
        store(out, g, c, total + get(base, 0, c))


@inlined
def _by_sorting(size: int, group: tuple, arrays: tuple, places: ndarray) -> None:
    (g, start, offset, blanks), (source, values, edge, weights, base, out, ranks, keys) = group, arrays
    for c in range(0, values.shape[1], WIDTH):
        read_group(keys, values, edge, source, start, size, c)
        _sort(keys, places, size)
        total, early = floats(0, weights), ints(size)  # early: how many come before the blanks
        for k in range(size):
            p = get(keys, k, 0)
            total += where(p > 0, get(weights, offset + blanks + k, c), get(weights, offset + k, c)) * p
            early = early - ints(p > 0)
            for lane in range(WIDTH):  # invert the permutation into places[size:]
                places[uint64(size + places[uint64(k), lane]), lane] = k
        for i in range(size):
            before = get(places, size + i, 0)
            store(ranks, start + i, c, where(before < early, before, before + blanks))
        store(out, g, c, total + get(base, 0, c))


@inlined
def _sort(keys: ndarray, places: ndarray, size: int) -> None:
    """Sort every lane of keys[:size], ties by place, and leave in places[:size] where each came from.

    Batcher's merge exchange (Knuth, TAOCP 5.2.2, algorithm M): its comparisons do not depend on the values, so all
    lanes make them together, and with NaNs the result is still a permutation.
    """
    top = 1
    while 2 * top < size:
        top *= 2
    for i in range(size):
        put(places, i, 0, ints(i))
    p = top
    while p > 0:
        q, phase, gap = top, 0, p
        while gap > 0:
            i = phase
            while i + gap < size:
                a, b = get(keys, i, 0), get(keys, i + gap, 0)
                from_a, from_b = get(places, i, 0), get(places, i + gap, 0)
                # Sums in place of a swap: LLVM makes masked stores of that, which are slow on AMD processors.
                step = from_b - from_a
                step = where(b < a, step, where(b == a, step & step >> 31, 0))
                put(places, i, 0, from_a + step)
                put(places, i + gap, 0, from_b - step)
                put(keys, i, 0, where(b < a, b, a))
                put(keys, i + gap, 0, where(b < a, a, b))
                i += 1
                i += (i & p) ^ phase
            q, phase, gap = q // 2, p, q - p
        p //= 2


@kernel
def backward(
    first: int,
    last: int,
    index: ndarray,
    source_ptr: ndarray,
    source_elements: ndarray,
    values: ndarray,
    edge: ndarray,
    weights: ndarray,
    offsets: ndarray,
    ranks: ndarray,
    grad: ndarray,
    grad_values: ndarray,
    grad_edge: ndarray,
    grad_weights: ndarray,
    rows: ndarray,
) -> None:
    """Fill the gradients of the sources first:last and of their elements, and add to this chunk's `grad_weights`.

    rows[0] is a source's running sum, and rows[1] an element's weights.
    """
    channels = values.shape[1]
    few = not offsets.size and weights.shape[0] <= SELECT_UP_TO
    for s in range(first, last):
        begin, end = readers(source_ptr, s)
        if begin == end:
            clear_row(grad_values, s)
        for reader in range(begin, end):
            e = source_elements[reader] if source_elements.size else reader
            g = index[e]
            offset = offsets[g] if offsets.size else 0
            top = weights.shape[0] - 1 if few else _largest(ranks, e)
            if top >= SELECT_UP_TO:
                for channel in range(uint64(channels)):
                    row = uint64(offset + ranks[uint64(e), channel])
                    value = values[uint64(s), channel]
                    if edge.size:
                        value += edge[uint64(e), channel]
                    rows[1, channel] = weights[row, channel]
                    grad_weights[row, channel] += grad[uint64(g), channel] * value
            for c in range(0, channels, WIDTH):
                upstream, weight = load(grad, g, c), get(rows, 1, c)
                if top < SELECT_UP_TO:
                    p, rank = load(values, s, c), ints(load(ranks, e, c))
                    if edge.size:
                        p += load(edge, e, c)
                    for k in range(top + 1):
                        weight = where(rank == k, get(weights, offset + k, c), weight)
                        share = where(rank == k, upstream * p, 0)
                        put(grad_weights, offset + k, c, get(grad_weights, offset + k, c) + share)
                write_gradient(
                    upstream * weight, grad_values, grad_edge, rows, s, e, c, reader > begin, reader + 1 < end
                )


@inlined
def _largest(ranks: ndarray, e: int) -> int:
    """The largest rank of element e over the channels, or any one that is at least SELECT_UP_TO."""
    top = ranks[uint64(e), 0]
    if top < SELECT_UP_TO:
        for channel in range(uint64(ranks.shape[1])):
            top = max(top, ranks[uint64(e), channel])
    return top
