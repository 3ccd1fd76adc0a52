"""Sends an audience's events only to the shards that have held its members."""

from collections.abc import Iterator

import numpy as np

from schemas.times import NEVER
from schemas.vocabulary import EVERYONE
from udfs.catchup import CatchUp
from udfs.kernels.layouts import EVENT_AUDIENCE
from udfs.messages import Kind, to_shard
from udfs.parking import Parking
from udfs.store import Store
from udfs.table import Table

_EVERYONE = EVERYONE.encode()


class Router:
    """With no `start`, it is replaying: it holds every event until `release` is called."""

    def __init__(self, store: Store, shards: int, start: str | None) -> None:
        self._directory = store.audiences
        self._shards = shards
        self._mask_size = (shards + 7) // 8
        self._catch_up = None if start is None else CatchUp(store, start)
        self._parked = Parking(store, "parked")

    def receive(self, kind: Kind, table: Table) -> Iterator[bytes]:
        if kind == Kind.PRESENCE:
            self._note_presence(table)
        elif kind == Kind.MARKERS and self._catch_up:
            self._catch_up.note(table)
        elif self._catch_up and self._catch_up.done and not self.holds_events():
            yield from self._route(table)
        else:
            self._parked.park(table, 0)

    def holds_events(self) -> bool:
        return self._parked.next_time() != NEVER

    def can_release(self) -> bool:
        return self.holds_events() and (self._catch_up is None or self._catch_up.done)

    def release(self) -> Iterator[bytes]:
        """Routes the oldest events that were held."""
        return self._route(self._parked.release(0))

    def _note_presence(self, table: Table) -> None:
        for name, mask in zip(table.column(0).to_list(), table.column(1).to_list(), strict=True):
            known = int.from_bytes(self._mask(name), "little")
            if (merged := known | int.from_bytes(mask, "little")) != known:
                self._directory[name.hex()] = merged.to_bytes(self._mask_size, "little")

    def _mask(self, audience: bytes) -> bytes:
        if audience == _EVERYONE:
            return b"\xff" * self._mask_size
        return self._directory.get(audience.hex()) or bytes(self._mask_size)

    def _route(self, events: Table) -> Iterator[bytes]:
        names = events.column(EVENT_AUDIENCE).to_list()
        masks = {name: self._mask(name) for name in set(names)}
        packed = np.frombuffer(b"".join(map(masks.__getitem__, names)), np.uint8)
        reaches = np.unpackbits(packed.reshape(len(names), -1), 1, self._shards, "little")
        if self._catch_up:
            # Who is in the audience at `send_at` cannot be known yet.
            reaches[events.rows["scheduled"] != 0] = 1
        for shard in np.flatnonzero(reaches.any(axis=0)).tolist():
            yield to_shard(shard, Kind.EVENTS, events.take(np.flatnonzero(reaches[:, shard])))
