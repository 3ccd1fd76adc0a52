"""Plain records from what a topic holds: plain records, Debezium envelopes and tombstones."""

from dataclasses import dataclass
from typing import Any

import msgspec

from connectors.cells import is_known, to_record
from schemas.inputs import Source, check_limits

_UNAVAILABLE = "__debezium_unavailable_value"
_KEY_COLUMNS: dict[Source, tuple[str, ...]] = {"users": ("id",), "audiences": ("audience", "user")}
_PLAIN_OPENINGS: dict[Source, bytes] = {
    "users": b'{"id"',
    "audiences": b'{"audience"',
    "events": b"",
}
_DELETION: dict[Source, dict[str, Any]] = {
    "users": {"deleted": True},
    "audiences": {"op": "remove"},
}


@dataclass(frozen=True)
class Envelopes:
    source: Source

    def rows_to_unwrap(self, values: list[bytes | None]) -> list[int]:
        """The rest are plain records, which mostly show it by how they begin."""
        plain = _PLAIN_OPENINGS[self.source]
        return [
            row
            for row, value in enumerate(values)
            if value is None or (not value.startswith(plain) and _may_be_wrapped(value))
        ]

    def unwrap(self, key: bytes | None, value: bytes | None) -> bytes | None:
        """None if there is no change to apply. Raises ValueError or DecodeError if unusable."""
        if value is not None:
            return _opened(self.source, key, value)
        return (
            None
            if self.source == "events"
            else _deletion(self.source, _key_columns(self.source, key))
        )


def _may_be_wrapped(text: bytes) -> bool:
    return b'"after"' in text or b'"payload"' in text


def _opened(source: Source, key: bytes | None, value: bytes) -> bytes:
    check_limits(value)
    envelope = _payload(msgspec.json.decode(value))
    if not isinstance(envelope, dict):
        return value
    operation, row = envelope.get("op"), envelope.get("after")
    if operation == "d":
        before = envelope.get("before")
        return _deletion(source, before if isinstance(before, dict) else _key_columns(source, key))
    if operation in ("t", "m"):
        raise ValueError("a Debezium truncate or message is not applied; delete the rows instead")
    if operation not in ("r", "c", "u"):
        return msgspec.json.encode(envelope)
    if not isinstance(row, dict):
        raise ValueError("this Debezium change has no `after` row")
    # Live order is arrival, so a column named `at`, in whichever of Debezium's units, is unused.
    row = {name: cell for name, cell in row.items() if name != "at" and is_known(source, name)}
    for name, cell in row.items():
        if cell in (_UNAVAILABLE, [_UNAVAILABLE]):
            row[name] = {_UNAVAILABLE: True}  # Valid only as `data`, which decides nothing.
    origin = envelope.get("source")
    if row.get("version") is None and isinstance(origin, dict):
        row["version"] = origin.get("lsn")
    return to_record(row)


def _payload(document: Any) -> Any:
    wrapped = isinstance(document, dict) and document.keys() == {"schema", "payload"}
    return document["payload"] if wrapped else document


def _key_columns(source: Source, key: bytes | None) -> Any:
    if not key:
        raise ValueError("a deletion needs a key")
    if source == "users" and not key.startswith(b"{"):
        return {"id": key.decode()}
    check_limits(key)
    return _payload(msgspec.json.decode(key))


def _deletion(source: Source, row: Any) -> bytes:
    names = _KEY_COLUMNS[source]
    if not isinstance(row, dict) or not all(name in row for name in names):
        raise ValueError(
            f"a deletion's key or `before` must be a JSON object with {' and '.join(names)}"
        )
    return msgspec.json.encode({name: row[name] for name in names} | _DELETION[source])
