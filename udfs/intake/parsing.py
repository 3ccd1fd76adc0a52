"""Decoding a batch of JSON records so that a bad one costs only itself."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import msgspec

from schemas.inputs import MAX_NESTING, check_limits

T = TypeVar("T")


class Problem(NamedTuple):
    row: int
    cause: str
    applied: bool = False


@dataclass
class Packed:
    messages: list[bytes] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)


def parse_each(
    records: Iterable[tuple[int, bytes]], parse: Callable[[int, bytes], T], problems: list[Problem]
) -> list[T]:
    """`parse` refuses a record by raising ValueError or one of msgspec's errors."""
    parsed = []
    for row, record in records:
        try:
            if len(record) > 2 * MAX_NESTING:
                check_limits(record)
            parsed.append(parse(row, record))
        except (ValueError, msgspec.MsgspecError) as error:
            problems.append(Problem(row, cause_of(error)))
    return parsed


def cause_of(error: Exception) -> str:
    if isinstance(error, UnicodeError):
        return "the record is not UTF-8 text"
    cause = str(error).replace("`$.", "`")[:300]
    if "RFC3339" in cause or "timezone component" in cause:
        return f"{cause}; write a time like 2026-03-02T10:00:00Z, or epoch seconds"
    if type(error) is msgspec.DecodeError and "JSON" not in cause:
        return f"JSON is malformed: {cause.lower()}"
    return cause


def text_of(value: Any) -> bytes:
    """An id or label as stored: an integer means its decimal text, and null means empty."""
    return b"" if value is None else str(value).encode()


def id_of(value: str | int, name: str) -> bytes:
    text = str(value)
    if "\0" in text or len(text) > 512:
        raise ValueError(f"`{name}` must be at most 512 characters, none of them NUL")
    return text.encode()
