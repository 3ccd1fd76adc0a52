"""An open-addressing map from a pair of words to a time and a note.

It is an array of rows (first, second, time, note). The last row holds the number of entries.
"""

import numpy as np

from udfs.kernels.compiler import helper, kernel
from udfs.kernels.hashing import mix
from udfs.kernels.layouts import Array

TIME, NOTE = 2, 3
VACANT = -(2**63)


@helper
def locate(table: Array, first: int, second: int) -> int:
    """The slot that holds this key, or the vacant one where it belongs."""
    mask = len(table) - 2
    slot = mix(first, second) & mask
    while table[slot, TIME] != VACANT and (table[slot, 0] != first or table[slot, 1] != second):
        slot = (slot + 1) & mask
    return slot


@helper
def put(table: Array, slot: int, first: int, second: int, time: int, note: int) -> None:
    table[-1, 0] += table[slot, TIME] == VACANT
    table[slot, 0], table[slot, 1], table[slot, TIME], table[slot, NOTE] = first, second, time, note


@helper
def remove(table: Array, slot: int) -> None:
    mask = len(table) - 2
    later = (slot + 1) & mask
    while table[later, TIME] != VACANT:
        home = mix(table[later, 0], table[later, 1]) & mask
        if (later - home) & mask >= (later - slot) & mask:
            for column in range(4):
                table[slot, column] = table[later, column]
            slot = later
        later = (later + 1) & mask
    table[slot, TIME] = VACANT
    table[-1, 0] -= 1


@kernel
def put_all(table: Array, entries: Array, keep_earliest: bool) -> None:
    for i in range(len(entries)):
        first, second, time = entries[i, 0], entries[i, 1], entries[i, TIME]
        if time != VACANT:
            slot = locate(table, first, second)
            if table[slot, TIME] == VACANT or (time < table[slot, TIME]) == keep_earliest:
                note = entries[i, NOTE] if entries.shape[1] > NOTE else 0
                put(table, slot, first, second, time, note)


def empty(room: int = 0) -> Array:
    table = np.full(((1 << (room * 4 // 3 + 1).bit_length()) + 1, 4), VACANT, np.int64)
    table[-1, 0] = 0
    return table


def size(table: Array) -> int:
    return int(table[-1, 0])


def with_room(table: Array, more: int) -> Array:
    """The table, or a copy that has room for `more` entries and is not mostly empty."""
    needed = size(table) + more
    slots = len(table) - 1
    if needed * 4 < slots * 3 and slots <= max(needed * 16, 1024):
        return table
    resized = empty(needed)
    put_all(resized, table, True)
    return resized
