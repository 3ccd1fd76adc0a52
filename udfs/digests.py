"""Stable digests of text. They are stored and decide who lives in which shard: never change one."""

from collections.abc import Iterable

import numpy as np
from xxhash import xxh3_64_digest, xxh3_128_digest

from udfs.kernels.layouts import Array


class Of:
    """Prefixes that give one text unrelated digests in different roles.

    XXH3's seed cannot do that: on short texts, a small change of seed equals one of the text.
    """

    PLACEMENT = b""
    TYPE = b"y"
    EVENT_ID = b"e"
    ACTOR = b"a"
    OBJECT = b"o"
    TOPIC = b"t"


def digest(text: str, role: bytes) -> int:
    return int.from_bytes(xxh3_64_digest(role + text.encode()), "little", signed=True)


def digests(texts: Iterable[bytes], role: bytes) -> Array:
    return np.frombuffer(b"".join([xxh3_64_digest(role + text) for text in texts]), "<i8")


def long_digests(texts: Iterable[bytes]) -> Array:
    """Two words for each text."""
    return np.frombuffer(b"".join(map(xxh3_128_digest, texts)), "<i8").reshape(-1, 2)


def placements(ids: Iterable[bytes], places: int) -> Array:
    return (digests(ids, Of.PLACEMENT) % places).astype(np.int16)
