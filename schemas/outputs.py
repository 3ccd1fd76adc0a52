"""The records that Tocsin writes."""

from datetime import datetime
from typing import Any, Literal

from msgspec import UNSET, Struct, UnsetType

from schemas.vocabulary import Channel, Lane, Reason

RECORD_VERSION = 1
MOST_USERS = 1000
MOST_EVENTS = 100

Outcome = Literal["deliver", "suppress"]


class Content(Struct, omit_defaults=True, gc=False):
    """What a sender needs to know of an event. It never names other recipients."""

    id: str
    at: datetime
    actor: str | None = None
    object: str | None = None
    topic: str | None = None
    data: dict[str, Any] | None = None


class Delivery(Struct, omit_defaults=True, gc=False):
    """One message, for each of `users`. `events` holds the first and latest of `event_count`."""

    v: int
    id: str
    lane: Lane
    type: str
    channel: Channel
    at: datetime
    event_count: int
    events: list[Content]
    users: list[str]
    expires_at: datetime | None = None
    item: str | None = None

    def delivery_id(self, user: str) -> str:
        """The same after any restart or replay."""
        return f"{self.lane}:{self.id}:{self.channel}:{user}"


class Decision(Struct, omit_defaults=True, gc=False):
    """A final outcome that all of `users` share."""

    type: str
    channel: Channel
    events: list[str]
    outcome: Outcome
    at: datetime
    users: list[str]
    reason: Reason | None = None
    id: str | None = None


class Decisions(Struct, gc=False):
    """A record of the decisions topic."""

    v: int
    lane: Lane
    decisions: list[Decision]


class DecisionRow(Struct, omit_defaults=True, gc=False, kw_only=True):
    """A row of a replay's decisions."""

    user: str
    channel: Channel
    type: str
    events: list[str]
    outcome: Outcome
    reason: Reason | None = None
    at: datetime


class Rejection(Struct, kw_only=True):
    """An input that could not be used or, if `applied`, one used without its faulty part."""

    v: int = RECORD_VERSION
    file: str | UnsetType = UNSET
    line: int | UnsetType = UNSET
    lane: Lane | UnsetType = UNSET
    topic: str | UnsetType = UNSET
    partition: int | UnsetType = UNSET
    offset: int | UnsetType = UNSET
    cause: str
    applied: bool = False
    record: str


def excerpt(record: bytes) -> str:
    """As much of a rejected record as is kept with its cause."""
    return record[:4096].decode(errors="replace")
