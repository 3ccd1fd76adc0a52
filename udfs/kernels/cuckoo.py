"""A Cuckoo filter whose entries each carry a 16-bit tag.

A slot is a fingerprint above a tag; zero is vacant. Buckets hold four slots.
"""

import numpy as np

from udfs.kernels.compiler import helper, int64, kernel
from udfs.kernels.hashing import mix
from udfs.kernels.layouts import Array

SLOTS = 4
TAG_BITS = 16
TAG_MASK = (1 << TAG_BITS) - 1
_MOST_EVICTIONS = 500


@helper
def _other_bucket(buckets: Array, bucket: int, fingerprint: int) -> int:
    return (bucket ^ mix(fingerprint, 1)) & (len(buckets) - 1)


@helper
def _place(buckets: Array, bits: int, low: int, high: int) -> tuple[int, int, int]:
    hashed = mix(low, high)
    fingerprint = max((hashed >> 40) & ((1 << bits) - 1), 1)
    bucket = hashed & (len(buckets) - 1)
    return fingerprint, bucket, _other_bucket(buckets, bucket, fingerprint)


@helper
def _replace(buckets: Array, bucket: int, old: int, new: int) -> bool:
    for slot in range(SLOTS):
        if buckets[bucket, slot] == old:
            buckets[bucket, slot] = new
            return True
    return False


@helper
def _insert(buckets: Array, entry: int, bucket: int, other: int) -> bool:
    vacant = int64(0)
    if _replace(buckets, other, vacant, entry):
        return True
    for eviction in range(_MOST_EVICTIONS):
        if _replace(buckets, bucket, vacant, entry):
            return True
        slot = mix(entry, eviction) & (SLOTS - 1)
        entry, buckets[bucket, slot] = int64(buckets[bucket, slot]), entry
        bucket = _other_bucket(buckets, bucket, entry >> TAG_BITS)
    return False


@kernel
def add(buckets: Array, bits: int, claims: Array, tag: int) -> bool:
    """False if the filter is full. It has then lost an entry and must be rebuilt."""
    for claim in claims:
        fingerprint, bucket, other = _place(buckets, bits, claim["low"], claim["high"])
        if not _insert(buckets, fingerprint << TAG_BITS | tag & TAG_MASK, bucket, other):
            return False
    return True


@kernel
def delete(buckets: Array, bits: int, claims: Array, tag: int) -> None:
    for claim in claims:
        fingerprint, bucket, other = _place(buckets, bits, claim["low"], claim["high"])
        entry, vacant = fingerprint << TAG_BITS | tag & TAG_MASK, int64(0)
        if not _replace(buckets, bucket, entry, vacant):
            _replace(buckets, other, entry, vacant)


@kernel
def matching_tags(buckets: Array, bits: int, claims: Array) -> Array:
    """The distinct tags of all entries that may be one of these claims."""
    seen = np.zeros((TAG_MASK + 1) // 64, np.int64)
    tags = np.empty(min(2 * SLOTS * len(claims), TAG_MASK + 1), np.int64)
    count = 0
    for claim in claims:
        fingerprint, bucket, other = _place(buckets, bits, claim["low"], claim["high"])
        for candidate in (bucket, other):
            for slot in range(SLOTS):
                entry = int64(buckets[candidate, slot])
                tag = entry & TAG_MASK
                if entry >> TAG_BITS == fingerprint and not seen[tag >> 6] >> (tag & 63) & 1:
                    seen[tag >> 6] |= 1 << (tag & 63)
                    tags[count] = tag
                    count += 1
    return tags[:count]
