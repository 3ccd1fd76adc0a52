"""Byte strings packed end to end: string i is `heap[offsets[i]:offsets[i + 1]]`."""

import numpy as np

from udfs.kernels.compiler import helper, kernel
from udfs.kernels.layouts import Array

MAX_HEAP = 2**31 - 1


@helper
def copy(source: Array, start: int, stop: int, target: Array, at: int) -> int:
    for position in range(stop - start):
        # Unsigned, or Numba checks for a negative index and the loop is not vectorised.
        target[np.uint64(at + position)] = source[np.uint64(start + position)]
    return at + stop - start


@helper
def same(one: Array, start: int, other: Array, other_start: int, length: int) -> bool:
    differences = 0
    for position in range(length):
        differences |= one[np.uint64(start + position)] ^ other[np.uint64(other_start + position)]
    return differences == 0


@kernel
def gather(
    offsets: Array, heap: Array, rows: Array, width: int, first: int, count: int
) -> tuple[Array, Array]:
    """From rows of `width` strings each, `count` strings of each chosen row from `first` on."""
    new_offsets = np.empty(len(rows) * count + 1, np.int32)
    new_offsets[0] = size = 0
    for i in range(len(rows)):
        for field in range(count):
            source = rows[i] * width + first + field
            size += offsets[source + 1] - offsets[source]
            new_offsets[i * count + field + 1] = size
    if size > MAX_HEAP:
        raise OverflowError("a batch holds more than 2 GiB of text")
    new_heap = np.empty(size, np.uint8)
    for i in range(len(rows)):
        source = rows[i] * width + first
        copy(heap, offsets[source], offsets[source + count], new_heap, new_offsets[i * count])
    return new_offsets, new_heap


@kernel
def split(offsets: Array, heap: Array) -> tuple[Array, Array, Array]:
    """Cuts each string into its NUL-terminated parts. Returns each part's owner, and the parts."""
    count = 0
    for byte in heap:
        count += byte == 0
    owners = np.empty(count, np.int32)
    new_offsets = np.zeros(count + 1, np.int32)
    new_heap = np.empty(len(heap) - count, np.uint8)
    part = 0
    for owner in range(len(offsets) - 1):
        for position in range(offsets[owner], offsets[owner + 1]):
            if heap[position]:
                new_heap[position - part] = heap[position]
            else:
                owners[part] = owner
                new_offsets[part + 1] = position - part
                part += 1
    return owners, new_offsets, new_heap
