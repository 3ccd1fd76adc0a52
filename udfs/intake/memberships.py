"""Membership changes: they go to the user's shard, and the audience's router is told where."""

from collections import defaultdict

import msgspec
import numpy as np

from schemas.inputs import Membership
from schemas.times import BEGINNING, instant
from schemas.vocabulary import EVERYONE
from udfs.digests import placements
from udfs.intake.parsing import Packed, id_of, parse_each
from udfs.kernels.layouts import MEMBERSHIP
from udfs.messages import ROUTERS, Kind, to_router, to_shard
from udfs.table import Table, split_by

_decode = msgspec.json.Decoder(Membership).decode


def pack_memberships(records: dict[int, bytes], shards: int) -> Packed:
    packed = Packed()
    if not (parsed := parse_each(records.items(), _parse, packed.problems)):
        return packed
    *numbers, audiences, users = zip(*parsed, strict=True)
    rows = np.array(numbers, np.int64).T.copy().view(MEMBERSHIP).ravel()
    places = placements(users, shards)
    for shard, table in split_by(Table.of(rows, audiences, users), places):
        packed.messages.append(to_shard(shard, Kind.MEMBERSHIPS, table))
    masks: dict[bytes, int] = defaultdict(int)
    for audience, shard, add in set(zip(audiences, places.tolist(), numbers[2], strict=True)):
        if add:
            masks[audience] |= 1 << shard
    if masks:
        size = (shards + 7) // 8
        presence = Table.of(None, list(masks), [mask.to_bytes(size, "little") for mask in masks.values()])
        for router, table in split_by(presence, placements(masks, ROUTERS)):
            packed.messages.append(to_router(router, Kind.PRESENCE, table))
    return packed


def _parse(row: int, record: bytes) -> tuple[int, int, bool, bytes, bytes]:
    change = _decode(record)
    if change.audience == EVERYONE:
        raise ValueError(f"the audience {EVERYONE!r} is every user, and cannot be changed")
    time = BEGINNING if change.at is None else instant(change.at, "at")
    audience, user = id_of(change.audience, "audience"), id_of(change.user, "user")
    return time, row, change.op != "remove", audience, user
