"""Cuts JSON objects into their top-level members. It validates only what lies between them."""

from typing import NamedTuple

import numpy as np

from udfs.kernels.compiler import helper, int64, kernel
from udfs.kernels.layouts import Array
from udfs.kernels.texts import copy, same

# How to treat the member with a given name.
SHAPE, VERBATIM, ID, VERSION = range(4)

KEPT_LENGTH = 7
"""In a shape, a longer string is replaced by one of the next length."""

_LONGEST_RECORD, _LONGEST_ID, _LONGEST_NUMBER = 1 << 16, 128, 18
_FAILED = -1


class Cut(NamedTuple):
    whole: Array  # For each record, whether it was plain enough to be cut.
    versions: Array  # Left alone where there is none.
    id_offsets: Array
    id_heap: Array
    owners: Array  # For each other member, its record.
    offsets: Array
    heap: Array


@helper
def _skip_space(text: Array, at: int, stop: int) -> int:
    while at < stop and (text[at] == 32 or text[at] == 9 or text[at] == 10 or text[at] == 13):
        at += 1
    return at


@helper
def _next_is(text: Array, at: int, stop: int, wanted: int) -> bool:
    return bool(at < stop and text[at] == wanted)


@helper
def _string_end(text: Array, at: int, stop: int) -> tuple[int, bool]:
    """The place after the string that opens here, and whether it is closed and has no escapes."""
    plain = True
    at += 1
    while at < stop:
        value = text[np.uint64(at)]
        if value == ord('"'):
            return at + 1, plain
        if value == ord("\\") or value < 32:
            plain = False
            at += value == ord("\\")
        at += 1
    return stop, False


@helper
def _integer_end(text: Array, at: int, stop: int) -> int:
    """The place after a short integer that starts here with 1 to 9; else this place."""
    end = at
    while end < stop and ord("0") <= text[end] <= ord("9"):
        end += 1
    return end if at < end <= at + _LONGEST_NUMBER and text[at] != ord("0") else at


@helper
def _field(names: tuple[Array, Array], text: Array, start: int, stop: int) -> int:
    offsets, heap = names
    for field in range(len(offsets) - 1):
        begin, length = int64(offsets[field]), offsets[field + 1] - offsets[field]
        if length == stop - start and same(heap, begin, text, start, stop - start):
            return field
    return _FAILED


@helper
def _copy_value(
    text: Array, at: int, stop: int, as_shape: bool, out: Array, size: int
) -> tuple[int, int]:
    """Copies up to the comma or brace that ends the member. Returns both new places."""
    depth = 0
    while at < stop:
        value, end, kept = text[at], at + 1, int64(1)
        if value == ord('"'):
            end, plain = _string_end(text, at, stop)
            kept = end - at
            is_name = _next_is(text, _skip_space(text, end, stop), stop, int64(ord(":")))
            if as_shape and plain and kept > KEPT_LENGTH + 2 and not is_name:
                out[size] = out[size + KEPT_LENGTH + 2] = ord('"')
                for position in range(size + 1, size + KEPT_LENGTH + 2):
                    out[position] = ord("x")
                at, size = end, size + KEPT_LENGTH + 3
                continue
        elif not depth and (value == ord(",") or value == ord("}")):
            break
        elif value | 0x20 == ord("{"):
            depth += 1
        elif value | 0x20 == ord("}"):
            depth -= 1
        elif as_shape and ord("1") <= value <= ord("9") and text[at - 1] in (32, 44, 46, 58, 91):
            # After a space, comma, point, colon or bracket, so never in an exponent.
            end = max(_integer_end(text, at, stop), end)
            if end > at + 1:
                out[size] = ord("1")
                at, size = end, size + 1
                continue
        at, size = end, copy(text, at, at + kept, out, size)
    return at, size


@helper
def _cut_record(
    text: Array,
    at: int,
    stop: int,
    names: tuple[Array, Array],
    ways: Array,
    cut: Cut,
    row: int,
    count: int,
) -> int:
    """Returns the new count of members."""
    at = _skip_space(text, at, stop)
    seen, has_id, opener = 0, False, ord("{")
    while _next_is(text, at, stop, opener):
        opener, start = ord(","), _skip_space(text, at + 1, stop)
        end, plain = _string_end(text, start, stop)
        at = _skip_space(text, end, stop)
        if not (plain and text[start] == ord('"') and _next_is(text, at, stop, int64(ord(":")))):
            return _FAILED
        field = _field(names, text, start + 1, end - 1)
        way = SHAPE if field == _FAILED else ways[field]
        if field != _FAILED:
            if seen >> field & 1:
                return _FAILED
            seen |= 1 << field
        if way in (SHAPE, VERBATIM):
            size = copy(text, start, at + 1, cut.heap, int64(cut.offsets[count]))
            at, cut.offsets[count + 1] = _copy_value(
                text, at + 1, stop, way == SHAPE, cut.heap, size
            )
            cut.owners[count], count = row, count + 1
            continue
        start = _skip_space(text, at + 1, stop)
        at = end = _integer_end(text, start, stop)
        if way == ID and _next_is(text, start, stop, int64(ord('"'))):
            at, plain = _string_end(text, start, stop)
            start, end = start + 1, at - 1 if plain else start
        if not start < end <= start + _LONGEST_ID:
            return _FAILED
        if way == ID:
            has_id = True
            cut.id_offsets[row + 1] = copy(
                text, start, end, cut.id_heap, int64(cut.id_offsets[row])
            )
        else:
            cut.versions[row] = 0
            for position in range(start, end):
                cut.versions[row] = 10 * cut.versions[row] + text[position] - ord("0")
        at = _skip_space(text, at, stop)
    closed = _next_is(text, at, stop, int64(ord("}"))) and _skip_space(text, at + 1, stop) == stop
    return count if has_id and closed else _FAILED


@kernel
def cut_all(offsets: Array, text: Array, names: tuple[Array, Array], ways: Array, cut: Cut) -> int:
    """Returns the count of members."""
    count = int64(0)
    for row in range(len(offsets) - 1):
        cut.id_offsets[row + 1] = cut.id_offsets[row]
        start, stop = int64(offsets[row]), int64(offsets[row + 1])
        if stop - start <= _LONGEST_RECORD:
            found = _cut_record(text, start, stop, names, ways, cut, row, count)
            cut.whole[row], count = found != _FAILED, max(found, count)
    return count
