"""The records that Tocsin reads: users, memberships, events and cancellations.

Unknown fields are ignored, so that a table's other columns need not be filtered out.
"""

import re
from datetime import datetime
from itertools import accumulate
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from schemas.vocabulary import LANES

Source = Literal["users", "audiences", "events"]
SOURCES: tuple[Source, ...] = ("users", "audiences", "events")

MAX_RECORD_BYTES = 4 << 20
MAX_CONTENT_BYTES = 256 << 10
MAX_NESTING = 64
MAX_ID_LENGTH = 512
MAX_SCHEDULE_DAYS = 731

_NOT_BRACKETS = re.compile(rb'"(?:[^"\\]|\\.)*+"?|[^\[\]{}"]+')

Id = Annotated[str, Meta(min_length=1, max_length=MAX_ID_LENGTH)] | int
Label = Annotated[str, Meta(max_length=2048)] | int
Instant = Annotated[datetime, Meta(tz=True)] | float
Version = Annotated[int, Meta(ge=0, le=2**63 - 1)]


class Device(Struct, gc=False):
    provider: Literal["apns", "fcm", "webpush"]
    token: Annotated[str, Meta(min_length=1)]


class QuietHours(Struct, gc=False, frozen=True, forbid_unknown_fields=True):
    start: str
    end: str


class Muted(Struct, gc=False, forbid_unknown_fields=True):
    actor: list[Label] | None = None
    object: list[Label] | None = None
    topic: list[Label] | None = None


class User(Struct, gc=False):
    """The whole of a user, from `at` on."""

    id: Id
    at: Instant | None = None
    version: Version | None = None
    deleted: bool | None = None
    timezone: str | None = None
    locale: str | None = None
    data: dict[str, Any] | None = None
    quiet_hours: QuietHours | None = None
    email: str | None = None
    phone: str | int | None = None
    devices: list[Device] | None = None
    withdrawn: tuple[str, ...] | None = None
    unsubscribed: bool | None = None
    marketing: tuple[str, ...] | None = None
    preferences: dict[str, dict[str, bool | None] | None] | None = None
    muted: Muted | None = None


class Membership(Struct, gc=False):
    audience: Id
    user: Id
    at: Instant | None = None
    op: Literal["add", "remove"] | None = None


class Event(Struct, gc=False):
    """An event or, if it has `cancels`, the cancellation of one."""

    type: str
    at: Instant
    id: Id | None = None
    cancels: Id | None = None
    to: Id | list[Id] | None = None
    audience: Id | None = None
    exclude: Id | None = None
    actor: Label | None = None
    object: Label | None = None
    topic: Label | None = None
    data: dict[str, Any] | None = None
    dedupe_key: Label | None = None
    send_at: Instant | None = None
    send_local: str | None = None
    expires_at: Instant | None = None


class Marker(Struct):
    """Written to every partition of the users and audiences topics when a job starts.

    A shard that has seen all `of` markers of a start has read everything that came before it.
    """

    start: str
    index: int
    of: int


MARKER_KEYS = {lane: b"\0tocsin-marker:" + lane.encode() for lane in LANES}
"""No id holds a NUL, so none of these is a user's key."""

RECORD_TYPES: dict[Source, type[Struct]] = {"users": User, "audiences": Membership, "events": Event}


def check_limits(record: bytes) -> None:
    if len(record) > MAX_RECORD_BYTES:
        raise ValueError(f"the record is larger than the limit of {MAX_RECORD_BYTES >> 20} MiB")
    if record.count(b"{") + record.count(b"[") > MAX_NESTING:
        steps = (1 if bracket in b"[{" else -1 for bracket in _NOT_BRACKETS.sub(b"", record))
        if any(depth > MAX_NESTING for depth in accumulate(steps)):
            raise ValueError(f"the record is nested deeper than the limit of {MAX_NESTING} levels")
