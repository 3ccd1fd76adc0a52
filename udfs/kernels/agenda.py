"""A binary heap of one user's sends, in the order in which they are to be handled."""

import numpy as np

from udfs.kernels.compiler import helper
from udfs.kernels.layouts import ARRIVING, Array


@helper
def falls_due(send: np.void, time: int) -> bool:
    return bool(send["due"] == time and send["stage"] != ARRIVING)


@helper
def _precedes(one: np.void, other: np.void) -> bool:
    if one["due"] != other["due"]:
        return bool(one["due"] < other["due"])
    if (one["stage"] == ARRIVING) != (other["stage"] == ARRIVING):
        return bool(other["stage"] == ARRIVING)
    return bool(one["event"] < other["event"])


@helper
def push(sends: Array, heap: Array, size: int, send: int) -> int:
    """Returns the new size."""
    at = size
    while at and _precedes(sends[send], sends[heap[(at - 1) >> 1]]):
        heap[at] = heap[(at - 1) >> 1]
        at = (at - 1) >> 1
    heap[at] = send
    return size + 1


@helper
def pop(sends: Array, heap: Array, size: int) -> int:
    """Returns the first send, and leaves a heap of `size - 1`."""
    first, last = heap[0], heap[size - 1]
    at, child = 0, 1
    while child < size - 1:
        if child + 1 < size - 1 and _precedes(sends[heap[child + 1]], sends[heap[child]]):
            child += 1
        if not _precedes(sends[heap[child]], sends[last]):
            break
        heap[at] = heap[child]
        at, child = child, 2 * child + 1
    heap[at] = last
    return first
