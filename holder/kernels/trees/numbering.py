"""Kernels that number things by first appearance. They are exact: a hash only says where to look for an equal."""

from numpy import ndarray, uint64

from holder.kernels.numba.runtime import inlined, kernel

LABEL_BITS = 32


@inlined
def _mixed(state: uint64, word: int) -> uint64:
    product = (state ^ uint64(word)) * uint64(0x9E3779B97F4A7C15)
    return product ^ (product >> uint64(29))


@kernel
def number_lists(heads: ndarray, ptr: ndarray, words: ndarray, table: ndarray, numbers: ndarray, first: ndarray) -> int:
    """Number the lists (heads[i], words[ptr[i]:ptr[i + 1]]), note the first of each number, and give their count.

    `table` is full of −1, and its size is a power of two above the number of lists.
    """
    count, mask = 0, uint64(table.size - 1)
    for i in range(heads.size):
        start, size = ptr[i], ptr[i + 1] - ptr[i]
        state = _mixed(uint64(size) << uint64(LABEL_BITS), heads[i])
        for k in range(size):
            state = _mixed(state, words[uint64(start + k)])
        place = _mixed(state, 0) & mask
        while True:
            j = table[place]
            if j < 0:
                table[place], numbers[i], first[count] = i, count, i
                count += 1
                break
            other = ptr[uint64(j)]
            equal = heads[uint64(j)] == heads[i] and ptr[uint64(j + 1)] - other == size
            for k in range(size if equal else 0):
                equal &= words[uint64(other + k)] == words[uint64(start + k)]
            if equal:
                numbers[i] = numbers[uint64(j)]
                break
            place = (place + uint64(1)) & mask
    return count


@kernel
def sorted_messages(ptr: ndarray, source: ndarray, colours: ndarray, labels: ndarray, words: ndarray) -> None:
    """For each node, its edges as words (the source's colour, the edge's label), ascending. Shell's sort."""
    for e in range(source.size):
        words[e] = colours[uint64(source[e])] << LABEL_BITS | labels[e]
    for i in range(ptr.size - 1):
        start, end, gap = ptr[i], ptr[i + 1], 1
        while 9 * gap < end - start:
            gap = 3 * gap + 1
        while gap > 0:
            for e in range(start + gap, end):
                word, place = words[uint64(e)], e
                while place - gap >= start and words[uint64(place - gap)] > word:
                    words[uint64(place)] = words[uint64(place - gap)]
                    place -= gap
                words[uint64(place)] = word
            gap //= 3


@kernel
def copy_lists(chosen: ndarray, ptr: ndarray, words: ndarray, out: ndarray) -> None:
    """Lay the chosen lists end to end."""
    place = 0
    for i in chosen:
        for e in range(ptr[uint64(i)], ptr[uint64(i + 1)]):
            out[uint64(place)] = words[uint64(e)]
            place += 1


@kernel
def prepare(ptr: ndarray, source: ndarray, index: ndarray, source_ptr: ndarray, source_elements: ndarray) -> None:
    """Fill the rest of a prepared graph, with a counting sort. `source_ptr` is zeros, with one entry to spare."""
    for group in range(ptr.size - 1):
        for e in range(ptr[group], ptr[group + 1]):
            index[uint64(e)] = group
    for s in source:
        source_ptr[uint64(s + 2)] += 1
    for s in range(2, source_ptr.size):
        source_ptr[s] += source_ptr[s - 1]
    for e in range(source.size):
        after = uint64(source[e] + 1)
        source_elements[uint64(source_ptr[after])] = e
        source_ptr[after] += 1
