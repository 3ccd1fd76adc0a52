"""Membership changes: they go to the user's shard, and the audience's router is told where."""

import msgspec
import numpy as np

from schemas.inputs import Membership
from schemas.times import BEGINNING
from schemas.vocabulary import EVERYONE
from udfs.digests import placements
from udfs.intake.batch import Batch, Packed
from udfs.kernels.layouts import MEMBER_AUDIENCE, MEMBERSHIP, Array
from udfs.messages import ROUTERS, Kind, to_router, to_shard
from udfs.names import Names
from udfs.table import Table, Texts, split_by

_decode = msgspec.json.Decoder(Membership).decode


def pack_memberships(records: dict[int, bytes], shards: int) -> Packed:
    batch = Batch(records, _decode, Membership(0, 0))
    audiences, users = batch.ids("audience"), batch.ids("user")
    if (everyone := EVERYONE.encode()) in audiences:
        built_in = np.array([audience == everyone for audience in audiences])
        batch.refuse(built_in, f"the audience {EVERYONE!r} is every user, and cannot be changed")
    rows = np.zeros(len(users), MEMBERSHIP)
    rows["time"], rows["order"] = batch.instants("at", BEGINNING), batch.rows
    rows["add"] = batch.by_value("op", lambda op, _: op != "remove", False)
    table, places, usable = (
        Table.of(rows, audiences, users),
        placements(users, shards),
        batch.usable(),
    )
    messages = [
        to_shard(shard, Kind.MEMBERSHIPS, part) for shard, part in split_by(table, places, usable)
    ]
    if len(added := np.flatnonzero(usable & (rows["add"] != 0))):
        messages += _presence(table.column(MEMBER_AUDIENCE, added), places[added], shards)
    return Packed(messages, batch.problems())


def _presence(audiences: Texts, places: Array, shards: int) -> list[bytes]:
    distinct = Names()
    numbers = distinct.add(audiences)
    masks = np.zeros((distinct.count, (shards + 7) // 8), np.uint8)
    np.bitwise_or.at(masks, (numbers, places // 8), (1 << places % 8).astype(np.uint8))
    names = distinct.texts.to_list()
    table = Table.of(None, names, masks.view(f"V{masks.shape[1]}").ravel().tolist())
    return [
        to_router(router, Kind.PRESENCE, part)
        for router, part in split_by(table, placements(names, ROUTERS))
    ]
