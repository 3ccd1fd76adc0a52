"""A batch of records, checked a column at a time so that the loops run in C.

A record at fault keeps its place, with stand-in values, until the batch is packed. So a bad
record costs only itself.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from datetime import datetime
from operator import truth
from typing import Any, NamedTuple, TypeVar

import msgspec
import numpy as np

from schemas.inputs import MAX_ID_LENGTH, MAX_NESTING, MAX_RECORD_BYTES, check_limits
from schemas.times import LATEST, SECOND, instant
from udfs.kernels.layouts import Array
from udfs.messages import Kind
from udfs.table import Table, Texts

T = TypeVar("T")
H = TypeVar("H", bound=Hashable)

REFUSALS = (ValueError, msgspec.MsgspecError)
NOWHERE = np.int16(2**15 - 1)


class Problem(NamedTuple):
    row: int
    cause: str
    applied: bool = False


class Part(NamedTuple):
    table: Table
    places: Array  # For each row: its shard, ~router, or NOWHERE.


class Parsed(NamedTuple):
    parts: dict[Kind, Part]
    problems: list[Problem]


class _Memo(dict[Any, Any]):
    def __init__(self, convert: Callable[[Any, list[str]], Any], stand_in: Any) -> None:
        self._convert = convert
        self._stand_in = stand_in
        self.faults: dict[Any, list[str]] = {}
        self.refusals: dict[Any, str] = {}

    def __missing__(self, value: Any) -> Any:
        faults: list[str] = []
        try:
            self[value] = self._convert(value, faults)
        except REFUSALS as error:
            self[value], self.refusals[value] = self._stand_in, cause_of(error)
        if faults:
            self.faults[value] = faults
        return self[value]


class Batch:
    def __init__(
        self, records: dict[int, bytes], decode: Callable[[bytes], Any], stand_in: Any
    ) -> None:
        self.rows = np.fromiter(records, np.int64, len(records))
        self.raw = list(records.values())
        self.refused: dict[int, str] = {}
        self.warned: dict[int, list[str]] = {}
        offsets, heap = Texts.of(self.raw)
        brackets = np.flatnonzero(heap | 0x20 == ord("{")).searchsorted(offsets)  # Or "[".
        suspect = (np.diff(brackets) > MAX_NESTING) | (np.diff(offsets) > MAX_RECORD_BYTES)
        self.each(check_limits, self.raw, None, np.flatnonzero(suspect).tolist())
        for place in self.refused:
            self.raw[place] = b""
        try:
            self.records = list(map(decode, self.raw))
        except REFUSALS:
            self.records = self.each(decode, self.raw, stand_in, range(len(self.raw)))
        columns = zip(*map(msgspec.structs.astuple, self.records), strict=True)
        self._columns = dict(zip(stand_in.__struct_fields__, columns, strict=True))

    def column(self, field: str) -> Sequence[Any]:
        return self._columns[field]

    def has(self, field: str) -> Array:
        """Where the field is neither null, false nor empty."""
        return np.frombuffer(bytes(map(truth, self.column(field))), np.bool_)

    def refuse(self, where: Array, cause: str) -> None:
        for place in np.flatnonzero(where).tolist():
            self.refused.setdefault(place, cause)

    def warn(self, place: int, faults: Iterable[str]) -> None:
        for fault in faults:
            self.warned.setdefault(place, []).append(fault)

    def each(
        self, convert: Callable[[Any], T], values: Sequence[Any], stand_in: T, places: Iterable[int]
    ) -> list[T]:
        """Converts the values in these places, and refuses the records of those that raise."""
        converted = []
        for place in places:
            try:
                converted.append(convert(values[place]))
            except REFUSALS as error:
                self.refused.setdefault(place, cause_of(error))
                converted.append(stand_in)
        return converted

    def by_value(self, field: str, convert: Callable[[H, list[str]], T], stand_in: T) -> list[T]:
        """For a field with few distinct values. `convert` may raise, or note faults to warn of."""
        values, memo = self.column(field), _Memo(convert, stand_in)
        converted = list(map(memo.__getitem__, values))
        for place, value in enumerate(values) if memo.faults or memo.refusals else ():
            self.warn(place, memo.faults.get(value, ()))
            if value in memo.refusals:
                self.refused.setdefault(place, memo.refusals[value])
        return converted

    def labels(self, field: str) -> list[bytes]:
        """An integer means its decimal text, and null means empty."""
        return as_labels(self.column(field))

    def ids(self, field: str) -> list[bytes]:
        ids = self.labels(field)
        self.check_ids(field, ids)
        return ids

    def check_ids(self, field: str, ids: list[bytes], owners: Array | None = None) -> None:
        if b"\0" in b"".join(ids) or max(map(len, ids), default=0) > MAX_ID_LENGTH:
            bad = np.array([b"\0" in id or len(id.decode()) > MAX_ID_LENGTH for id in ids])
            where = bad if owners is None else np.bincount(owners, bad)
            self.refuse(
                where, f"`{field}` must be at most {MAX_ID_LENGTH} characters, none of them NUL"
            )

    def instants(self, field: str, default: int) -> Array:
        values = self.column(field)
        if values.count(None) == len(values):
            return np.full(len(values), default)
        seconds = np.array(
            [v.timestamp() if type(v) is datetime else v for v in values], np.float64
        )
        wrong = (seconds < 0) | (seconds >= LATEST / SECOND)
        self.each(lambda value: instant(value, field), values, 0, np.flatnonzero(wrong).tolist())
        given = ~(wrong | np.isnan(seconds))
        return np.where(
            given, np.rint(np.where(given, seconds, 0) * SECOND).astype(np.int64), default
        )

    def usable(self) -> Array:
        usable = np.ones(len(self.raw), np.bool_)
        usable[list(self.refused)] = False
        return usable

    def problems(self) -> list[Problem]:
        found = {place: ("; ".join(faults)[:600], True) for place, faults in self.warned.items()}
        found |= {place: (cause, False) for place, cause in self.refused.items()}
        return [Problem(int(self.rows[place]), *found[place]) for place in sorted(found)]


def integers(values: Iterable[int]) -> Array:
    return np.fromiter(values, np.int64)


def as_labels(values: Sequence[Any]) -> list[bytes]:
    try:
        return list(map(str.encode, values))
    except TypeError:
        if values.count(None) == len(values):
            return [b""] * len(values)
        return [b"" if value is None else str(value).encode() for value in values]


def cause_of(error: Exception) -> str:
    if isinstance(error, UnicodeError):
        return "the record is not UTF-8 text"
    cause = str(error).replace("`$.", "`")[:300]
    if "RFC3339" in cause or "timezone component" in cause:
        return f"{cause}; write a time like 2026-03-02T10:00:00Z, or epoch seconds"
    if type(error) is msgspec.DecodeError and "JSON" not in cause:
        return f"JSON is malformed: {cause.lower()}"
    return cause
