"""Membership changes: they go to the user's shard, and the audience's router is told where."""

import msgspec
import numpy as np

from schemas.inputs import Membership
from schemas.times import BEGINNING
from schemas.vocabulary import EVERYONE
from udfs.digests import placements
from udfs.intake.batch import NOWHERE, Batch, Parsed, Part
from udfs.kernels.layouts import MEMBER_AUDIENCE, MEMBERSHIP, Array
from udfs.messages import ROUTERS, Kind
from udfs.names import Names
from udfs.table import Table, Texts

_decode = msgspec.json.Decoder(Membership).decode


def parse_memberships(records: dict[int, bytes], shards: int) -> Parsed:
    batch = Batch(records, _decode, Membership(0, 0))
    audiences, users = batch.ids("audience"), batch.ids("user")
    if (everyone := EVERYONE.encode()) in audiences:
        built_in = np.array([audience == everyone for audience in audiences])
        batch.refuse(built_in, f"the audience {EVERYONE!r} is every user, and cannot be changed")
    rows = np.zeros(len(users), MEMBERSHIP)
    rows["time"], rows["order"] = batch.instants("at", BEGINNING), batch.rows
    rows["add"] = batch.by_value("op", lambda op, _: op != "remove", False)
    table = Table.of(rows, audiences, users)
    places = np.where(batch.usable(), placements(users, shards), NOWHERE)
    parts = {Kind.MEMBERSHIPS: Part(table, places)}
    if len(added := np.flatnonzero((places != NOWHERE) & (rows["add"] != 0))):
        parts[Kind.PRESENCE] = _presence(
            table.column(MEMBER_AUDIENCE, added), places[added], shards
        )
    return Parsed(parts, batch.problems())


def _presence(audiences: Texts, places: Array, shards: int) -> Part:
    distinct = Names()
    numbers = distinct.add(audiences)
    masks = np.zeros((distinct.count, (shards + 7) // 8), np.uint8)
    np.bitwise_or.at(masks, (numbers, places // 8), (1 << places % 8).astype(np.uint8))
    names = distinct.texts.to_list()
    table = Table.of(None, names, masks.view(f"V{masks.shape[1]}").ravel().tolist())
    return Part(table, ~placements(names, ROUTERS))
