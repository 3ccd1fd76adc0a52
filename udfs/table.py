"""Tables: fixed-size rows with a few byte strings each. All that is sent or stored is one."""

import struct
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from schemas.errors import TocsinError
from udfs.kernels import texts
from udfs.kernels.layouts import NO_COLUMNS, Array

FORMAT_VERSION = 1

_HEADER = struct.Struct("<HHIQ")  # version, strings in a row, rows, heap bytes


class Texts(NamedTuple):
    """Byte strings packed end to end."""

    offsets: Array
    heap: Array

    @classmethod
    def of(cls, strings: Sequence[bytes]) -> "Texts":
        heap = np.frombuffer(bytearray().join(strings), np.uint8)
        _check_size(len(heap))
        offsets = np.zeros(len(strings) + 1, np.int32)
        np.cumsum(np.fromiter(map(len, strings), np.int32, len(strings)), out=offsets[1:])
        return cls(offsets, heap)

    def take(self, rows: Array) -> "Texts":
        return Texts(*texts.gather(self.offsets, self.heap, _row_numbers(rows), 1, 0, 1))

    def to_list(self) -> list[bytes]:
        heap = self.heap.tobytes()
        return [heap[start:stop] for start, stop in pairwise(self.offsets.tolist())]


_NO_TEXTS = Texts(np.zeros(1, np.int32), np.zeros(0, np.uint8))


class Table:
    __slots__ = ("rows", "strings", "width")

    def __init__(self, rows: Array, strings: Texts = _NO_TEXTS, width: int = 0) -> None:
        self.rows = rows
        self.strings = strings
        self.width = width

    @classmethod
    def of(cls, rows: Array | None, *columns: Sequence[bytes]) -> "Table":
        strings = [b""] * (len(columns[0]) * len(columns))
        for field, column in enumerate(columns):
            strings[field :: len(columns)] = column
        if rows is None:
            rows = np.zeros(len(columns[0]), NO_COLUMNS)
        return cls(rows, Texts.of(strings), len(columns))

    def __len__(self) -> int:
        return len(self.rows)

    def column(self, field: int, rows: Array | None = None) -> Texts:
        return self._gather(np.arange(len(self)) if rows is None else rows, field, 1)

    def lengths(self, field: int) -> Array:
        offsets, step = self.strings.offsets, self.width
        return offsets[field + 1 :: step] - offsets[field:-1:step]

    def take(self, rows: Array, width: int | None = None) -> "Table":
        """The chosen rows, keeping only their first `width` strings if that is given."""
        width = self.width if width is None else width
        strings = self._gather(rows, 0, width) if width else _NO_TEXTS
        return Table(self.rows.take(rows), strings, width)

    def _gather(self, rows: Array, first: int, count: int) -> Texts:
        return Texts(*texts.gather(*self.strings, _row_numbers(rows), self.width, first, count))


def concat(tables: Sequence[Table]) -> Table:
    if len(tables) == 1:
        return tables[0]
    # Joined as bytes, because NumPy is slow to join arrays of records.
    rows = np.concatenate([table.rows.view(np.uint8) for table in tables])
    offsets, size = [_NO_TEXTS.offsets], 0
    for table in tables:
        offsets.append(table.strings.offsets[1:] + size)
        size += len(table.strings.heap)
        _check_size(size)
    heap = np.concatenate([table.strings.heap for table in tables])
    strings = Texts(np.concatenate(offsets), heap)
    return Table(rows.view(tables[0].rows.dtype), strings, tables[0].width)


def check_format(version: int) -> None:
    if version != FORMAT_VERSION:
        raise TocsinError(f"the state has format {version}, but Tocsin reads {FORMAT_VERSION}")


def dumps(*tables: Table) -> bytes:
    parts: list[Any] = []
    for table in tables:
        offsets, heap = table.strings
        parts.append(_HEADER.pack(FORMAT_VERSION, table.width, len(table), len(heap)))
        for section in (table.rows.view(np.uint8), offsets, heap):
            parts += section, bytes(-section.nbytes % 8)
    return b"".join(parts)


def loads(data: bytes, *layouts: np.dtype[Any], start: int = 0) -> list[Table]:
    buffer = bytearray(data)  # Kernels are compiled for writable arrays.
    tables = []
    for layout in layouts:
        version, width, count, heap_size = _HEADER.unpack_from(buffer, start)
        check_format(version)
        start += _HEADER.size
        sections = []
        for dtype, length in (
            (layout, count),
            (np.int32, count * width + 1),
            (np.uint8, heap_size),
        ):
            sections.append(np.frombuffer(buffer, dtype, length, start))
            start += (sections[-1].nbytes + 7) & ~7
        tables.append(Table(sections[0], Texts(sections[1], sections[2]), width))
    return tables


def split_by(table: Table, labels: Array) -> list[tuple[int, Table]]:
    """The table's rows for each label, in their order."""
    order = np.argsort(labels, kind="stable")
    present, starts = np.unique(labels[order], return_index=True)
    spans = pairwise([*starts.tolist(), len(order)])
    return [
        (label, table.take(order[slice(*span)]))
        for label, span in zip(present.tolist(), spans, strict=True)
    ]


def owners_of(offsets: Array, item_size: int) -> Array:
    """For strings that are arrays of fixed-size items, the string that each item is in."""
    counts = (offsets[1:] - offsets[:-1]) // item_size
    return np.repeat(np.arange(len(counts), dtype=np.int32), counts)


def with_room(array: Array, length: int) -> Array:
    """The array, or a zero-padded copy that is at least this long."""
    if length <= len(array):
        return array
    grown = np.zeros(max(length, len(array) * 5 // 4, 64), array.dtype)
    grown[: len(array)] = array
    return grown


def _row_numbers(rows: Array) -> Array:
    return np.ascontiguousarray(rows, np.int32)


def _check_size(size: int) -> None:
    if size > texts.MAX_HEAP:
        raise OverflowError("a batch holds more than 2 GiB of text")
