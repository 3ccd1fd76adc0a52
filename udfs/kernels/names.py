"""An open-addressing index from text to a dense number. A slot holds that number plus one."""

import numpy as np

from udfs.kernels.compiler import helper, int64, kernel
from udfs.kernels.hashing import hash_text
from udfs.kernels.layouts import Array
from udfs.kernels.texts import copy, same


@helper
def _slot_of(slots: Array, offsets: Array, heap: Array, text: Array, start: int, stop: int) -> int:
    mask = len(slots) - 1
    slot = hash_text(text, start, stop) & mask
    while slots[slot]:
        begin, end = int64(offsets[slots[slot] - 1]), int64(offsets[slots[slot]])
        if end - begin == stop - start and same(heap, begin, text, int64(start), end - begin):
            break
        slot = (slot + 1) & mask
    return slot


@kernel
def number(
    slots: Array, offsets: Array, heap: Array, count: int, ends: Array, text: Array, add: bool
) -> tuple[Array, int]:
    """Each string's number (-1 if unknown, unless `add`), and the new count of names."""
    numbers = np.empty(len(ends) - 1, np.int32)
    for i in range(len(numbers)):
        slot = _slot_of(slots, offsets, heap, text, ends[i], ends[i + 1])
        if add and not slots[slot]:
            offsets[count + 1] = copy(text, ends[i], ends[i + 1], heap, offsets[count])
            count += 1
            slots[slot] = count
        numbers[i] = slots[slot] - 1
    return numbers, count


@kernel
def reindex(slots: Array, offsets: Array, heap: Array, count: int) -> None:
    mask = len(slots) - 1
    for name in range(count):
        slot = hash_text(heap, offsets[name], offsets[name + 1]) & mask
        while slots[slot]:
            slot = (slot + 1) & mask
        slots[slot] = name + 1
