"""Events and cancellations. Named recipients go straight to their shards; audiences are routed."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from difflib import get_close_matches
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec
import numpy as np

from schemas.config import Config
from schemas.inputs import MAX_CONTENT_BYTES, MAX_SCHEDULE_DAYS, Event
from schemas.outputs import Content
from schemas.times import DAY, NEVER, as_datetime, instant, local_reading
from schemas.vocabulary import Lane
from udfs.digests import Of, digest, digests, long_digests, placements
from udfs.intake.parsing import Packed, id_of, parse_each, text_of
from udfs.kernels.layouts import CANCELLATION, EVENT, Array
from udfs.messages import ROUTERS, Kind, to_router, to_shard
from udfs.table import Table, split_by

_decode = msgspec.json.Decoder(Event).decode
_encode = msgspec.json.Encoder().encode
_ODD = np.int64(0x2545F4914F6CDD1D)


class _Cancellation(NamedTuple):
    time: int
    type: int
    event: bytes
    users: list[bytes]


class EventPacker:
    """With a `lane`, it refuses the types of other lanes."""

    def __init__(self, config: Config, lane: Lane | None) -> None:
        self._config = config
        self._lane = lane
        self._types = {
            name: digest(name, Of.TYPE)
            for name, kind in config.types.items()
            if lane in (None, kind.lane)
        }

    def __call__(self, records: dict[int, bytes]) -> Packed:
        packed = Packed()
        parsed = parse_each(records.items(), self._parse, packed.problems)
        if cancellations := [one for one in parsed if type(one) is _Cancellation]:
            packed.messages += self._pack_cancellations(cancellations)
            parsed = [one for one in parsed if type(one) is not _Cancellation]
        if parsed:
            packed.messages += self._pack_events(parsed)
        return packed

    def _parse(self, _: int, record: bytes) -> tuple[Any, ...]:
        event = _decode(record)
        kind = self._types.get(event.type)
        if kind is None:
            raise ValueError(self._why_not(event.type))
        at = instant(event.at, "at")
        to, audience = event.to, event.audience
        if (to is None) == (audience is None):
            raise ValueError("an event needs either `to` or `audience`, and not both")
        if isinstance(to, list):
            if not to:
                raise ValueError("`to` is an empty list")
            users = list(dict.fromkeys([id_of(user, "to") for user in to]))
        else:
            users = [] if to is None else [id_of(to, "to")]
        if event.cancels is not None:
            return _Cancellation(at, kind, id_of(event.cancels, "cancels"), users)
        if event.id is None:
            raise ValueError("an event needs an `id`, or `cancels` if it is a cancellation")
        time = at if event.send_at is None else max(at, instant(event.send_at, "send_at"))
        local = NEVER if event.send_local is None else local_reading(event.send_local, "send_local")
        if max(time, 0 if local == NEVER else local) > at + MAX_SCHEDULE_DAYS * DAY:
            raise ValueError(f"it is scheduled more than {MAX_SCHEDULE_DAYS} days after `at`")
        content = _content(event, at)
        key = event.dedupe_key
        return (
            at,
            time,
            NEVER if event.expires_at is None else instant(event.expires_at, "expires_at"),
            local,
            kind,
            event.send_at is not None,
            id_of(event.id, "id"),
            content,
            text_of(event.actor),
            text_of(event.object),
            text_of(event.topic),
            text_of(f"{event.type}:{event.id}" if key is None or key == "" else key),
            b"" if audience is None else id_of(audience, "audience"),
            b"" if event.exclude is None else id_of(event.exclude, "exclude"),
            users,
        )

    def _why_not(self, name: str) -> str:
        if name in self._config.types:
            lane = self._config.types[name].lane
            return f"the type {name!r} belongs to the {lane} lane, not to {self._lane}"
        return f"the type {name!r:.80} is not in the config{_suggestion(name[:128], *self._config.types)}"

    def _pack_events(self, parsed: list[tuple[Any, ...]]) -> list[bytes]:
        columns = list(zip(*parsed, strict=True))
        ids, contents, actors, objects, topics, keys, audiences, excluded, named = columns[6:]
        rows = np.zeros(len(parsed), EVENT)
        for name, values in zip(("time", "expires", "local", "type", "scheduled"), columns[1:6], strict=True):
            rows[name] = values
        rows["key"] = _event_keys(rows["type"], ids)
        rows["identity"] = rows["key"] + np.array(columns[0], np.int64) * _ODD
        rows["dedupe_low"], rows["dedupe_high"] = long_digests(keys).T
        rows["actor"] = digests(actors, Of.ACTOR)
        rows["object"] = digests(objects, Of.OBJECT)
        rows["topic"] = digests(topics, Of.TOPIC)

        sources, places, to = self._destinations(named, audiences)
        strings = [ids, contents, actors, audiences, excluded]
        if len(sources) > len(parsed):
            strings = [tuple(column[source] for source in sources) for column in strings]
        table = Table.of(rows.take(sources), *strings[:3], to, *strings[3:])
        return [
            to_shard(place, Kind.EVENTS, part) if place >= 0 else to_router(~place, Kind.EVENTS, part)
            for place, part in split_by(table, np.array(places, np.int16))
        ]

    def _destinations(
        self, named: Sequence[list[bytes]], audiences: Sequence[bytes]
    ) -> tuple[list[int], list[int], list[bytes]]:
        """For each copy of an event: its row, its shard (or ~router), and its recipients there."""
        shards = iter(placements([user for users in named for user in users], self._config.shards).tolist())
        routers = iter(placements(filter(None, audiences), ROUTERS).tolist())
        copies: list[tuple[int, int, bytes]] = []
        for row, users in enumerate(named):
            if len(users) == 1:
                copies.append((row, next(shards), users[0] + b"\0"))
            elif not users:
                copies.append((row, ~next(routers), b""))
            else:
                by_shard: dict[int, list[bytes]] = defaultdict(list)
                for user in users:
                    by_shard[next(shards)].append(user)
                copies += [(row, shard, b"\0".join(some) + b"\0") for shard, some in by_shard.items()]
        sources, places, to = map(list, zip(*copies, strict=True))
        return sources, places, to

    def _pack_cancellations(self, cancellations: list[_Cancellation]) -> list[bytes]:
        times, kinds, events, users = zip(
            *((*one[:3], user) for one in cancellations for user in one.users or [b""]), strict=True
        )
        rows = np.zeros(len(users), CANCELLATION)
        rows["time"], rows["type"] = times, kinds
        rows["key"] = _event_keys(rows["type"], events)
        table = Table.of(rows, users)
        places, for_everyone = placements(users, self._config.shards), table.lengths(0) == 0
        shards = range(self._config.shards) if for_everyone.any() else np.unique(places).tolist()
        return [
            to_shard(shard, Kind.CANCELLATIONS, table.take(np.flatnonzero(for_everyone | (places == shard))))
            for shard in shards
        ]


def _event_keys(types: Array, ids: Sequence[bytes]) -> Array:
    return types ^ digests(ids, Of.EVENT_ID)


def _content(event: Event, at: int) -> bytes:
    actor, about, topic = event.actor, event.object, event.topic
    content = _encode(
        Content(
            str(event.id),
            event.at if isinstance(event.at, datetime) else as_datetime(at),
            None if actor is None else str(actor),
            None if about is None else str(about),
            None if topic is None else str(topic),
            event.data,
        )
    )
    if len(content) > MAX_CONTENT_BYTES:
        raise ValueError(f"`data` is larger than the limit of {MAX_CONTENT_BYTES >> 10} KiB")
    return content


@lru_cache(maxsize=256)
def _suggestion(name: str, *known: str) -> str:
    close = get_close_matches(name.lower(), known, 1)
    return f"; did you mean {close[0]!r}?" if close else ""
