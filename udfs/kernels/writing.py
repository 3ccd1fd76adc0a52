"""Appends JSON to a buffer. Past the buffer's end they only count, so a caller learns its need."""

import numpy as np

from schemas.times import DAY, HOUR, MINUTE, SECOND
from udfs.kernels.compiler import helper, int64
from udfs.kernels.layouts import Array
from udfs.kernels.texts import copy


def literal(text: str) -> Array:
    return np.frombuffer(text.encode(), np.uint8)


_DIGITS = literal("0123456789abcdef")
_ESCAPE = literal("\\u00")


@helper
def byte(out: Array, at: int, value: int) -> int:
    if at < len(out):
        out[at] = value
    return at + 1


@helper
def span(out: Array, at: int, source: Array, start: int, stop: int) -> int:
    if at + stop - start <= len(out):
        copy(source, start, stop, out, at)
    return at + stop - start


@helper
def text(out: Array, at: int, source: Array) -> int:
    return span(out, at, source, int64(0), len(source))


@helper
def string(out: Array, at: int, strings: tuple[Array, Array], number: int) -> int:
    offsets, heap = strings
    at = byte(out, at, ord('"'))
    for position in range(offsets[number], offsets[number + 1]):
        value = heap[position]
        if value < 32 or value == ord('"') or value == ord("\\"):
            at = byte(out, text(out, at, _ESCAPE), _DIGITS[value >> 4])
            value = _DIGITS[value & 15]
        at = byte(out, at, value)
    return byte(out, at, ord('"'))


@helper
def hexadecimal(out: Array, at: int, word: int) -> int:
    at = byte(out, at, ord('"'))
    for shift in range(60, -4, -4):
        at = byte(out, at, _DIGITS[word >> shift & 15])
    return byte(out, at, ord('"'))


@helper
def number(out: Array, at: int, value: int, width: int) -> int:
    """With leading zeros up to `width`."""
    digits, limit = 1, 10
    while digits < width or value >= limit:
        digits, limit = digits + 1, limit * 10
    for place in range(digits - 1, -1, -1):
        byte(out, at + place, _DIGITS[value % 10])
        value //= 10
    return at + digits


@helper
def instant(out: Array, at: int, time: int) -> int:
    """RFC 3339 in UTC."""
    # Counting years from March puts the leap day last; 400 of them are 146,097 days.
    cycle, day = divmod(time // DAY + 719_468, 146_097)
    year = (day - day // 1460 + day // 36_524 - day // 146_096) // 365
    day -= 365 * year + year // 4 - year // 100
    month = (5 * day + 2) // 153
    clock = time % DAY
    for before, value, width in (
        (ord('"'), 400 * cycle + year + (month >= 10), 4),
        (ord("-"), (month + 2) % 12 + 1, 2),
        (ord("-"), day - (153 * month + 2) // 5 + 1, 2),
        (ord("T"), clock // HOUR, 2),
        (ord(":"), clock // MINUTE % 60, 2),
        (ord(":"), clock // SECOND % 60, 2),
    ):
        at = number(out, byte(out, at, before), value, width)
    if clock % SECOND:
        at = number(out, byte(out, at, ord(".")), clock % SECOND, 6)
    return byte(out, byte(out, at, ord("Z")), ord('"'))
