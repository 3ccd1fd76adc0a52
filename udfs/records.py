"""Outcomes as Kafka records: deliveries for the senders, and decisions for the record."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import msgspec

from schemas import topics
from schemas.outputs import RECORD_VERSION, Decision, Decisions, Delivery
from schemas.vocabulary import Lane
from udfs.kernels.layouts import EVENT_CONTENT, Array
from udfs.outcomes import Outcomes

# Together these keep every record under Kafka's default limit of 1 MB.
MOST_USERS = 1000
MOST_EVENTS = 100
_MOST_USER_BYTES = 128 << 10
_MOST_CONTENT_BYTES = 600 << 10
_MOST_DECISION_BYTES = 256 << 10

_encode = msgspec.json.Encoder().encode
_raw: Any = msgspec.Raw  # JSON that is already encoded stands in for any field.


def to_records(lane: Lane, outcomes: Outcomes) -> dict[str, list[bytes]]:
    """Records by topic."""
    records: dict[str, list[bytes]] = defaultdict(list)
    contents = outcomes.events.column(EVENT_CONTENT, outcomes.event_rows).to_list()
    decisions: list[bytes] = []
    for kind, channel, reason, at, expires, identity, opener, event_ids, span, quoted in zip(
        outcomes.types,
        outcomes.channels,
        outcomes.reasons,
        outcomes.times("at"),
        outcomes.times("expires"),
        _hex(outcomes.identities),
        _hex(outcomes.samples["opener"]),
        outcomes.event_ids(),
        pairwise(outcomes.event_starts.tolist()),
        outcomes.quoted_users(),
        strict=True,
    ):
        for users in _user_lists(quoted):
            if reason is None:
                item = opener if channel == "in_app" else None
                events = _shown(contents[span[0] : span[1]])
                delivery = Delivery(
                    RECORD_VERSION, identity, lane, kind, channel, at, len(event_ids), events, users, expires, item
                )
                records[topics.deliveries(channel, lane)].append(_encode(delivery))
            for first in range(0, len(event_ids), MOST_EVENTS):
                ids = event_ids[first : first + MOST_EVENTS]
                if reason is None:
                    decision = Decision(kind, channel, ids, "deliver", at, users, None, identity)
                else:
                    decision = Decision(kind, channel, ids, "suppress", at, users, reason)
                decisions.append(_encode(decision))
    records[topics.DECISIONS] = list(_batched(lane, decisions))
    return records


def _hex(words: Array) -> list[str]:
    return words.astype(">i8").tobytes().hex(" ", 8).split()


def _user_lists(quoted: bytes) -> list[Any]:
    if len(quoted) < 4 * MOST_USERS:  # No quoted id is shorter than three bytes.
        return [_raw(b"[%b]" % quoted.replace(b"\n", b","))]
    lists = []
    start = 0
    while start < len(quoted):
        part = quoted[start : start + _MOST_USER_BYTES].replace(b"\n", b",", MOST_USERS - 1)
        stop = part.find(b"\n")
        if stop < 0:
            ends_here = start + len(part) == len(quoted)
            stop = len(part) if ends_here else quoted.rfind(b"\n", start, start + len(part)) - start
        lists.append(_raw(b"[%b]" % part[:stop]))
        start += stop + 1
    return lists


def _shown(contents: list[bytes]) -> Any:
    """A bundle's first event and as many of its latest as fit."""
    if len(contents) == 1:
        return _raw(b"[%b]" % contents[0])
    latest = contents[1:][1 - MOST_EVENTS :]
    while len(contents[0]) + sum(map(len, latest)) > _MOST_CONTENT_BYTES:
        del latest[0]
    return _raw(b"[%b]" % b",".join([contents[0], *latest]))


def _batched(lane: Lane, decisions: list[bytes]) -> Iterator[bytes]:
    start = size = 0
    for stop, decision in enumerate(decisions, 1):
        size += len(decision)
        if size >= _MOST_DECISION_BYTES or stop == len(decisions):
            yield _encode(Decisions(RECORD_VERSION, lane, _raw(b"[%b]" % b",".join(decisions[start:stop]))))
            start, size = stop, 0
