"""Hashes for resident tables."""

import numpy as np

from udfs.kernels.compiler import helper, int64
from udfs.kernels.layouts import Array

_ODD = np.uint64(0x9E3779B97F4A7C15)
_OTHER_ODD = np.uint64(0xD6E8FEB86659FD93)
_HALF = np.uint64(32)


@helper
def mix(first: int, second: int) -> int:
    value = (np.uint64(first) * _ODD) ^ np.uint64(second)
    value = (value ^ (value >> _HALF)) * _OTHER_ODD
    value = (value ^ (value >> _HALF)) * _OTHER_ODD
    return int64(value ^ (value >> _HALF))


@helper
def hash_text(heap: Array, start: int, stop: int) -> int:
    value = _OTHER_ODD
    words_end = stop - (stop - start) % 8
    for position in range(start, words_end, 8):
        word = np.uint64(0)
        for byte in range(8):  # Compiles to one load.
            word |= np.uint64(heap[np.uint64(position + byte)]) << np.uint64(8 * byte)
        value = (value ^ word) * _ODD
        value ^= value >> _HALF
    for position in range(words_end, stop):
        value = (value ^ np.uint64(heap[np.uint64(position)])) * _ODD
    return mix(int64(value), stop - start)
