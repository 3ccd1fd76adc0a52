"""Outcomes as the JSON of schemas.outputs. Each kernel returns the size that it needed."""

from typing import NamedTuple

import numpy as np

from schemas.outputs import MOST_EVENTS, MOST_USERS, RECORD_VERSION
from schemas.times import NEVER
from schemas.vocabulary import CHANNELS, LANES, REASONS
from udfs.kernels import writing as write
from udfs.kernels.compiler import helper, int64, kernel
from udfs.kernels.layouts import DELIVER, EVENT_CONTENT, EVENT_ID, FIRST_REASON, IN_APP, Array
from udfs.kernels.writing import literal

WORDS = (*CHANNELS, *LANES, *REASONS)
"""How `Groups.words` begins. The names of types follow."""
_FIRST_LANE, _FIRST_REASON, _FIRST_TYPE = len(CHANNELS), len(CHANNELS) + len(LANES), len(WORDS)

# Together these keep every record under Kafka's default limit of 1 MB.
_MOST_LIST_BYTES = 128 << 10
_MOST_CONTENT_BYTES = 600 << 10
_MOST_DECISION_BYTES = 256 << 10

_VERSION_AND_LANE = literal(f'{{"v":{RECORD_VERSION},"lane":')
_DECISIONS = literal(',"decisions":[')
_USER = literal('{"user":')
_CHANNEL, _TYPE, _AT = literal('"channel":'), literal(',"type":'), literal(',"at":')
_ID, _ITEM, _EXPIRES = literal(',"id":'), literal(',"item":'), literal(',"expires_at":')
_EVENT_COUNT, _EVENTS, _USERS = (
    literal(',"event_count":'),
    literal(',"events":['),
    literal(',"users":['),
)
_DELIVER, _SUPPRESS = literal(',"outcome":"deliver"'), literal(',"outcome":"suppress","reason":')


class Groups(NamedTuple):
    """Outcomes that differ only in their user. See `cohorts.by_outcome`."""

    samples: Array
    user_starts: Array
    users: Array
    event_starts: Array
    event_rows: Array
    ids: tuple[Array, Array]
    events: Array
    event_strings: tuple[Array, Array]
    event_width: int
    kinds: Array
    words: tuple[Array, Array]


@helper
def _what(out: Array, at: int, groups: Groups, send: np.void) -> int:
    at = write.string(out, write.text(out, at, _CHANNEL), groups.words, int64(send["channel"]))
    kind = _FIRST_TYPE + groups.kinds[send["event"]]
    at = write.string(out, write.text(out, at, _TYPE), groups.words, kind)
    return write.instant(out, write.text(out, at, _AT), send["at"])


@helper
def _delivery_id(out: Array, at: int, groups: Groups, send: np.void) -> int:
    own = groups.events[send["event"]]["identity"]
    identity = own if send["channel"] == IN_APP else send["opener"]
    return write.hexadecimal(out, write.text(out, at, _ID), identity)


@helper
def _verdict(out: Array, at: int, groups: Groups, send: np.void) -> int:
    if send["outcome"] == DELIVER:
        return write.text(out, at, _DELIVER)
    reason = _FIRST_REASON + send["outcome"] - FIRST_REASON
    return write.string(out, write.text(out, at, _SUPPRESS), groups.words, reason)


@helper
def _users(out: Array, at: int, groups: Groups, first: int, stop: int) -> tuple[int, int]:
    """As many as fit in one record. Also returns the first that did not."""
    began = at = write.text(out, at, _USERS)
    stop = min(stop, first + MOST_USERS)
    while first < stop and at - began < _MOST_LIST_BYTES:
        at = write.byte(
            out, write.string(out, at, groups.ids, int64(groups.users[first])), ord(",")
        )
        first += 1
    return write.byte(out, at - 1, ord("]")), first


@helper
def _event_ids(
    out: Array, at: int, groups: Groups, first: int, stop: int, most: int
) -> tuple[int, int]:
    began = at = write.text(out, at, _EVENTS)
    while first < stop and at - began < most:
        id = groups.event_rows[first] * groups.event_width + EVENT_ID
        at = write.byte(out, write.string(out, at, groups.event_strings, id), ord(","))
        first += 1
    return write.byte(out, at - 1, ord("]")), first


@helper
def _content(groups: Groups, place: int) -> tuple[int, int]:
    number = groups.event_rows[place] * groups.event_width + EVENT_CONTENT
    return int64(groups.event_strings[0][number]), int64(groups.event_strings[0][number + 1])


@helper
def _contents(out: Array, at: int, groups: Groups, first: int, stop: int) -> int:
    """A bundle's first event and as many of its latest as fit."""
    start, end = _content(groups, first)
    at = write.number(out, write.text(out, at, _EVENT_COUNT), stop - first, 1)
    at = write.span(out, write.text(out, at, _EVENTS), groups.event_strings[1], start, end)
    room, shown = _MOST_CONTENT_BYTES - (end - start), stop
    while shown > max(first + 1, stop - MOST_EVENTS + 1):
        start, end = _content(groups, shown - 1)
        room -= end - start
        if room < 0:
            break
        shown -= 1
    for place in range(shown, stop):
        start, end = _content(groups, place)
        at = write.span(out, write.byte(out, at, ord(",")), groups.event_strings[1], start, end)
    return write.byte(out, at, ord("]"))


@kernel
def deliveries(out: Array, groups: Groups, lane: int) -> int:
    """A line for each record, and a NUL after those of each channel."""
    at = int64(0)
    for channel in range(IN_APP + 1):
        for i in range(len(groups.samples)):
            send, user = groups.samples[i], int64(groups.user_starts[i])
            if send["outcome"] != DELIVER or send["channel"] != channel:
                continue
            while user < groups.user_starts[i + 1]:
                at = write.string(
                    out, write.text(out, at, _VERSION_AND_LANE), groups.words, _FIRST_LANE + lane
                )
                at = write.byte(out, _delivery_id(out, at, groups, send), ord(","))
                at = _what(out, at, groups, send)
                if send["expires"] != NEVER:
                    at = write.instant(out, write.text(out, at, _EXPIRES), send["expires"])
                if channel == IN_APP:
                    at = write.hexadecimal(out, write.text(out, at, _ITEM), send["opener"])
                at = _contents(
                    out, at, groups, int64(groups.event_starts[i]), groups.event_starts[i + 1]
                )
                at, user = _users(out, at, groups, user, groups.user_starts[i + 1])
                at = write.byte(out, write.byte(out, at, ord("}")), ord("\n"))
        at = write.byte(out, at, 0)
    return at


@helper
def _close_decisions(out: Array, at: int) -> int:
    return write.byte(out, write.byte(out, write.byte(out, at - 1, ord("]")), ord("}")), ord("\n"))


@kernel
def decisions(out: Array, groups: Groups, lane: int) -> int:
    """A line for each record, which holds many decisions."""
    at = began = int64(0)
    for i in range(len(groups.samples)):
        send = groups.samples[i]
        user, event = int64(groups.user_starts[i]), int64(groups.event_starts[i])
        while event < groups.event_starts[i + 1]:
            if at == began:
                at = write.string(
                    out, write.text(out, at, _VERSION_AND_LANE), groups.words, _FIRST_LANE + lane
                )
                at = write.text(out, at, _DECISIONS)
            at = _verdict(
                out, _what(out, write.byte(out, at, ord("{")), groups, send), groups, send
            )
            if send["outcome"] == DELIVER:
                at = _delivery_id(out, at, groups, send)
            at, rest = _event_ids(
                out, at, groups, event, groups.event_starts[i + 1], int64(_MOST_LIST_BYTES)
            )
            at, user = _users(out, at, groups, user, groups.user_starts[i + 1])
            at = write.byte(out, write.byte(out, at, ord("}")), ord(","))
            if user == groups.user_starts[i + 1]:
                user, event = int64(groups.user_starts[i]), rest
            if at - began >= _MOST_DECISION_BYTES:
                at = began = _close_decisions(out, at)
    return at if at == began else _close_decisions(out, at)


@kernel
def rows(out: Array, groups: Groups) -> int:
    """A line for each user's outcome."""
    at = int64(0)
    for i in range(len(groups.samples)):
        send = groups.samples[i]
        first, stop = int64(groups.event_starts[i]), groups.event_starts[i + 1]
        shared_start = shared_stop = int64(0)
        for user in groups.users[groups.user_starts[i] : groups.user_starts[i + 1]]:
            at = write.string(out, write.text(out, at, _USER), groups.ids, int64(user))
            if shared_stop:
                at = write.span(out, at, out, shared_start, shared_stop)
                continue
            shared_start = at
            at = _what(out, write.byte(out, at, ord(",")), groups, send)
            at = _verdict(
                out, _event_ids(out, at, groups, first, stop, int64(NEVER))[0], groups, send
            )
            at = shared_stop = write.byte(out, write.byte(out, at, ord("}")), ord("\n"))
    return at
