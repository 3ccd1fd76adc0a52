"""Makes a record of a table's row, whose cells may spell lists, flags and times as text."""

import re
from collections.abc import Callable
from datetime import datetime
from decimal import Decimal
from typing import Any

import msgspec

from schemas.inputs import RECORD_TYPES, Source, check_limits

_FLAGS = dict.fromkeys(("true", "t", "yes", "y", "on", "1"), True)
_FLAGS |= dict.fromkeys(("false", "f", "no", "n", "off", "0"), False)
_NUMBER = re.compile(r"\d{9,}([.,]\d+)?|0")
_SPAN = re.compile(r"([\d:]+)\s*[-\u2013]\s*([\d:]+)")
_UTC = re.compile(r"\s*(UTC|GMT|Z)$", re.IGNORECASE)
_encode = msgspec.json.Encoder().encode


def field_name(heading: str) -> str:
    """`Quiet Hours.Start` is `quiet_hours.start`. Type names and keys of `data` keep their case."""
    first, *rest = (part.strip() for part in heading.split("."))
    first = re.sub(r"[\s-]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", first)).lower()
    if first not in ("data", "preferences"):
        rest = [part.lower() for part in rest]
    return ".".join(["timezone" if first == "time_zone" else first, *rest])


def is_known(source: Source, name: str) -> bool:
    return name.partition(".")[0] in RECORD_TYPES[source].__struct_fields__


def to_record(row: dict[str, Any]) -> bytes:
    """Raises ValueError for an ambiguous time. Other odd cells are left for validation to name."""
    record: dict[str, Any] = {}
    for name, cell in row.items():
        if cell is None or cell == "":
            continue
        if "." not in name:
            convert = _CONVERTERS.get(name)
            record[name] = convert(cell) if convert else cell
            continue
        *parents, leaf = name.split(".")
        target = record
        for parent in parents:
            target = target.setdefault(parent, {})
            if not isinstance(target, dict):
                raise ValueError(f"the columns `{parent}` and `{name}` both have a value")
        convert = {"preferences": _flag, "muted": _list}.get(parents[0])
        target[leaf] = convert(cell) if convert else cell
    return _encode(record)


def _json(cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    try:
        check_limits(text := cell.encode())
        return msgspec.json.decode(text)
    except (ValueError, msgspec.DecodeError):
        return cell


def _flag(cell: Any) -> Any:
    return _FLAGS.get(str(_whole(cell)).lower(), cell)


def _whole(cell: Any) -> Any:
    """Data frames turn a column of integers that has gaps into floats."""
    exact = isinstance(cell, float | Decimal) and -(2**53) < cell < 2**53 and cell == int(cell)
    return int(cell) if exact else cell


def _list(cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    if isinstance(parsed := _json(cell), list):
        return parsed
    items = (item.strip(" '\"") for item in re.split(r"[,;|]", cell.strip("{}[]")))
    return [item for item in items if item]


def _recipients(cell: Any) -> Any:
    return _json(cell) if isinstance(cell, str) and cell.startswith("[") else _whole(cell)


def _hours(cell: Any) -> Any:
    span = _SPAN.fullmatch(cell) if isinstance(cell, str) else None
    return {"start": span[1], "end": span[2]} if span else _json(cell)


def _instant(cell: Any) -> Any:
    moment = cell
    if isinstance(cell, str):
        if _NUMBER.fullmatch(cell):
            return float(cell.replace(",", "."))
        try:
            moment = datetime.fromisoformat(re.sub(r" (?=[+-]\d)", "", _UTC.sub("Z", cell)))
        except ValueError:
            moment = None
    if moment is None or (isinstance(moment, datetime) and moment.tzinfo is None):
        raise ValueError(
            f"the time {str(cell)!r:.60} is ambiguous without a UTC offset and the year first;"
            " write it like 2026-03-02T10:00:00Z, or as epoch seconds"
        )
    return float(moment) if isinstance(moment, Decimal) else moment


def _lower(cell: Any) -> Any:
    return cell.lower() if isinstance(cell, str) else cell


_CONVERTERS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("id", "cancels", "user", "audience", "exclude", "phone"), _whole),
    **dict.fromkeys(("actor", "object", "topic", "dedupe_key"), _whole),
    **dict.fromkeys(("data", "devices", "preferences", "muted"), _json),
    **dict.fromkeys(("at", "send_at", "expires_at"), _instant),
    **dict.fromkeys(("deleted", "unsubscribed"), _flag),
    **dict.fromkeys(("withdrawn", "marketing"), _list),
    "version": lambda cell: _whole(_json(cell)),
    "quiet_hours": _hours,
    "to": _recipients,
    "op": _lower,
}
