"""Stable digests of text. They are stored and decide who lives in which shard: never change one."""

from collections.abc import Iterable

import numpy as np
from xxhash import xxh3_64_intdigest, xxh3_128_digest

from udfs.kernels.layouts import Array


class Of:
    """Odd factors that give one text unrelated digests in different roles.

    XXH3's seed cannot do that: on short texts, a small change of seed equals one of the text.
    """

    PLACEMENT, TYPE, EVENT_ID, ACTOR, OBJECT, TOPIC = range(1, 12, 2)


def digest(text: str, role: int) -> int:
    return (xxh3_64_intdigest(text.encode()) * role + 2**63) % 2**64 - 2**63


def digests(texts: Iterable[bytes], role: int) -> Array:
    return np.fromiter(map(xxh3_64_intdigest, texts), np.uint64).view(np.int64) * role


def long_digests(texts: Iterable[bytes]) -> Array:
    """Two words for each text."""
    return np.frombuffer(b"".join(map(xxh3_128_digest, texts)), "<i8").reshape(-1, 2)


def placements(ids: Iterable[bytes], places: int) -> Array:
    return (digests(ids, Of.PLACEMENT) % places).astype(np.int16)
