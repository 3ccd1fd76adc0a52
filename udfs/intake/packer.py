"""The way in for every input, from a file or a topic."""

from schemas.config import Config
from schemas.inputs import Source
from schemas.vocabulary import Lane
from udfs.intake.batch import Packed
from udfs.intake.events import EventPacker
from udfs.intake.memberships import pack_memberships
from udfs.intake.users import pack_users
from udfs.messages import ROUTERS, Kind, to_router, to_shard
from udfs.table import Table


class Packer:
    def __init__(self, config: Config, lane: Lane | None = None) -> None:
        self._shards = config.shards
        self._pack_events = EventPacker(config, lane)

    def pack(self, source: Source, records: dict[int, bytes]) -> Packed:
        """`records` maps a row number, which grows with the input's order, to each JSON record."""
        if not records:
            return Packed([], [])
        if source == "users":
            return pack_users(records, self._shards)
        if source == "audiences":
            return pack_memberships(records, self._shards)
        return self._pack_events(records)

    def pack_markers(self, markers: list[bytes]) -> list[bytes]:
        table = Table.of(None, markers)
        return [
            *(to_shard(shard, Kind.MARKERS, table) for shard in range(self._shards)),
            *(to_router(router, Kind.MARKERS, table) for router in range(ROUTERS)),
        ]


def pack_notes(notes: list[bytes]) -> bytes:
    return to_shard(0, Kind.NOTES, Table.of(None, notes))
