"""The life of a send: it arrives, may be bundled or held, falls due, and gets its outcome.

Users never affect each other, so each user's sends are played through in time order by
themselves. Sends are changed in place; those that are not FINISHED afterwards are still pending.
"""

from typing import NamedTuple

import numpy as np

from schemas.times import NEVER, SECOND
from udfs.kernels import agenda, caps, pairs
from udfs.kernels.caps import Counted
from udfs.kernels.clock import Offsets, first_allowed, first_reading
from udfs.kernels.compiler import helper, int64, kernel
from udfs.kernels.hashing import hash_text
from udfs.kernels.layouts import (
    ALONE,
    ARRIVING,
    BUNDLED,
    CAMPAIGN,
    DELIVER,
    FINISHED,
    FREQUENCY_CAP,
    IN_APP,
    MINUTE_MASK,
    NO_ALLOWED_TIME,
    NOBODY,
    PLACEHOLDER,
    QUIET_END_AT,
    QUIET_START_AT,
    SMS,
    TRANSACTIONAL,
    UNDECIDED,
    ZONE_AT,
    Array,
)
from udfs.kernels.profiles import Profiles, profile_at
from udfs.kernels.rules import refusal

RELEASE_SLOTS = 10


class Rulebook(NamedTuple):
    types: Array
    caps: Array
    release_spread: int
    sms_closed: tuple[int, int]  # Minutes of the day outside the campaign hours.


class World(NamedTuple):
    sends: Array  # Sorted by user.
    events: Array  # Sorted by arrival.
    kinds: Array  # For each event, its place in `rulebook.types`.
    rulebook: Rulebook
    profiles: Profiles
    ids: tuple[Array, Array]
    zones: Offsets
    counted: Counted
    cancelled: Array  # (event key, user or NOBODY) -> time
    bundles: Array  # (type and object, user and channel) -> due time and a note


@helper
def _bundle_key(event: np.void, user: int, channel: int) -> tuple[int, int]:
    return event["type"] ^ event["object"], int64(user) << 2 | int64(channel)


@helper
def _bundle_slot(world: World, send: np.void, channel: int) -> int:
    first, second = _bundle_key(world.events[send["event"]], send["user"], channel)
    return pairs.locate(world.bundles, first, second)


@helper
def _open_bundle(bundles: Array, send: np.void, event: np.void) -> None:
    # An inbox bundle notes its opener. The others use the note while they fall due.
    first, second = _bundle_key(event, send["user"], send["channel"])
    note = event["identity"] if send["channel"] == IN_APP else NOBODY
    pairs.put(bundles, pairs.locate(bundles, first, second), first, second, send["due"], note)


@helper
def _conclude(send: np.void, outcome: int, now: int) -> None:
    send["outcome"], send["at"], send["stage"] = outcome, now, FINISHED


@helper
def _passes(world: World, send: np.void, traits: int, tokens_at: int, now: int) -> bool:
    event = world.events[send["event"]]
    cancelled = False
    if world.cancelled[-1, 0]:
        for user in (int64(send["user"]), int64(NOBODY)):
            time = world.cancelled[pairs.locate(world.cancelled, event["key"], user), pairs.TIME]
            cancelled |= pairs.VACANT < time <= now
    rules = world.rulebook.types[world.kinds[send["event"]]]
    reason = refusal(send, event, rules, traits, world.profiles.tokens, tokens_at, cancelled, now)
    if reason != UNDECIDED:
        _conclude(send, reason, now)
    return bool(reason == UNDECIDED)


@helper
def _release_time(world: World, send: np.void, traits: int, expires: int, now: int) -> int:
    """Now, if the recipient's clock allows it; else this user's slot once it does; or NEVER."""
    lane = world.rulebook.types[world.kinds[send["event"]]]["lane"]
    if lane == TRANSACTIONAL or send["channel"] == IN_APP:
        return now
    quiet = (traits >> QUIET_START_AT & MINUTE_MASK, traits >> QUIET_END_AT & MINUTE_MASK)
    closed = world.rulebook.sms_closed if lane == CAMPAIGN and send["channel"] == SMS else (0, 0)
    zone = traits >> ZONE_AT
    first = first_allowed(world.zones, zone, now, quiet, closed)
    if first in (now, NEVER) or not world.rulebook.release_spread:
        return first
    offsets, heap = world.ids
    slot = hash_text(heap, offsets[send["user"]], offsets[send["user"] + 1]) % RELEASE_SLOTS
    while slot:
        time = first + slot * world.rulebook.release_spread // RELEASE_SLOTS
        if time <= expires and first_allowed(world.zones, zone, time, quiet, closed) == time:
            return time
        slot -= 1
    return first


@helper
def _dispatch(world: World, first: int, traits: int, now: int) -> int:
    """Delivers or suppresses a chain of sends as one message, or returns how long to hold it."""
    send = world.sends[first]
    soonest, latest, at = NEVER, send["expires"], first
    while at != NOBODY:
        expires = world.sends[at]["expires"]
        soonest, latest, at = min(soonest, expires), max(latest, expires), world.sends[at]["next"]
    release = _release_time(world, send, traits, soonest, now)
    if now < release < NEVER:
        return release
    kind = world.kinds[send["event"]]
    rules = world.rulebook.types[kind]
    outcome = DELIVER if release == now else NO_ALLOWED_TIME
    if outcome == DELIVER and send["channel"] != IN_APP and rules["cap_count"]:
        for cap in range(rules["first_cap"], rules["first_cap"] + rules["cap_count"]):
            limit = world.rulebook.caps[cap]
            if caps.is_reached(world.counted, limit, send["user"], kind, send["channel"], now):
                outcome = FREQUENCY_CAP
        if outcome == DELIVER:
            caps.count(world.counted, send["user"], kind, send["channel"], now // SECOND)
    send["expires"] = latest
    _conclude(send, outcome, now)
    return now


@helper
def _send_alone(world: World, at: int, traits: int, now: int) -> None:
    release = _dispatch(world, at, traits, now)
    if release > now:
        world.sends[at]["stage"], world.sends[at]["due"] = ALONE, release


@helper
def _arrive(world: World, at: int, now: int) -> None:
    send = world.sends[at]
    event = world.events[send["event"]]
    rules = world.rulebook.types[world.kinds[send["event"]]]
    traits, tokens_at = profile_at(world.profiles, send["user"], now)
    start = event["time"]
    local = now
    if event["local"] != NEVER:
        local = first_reading(world.zones, traits >> ZONE_AT, event["local"])
        start = max(start, local)
    by_ttl = event["expires"] == NEVER and send["channel"] != IN_APP
    send["expires"] = start + rules["ttl"] if by_ttl else event["expires"]
    if not _passes(world, send, traits, tokens_at, now):
        return
    if local > now:
        send["stage"], send["due"] = ALONE, local
    elif not rules["bundle"] or event["local"] != NEVER:
        _send_alone(world, at, traits, now)
    else:
        slot = _bundle_slot(world, send, send["channel"])
        opens = world.bundles[slot, pairs.TIME] == pairs.VACANT
        send["due"] = now + rules["bundle"] if opens else world.bundles[slot, pairs.TIME]
        send["stage"] = BUNDLED
        if opens:
            _open_bundle(world.bundles, send, event)
        if send["channel"] == IN_APP:
            send["opener"] = world.bundles[slot, pairs.NOTE]
            _conclude(send, DELIVER, now)
            if opens:
                send["stage"] = PLACEHOLDER


@helper
def _close_inbox_item(world: World, send: np.void) -> None:
    """An inbox item takes new events for as long as its bundle does on any channel."""
    until = send["due"]
    for channel in range(IN_APP):
        until = max(until, world.bundles[_bundle_slot(world, send, channel), pairs.TIME])
    slot = _bundle_slot(world, send, send["channel"])
    if until > send["due"]:
        world.bundles[slot, pairs.TIME] = send["due"] = until
    else:
        pairs.remove(world.bundles, slot)
        send["stage"] = FINISHED


@helper
def _send_bundle(world: World, opener: int, members: Array, now: int) -> None:
    sends = world.sends
    traits, tokens_at = profile_at(world.profiles, sends[opener]["user"], now)
    first = last = int64(NOBODY)
    at = opener
    while at != NOBODY:
        if sends[at]["stage"] == PLACEHOLDER:
            sends[at]["stage"] = FINISHED
        elif _passes(world, sends[at], traits, tokens_at, now):
            if last == NOBODY:
                first = at
            else:
                sends[last]["next"] = at
            last = at
        at = members[at]
    release = now if first == NOBODY else _dispatch(world, first, traits, now)
    held = release > now
    if first != NOBODY and not held:
        sends[first]["opener"] = sends[opener]["opener"]
    if first != opener:
        sends[opener]["stage"], sends[opener]["due"] = PLACEHOLDER if held else FINISHED, release
    while first != NOBODY:
        send, first = sends[first], sends[first]["next"]
        if held:
            send["due"], send["next"] = release, NOBODY
        else:
            send["stage"] = FINISHED
    slot = _bundle_slot(world, sends[opener], sends[opener]["channel"])
    if held:
        world.bundles[slot, pairs.TIME], world.bundles[slot, pairs.NOTE] = release, NOBODY
    else:
        pairs.remove(world.bundles, slot)


@helper
def _fall_due(world: World, due: Array, count: int, members: Array, now: int) -> None:
    """Settles one user's sends that share a due time, oldest opening event first."""
    sends = world.sends
    for i in range(count):
        members[due[i]] = NOBODY
    openers = 0
    for i in range(count):
        send, last = sends[due[i]], int64(NOBODY)
        if send["stage"] != ALONE and send["channel"] != IN_APP:
            slot = _bundle_slot(world, send, send["channel"])
            last, world.bundles[slot, pairs.NOTE] = world.bundles[slot, pairs.NOTE], due[i]
        if last == NOBODY:
            due[i], due[openers] = due[openers], due[i]
            openers += 1
        else:
            members[last] = due[i]
    for i in range(openers):
        send = sends[due[i]]
        if send["stage"] == ALONE:
            traits, tokens_at = profile_at(world.profiles, send["user"], now)
            if _passes(world, send, traits, tokens_at, now):
                _send_alone(world, due[i], traits, now)
        elif send["channel"] != IN_APP:
            _send_bundle(world, due[i], members, now)
    for i in range(openers):
        if sends[due[i]]["stage"] == PLACEHOLDER and sends[due[i]]["channel"] == IN_APP:
            _close_inbox_item(world, sends[due[i]])


@helper
def _play(world: World, scratch: Array, stop: int, horizon: int, floor: int) -> None:
    sends = world.sends
    queue, due, members = scratch[0], scratch[1], scratch[2]
    at = 0
    while at < stop:
        user, waiting = sends[at]["user"], int64(0)
        while at < stop and sends[at]["user"] == user:
            if sends[at]["stage"] == ARRIVING or sends[at]["due"] <= horizon:
                waiting = agenda.push(sends, queue, waiting, at)
            at += 1
        while waiting:
            time, arriving = sends[queue[0]]["due"], sends[queue[0]]["stage"] == ARRIVING
            count = int64(0)
            while True:
                due[count] = agenda.pop(sends, queue, waiting)
                count, waiting = count + 1, waiting - 1
                if arriving or not waiting or not agenda.falls_due(sends[queue[0]], time):
                    break
            if arriving:
                _arrive(world, due[0], max(time, floor))
            else:
                _fall_due(world, due, count, members, max(time, floor))
            for i in range(count):
                if sends[due[i]]["stage"] != FINISHED and sends[due[i]]["due"] <= horizon:
                    waiting = agenda.push(sends, queue, waiting, due[i])


@kernel
def decide(world: World, users_below: int, horizon: int, floor: int) -> None:
    """Plays arrivals, and whatever is due by `horizon`. Nothing happens earlier than `floor`."""
    stop = len(world.sends)
    while stop and world.sends[stop - 1]["user"] >= users_below:
        stop -= 1
    _play(world, np.empty((3, stop), np.int64), stop, horizon, floor)


@kernel
def reopen_bundles(bundles: Array, sends: Array, events: Array) -> None:
    for send in sends:
        if send["stage"] == BUNDLED or send["stage"] == PLACEHOLDER:
            _open_bundle(bundles, send, events[send["event"]])
