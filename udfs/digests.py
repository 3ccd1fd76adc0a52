"""Stable digests of text. They are stored and decide who lives in which shard: never change one."""

from collections.abc import Iterable
from enum import IntEnum
from itertools import repeat

import numpy as np
from xxhash import xxh3_64_digest, xxh3_128_digest

from udfs.kernels.layouts import Array


class Of(IntEnum):
    """Seeds, so that one text has unrelated digests in different roles."""

    PLACEMENT = 0
    TYPE = 1
    EVENT_ID = 2
    ACTOR = 3
    OBJECT = 4
    TOPIC = 5


def digest(text: str, role: Of) -> int:
    return int.from_bytes(xxh3_64_digest(text.encode(), role), "little", signed=True)


def digests(texts: Iterable[bytes], role: Of) -> Array:
    return np.frombuffer(b"".join(map(xxh3_64_digest, texts, repeat(role.value))), "<i8")


def long_digests(texts: Iterable[bytes]) -> Array:
    """Two words for each text."""
    return np.frombuffer(b"".join(map(xxh3_128_digest, texts)), "<i8").reshape(-1, 2)


def placements(ids: Iterable[bytes], places: int) -> Array:
    return (digests(ids, Of.PLACEMENT) % places).astype(np.int16)
