"""What operators send each other: a batch of one kind, for one shard or one router."""

import struct
from enum import IntEnum
from typing import Any

import numpy as np

from udfs.kernels.layouts import CANCELLATION, EVENT, MEMBERSHIP, NO_COLUMNS, USER
from udfs.table import Table, dumps, loads

ROUTERS = 4
"""Few, because each router splits its part of a batch over all shards again."""

_HEADER = struct.Struct("<BBH4x")


class Kind(IntEnum):
    USERS = 0
    MEMBERSHIPS = 1
    CANCELLATIONS = 2
    EVENTS = 3
    PRESENCE = 4  # Audiences, each with a mask of shards that have gained members.
    MARKERS = 5
    NOTES = 6  # JSON documents on their way to the job's output.


LAYOUTS: dict[Kind, np.dtype[Any]] = {
    **dict.fromkeys(Kind, NO_COLUMNS),
    Kind.USERS: USER,
    Kind.MEMBERSHIPS: MEMBERSHIP,
    Kind.CANCELLATIONS: CANCELLATION,
    Kind.EVENTS: EVENT,
}


def to_shard(shard: int, kind: Kind, table: Table) -> bytes:
    return _HEADER.pack(False, kind, shard) + dumps(table)


def to_router(router: int, kind: Kind, table: Table) -> bytes:
    return _HEADER.pack(True, kind, router) + dumps(table)


def is_for_router(message: bytes) -> bool:
    return bool(message[0])


def kind_of(message: bytes) -> Kind:
    return Kind(message[1])


def address_of(message: bytes) -> int:
    return message[2] | message[3] << 8


def table_of(message: bytes) -> Table:
    return loads(message, LAYOUTS[kind_of(message)], start=_HEADER.size)[0]
