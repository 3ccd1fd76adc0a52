"""Events and cancellations. Named recipients go straight to their shards; audiences are routed."""

from collections.abc import Sequence
from datetime import UTC, datetime
from difflib import get_close_matches
from itertools import chain, pairwise, repeat
from typing import Any

import msgspec
import numpy as np

from schemas.config import Config
from schemas.inputs import MAX_CONTENT_BYTES, MAX_SCHEDULE_DAYS, Event
from schemas.outputs import Content
from schemas.times import DAY, NEVER, SECOND, local_reading
from schemas.vocabulary import Lane
from udfs.digests import Of, digest, digests, long_digests, placements
from udfs.intake.batch import NOWHERE, Batch, Parsed, Part, as_labels, integers
from udfs.kernels.layouts import CANCELLATION, EVENT, Array
from udfs.messages import ROUTERS, Kind
from udfs.table import Table

_decode = msgspec.json.Decoder(Event).decode
_encode = msgspec.json.Encoder().encode
_ODD = np.int64(0x2545F4914F6CDD1D)
_SUGGESTIONS_IN_A_BATCH = 3


class EventParser:
    """With a `lane`, it refuses the types of other lanes."""

    def __init__(self, config: Config, lane: Lane | None) -> None:
        self._config = config
        self._lane = lane
        self._suggestions_left = 0

    def __call__(self, records: dict[int, bytes]) -> Parsed:
        batch = Batch(records, _decode, Event("", 0))
        self._suggestions_left = _SUGGESTIONS_IN_A_BATCH
        rows: Array = np.zeros(len(records), EVENT)
        rows["type"], prefixes = zip(
            *batch.by_value("type", self._known_type, (0, b"")), strict=True
        )
        at = _fill_times(batch, rows)
        owners, users = _named_recipients(batch)
        audiences, ids, cancelled = batch.ids("audience"), batch.ids("id"), batch.ids("cancels")
        has_audience, has_id, cancels = (
            integers(map(len, c)) > 0 for c in (audiences, ids, cancelled)
        )
        has_to = np.bincount(owners, minlength=len(rows)) > 0
        batch.refuse(
            has_to == has_audience, "an event needs either `to` or `audience`, and not both"
        )
        batch.refuse(
            ~has_id & ~cancels, "an event needs an `id`, or `cancels` if it is a cancellation"
        )

        actors, excluded = batch.labels("actor"), batch.ids("exclude")
        rows["key"] = rows["type"] ^ digests(ids, Of.EVENT_ID)
        rows["identity"] = rows["key"] + at * _ODD
        rows["dedupe_low"], rows["dedupe_high"] = long_digests(_dedupe_keys(batch, prefixes, ids)).T
        rows["actor"] = digests(actors, Of.ACTOR)
        rows["object"] = digests(batch.labels("object"), Of.OBJECT)
        rows["topic"] = digests(batch.labels("topic"), Of.TOPIC)
        columns = [ids, _contents(batch, at), actors, audiences, excluded]

        usable, parts = batch.usable(), {}
        if (cancels & usable).any():
            wanted = np.zeros(len(rows), CANCELLATION)
            wanted["time"], wanted["type"] = at, rows["type"]
            wanted["key"] = rows["type"] ^ digests(cancelled, Of.EVENT_ID)
            parts[Kind.CANCELLATIONS] = self._cancellations(
                wanted, cancels & usable, has_audience, owners, users
            )
        sources, places, to = self._copies(owners, users, audiences, np.flatnonzero(has_audience))
        if not np.array_equal(sources, np.arange(len(rows))):
            columns = [list(map(column.__getitem__, sources.tolist())) for column in columns]
        table = Table.of(rows.take(sources), *columns[:3], to, *columns[3:])
        parts[Kind.EVENTS] = Part(table, np.where((usable & ~cancels)[sources], places, NOWHERE))
        return Parsed(parts, batch.problems())

    def _known_type(self, name: str, _: list[str]) -> tuple[int, bytes]:
        """Its digest, and how its default dedupe keys begin."""
        if name not in self._config.types:
            alike = [known for known in self._config.types if known.lower() == name.strip().lower()]
            name = alike[0] if len(alike) == 1 else name
        if kind := self._config.types.get(name):
            if self._lane in (None, kind.lane):
                return digest(name, Of.TYPE), f"{name}:".encode()
            raise ValueError(
                f"the type {name!r} belongs to the {kind.lane} lane, not to {self._lane}"
            )
        self._suggestions_left -= 1  # They are slow to find.
        close = self._suggestions_left >= 0 and get_close_matches(
            name[:128].lower(), self._config.types, 1
        )
        hint = f"; did you mean {close[0]!r}?" if close else ""
        raise ValueError(f"the type {name!r:.80} is not in the config{hint}")

    def _copies(
        self, owners: Array, users: list[bytes], audiences: list[bytes], routed: Array
    ) -> tuple[Array, Array, list[bytes]]:
        """For each copy of an event: its row, its shard (or ~router), and its recipients there."""
        shards = placements(users, self._config.shards)
        to = [user + b"\0" for user in users]
        if (owners[1:] == owners[:-1]).any():
            copies = owners * self._config.shards + shards
            order = np.argsort(copies, kind="stable")
            starts = np.unique(copies[order], return_index=True)[1]
            ordered = list(map(to.__getitem__, order.tolist()))
            to = [
                b"".join(ordered[start:stop])
                for start, stop in pairwise([*starts.tolist(), len(to)])
            ]
            owners, shards = owners[order[starts]], shards[order[starts]]
        routers = placements(map(audiences.__getitem__, routed.tolist()), ROUTERS)
        return np.append(owners, routed), np.append(shards, ~routers), to + [b""] * len(routed)

    def _cancellations(
        self, rows: Array, cancels: Array, has_audience: Array, owners: Array, users: list[bytes]
    ) -> Part:
        """One for everyone goes to all shards: who will be in the audience is not yet known."""
        shards = self._config.shards
        named, general = np.flatnonzero(cancels[owners]), np.flatnonzero(cancels & has_audience)
        ids = [users[place] for place in named.tolist()]
        sources = np.append(owners[named], general.repeat(shards))
        places = np.append(placements(ids, shards), np.tile(np.arange(shards), len(general)))
        return Part(Table.of(rows.take(sources), ids + [b""] * (len(general) * shards)), places)


def _fill_times(batch: Batch, rows: Array) -> Array:
    """Returns `at`."""

    def local(text: str | None, _: list[str]) -> int:
        return NEVER if text is None else local_reading(text, "send_local")

    at, send_at = batch.instants("at", 0), batch.instants("send_at", -1)
    rows["time"], rows["scheduled"] = np.maximum(at, send_at), send_at >= 0
    rows["expires"] = batch.instants("expires_at", NEVER)
    rows["local"] = batch.by_value("send_local", local, NEVER)
    latest = np.maximum(rows["time"], rows["local"] * (rows["local"] != NEVER))
    too_far = latest > at + MAX_SCHEDULE_DAYS * DAY
    batch.refuse(too_far, f"it is scheduled more than {MAX_SCHEDULE_DAYS} days after `at`")
    return at


def _named_recipients(batch: Batch) -> tuple[Array, list[bytes]]:
    """Each one's event, and each one's id."""
    named = batch.column("to")
    if {list, type(None)}.isdisjoint(map(type, named)):
        owners, users = np.arange(len(named)), as_labels(named)
    else:
        lists = [
            dict.fromkeys(map(str, to)) if type(to) is list else () if to is None else (to,)
            for to in named
        ]
        batch.refuse(np.array([to == [] for to in named]), "`to` is an empty list")
        owners = np.repeat(np.arange(len(named)), integers(map(len, lists)))
        users = as_labels(list(chain.from_iterable(lists)))
    batch.check_ids("to", users, owners)
    return owners, users


def _dedupe_keys(batch: Batch, prefixes: Sequence[bytes], ids: list[bytes]) -> list[bytes]:
    keys = batch.labels("dedupe_key")
    return [key or prefix + id for key, prefix, id in zip(keys, prefixes, ids, strict=True)]


def _contents(batch: Batch, at: Array) -> list[bytes]:
    def texts(field: str) -> Sequence[Any]:
        values = batch.column(field)
        return (
            [str(v) if type(v) is int else v for v in values]
            if int in set(map(type, values))
            else values
        )

    moments = map(datetime.fromtimestamp, (at / SECOND).tolist(), repeat(UTC))
    labels = map(texts, ("actor", "object", "topic"))
    contents = list(map(_encode, map(Content, texts("id"), moments, *labels, batch.column("data"))))
    too_big = integers(map(len, contents)) > MAX_CONTENT_BYTES
    batch.refuse(too_big, f"`data` is larger than the limit of {MAX_CONTENT_BYTES >> 10} KiB")
    return contents
