"""The Cuckoo filter beside pybloom-live's Bloom filter, at about the same false positive rate."""

import time

import numpy as np
from pybloom_live import BloomFilter

from udfs.digests import long_digests
from udfs.kernels import cuckoo
from udfs.kernels.layouts import CLAIM, Array

_BUCKETS = 1 << 16
_KEYS = int(_BUCKETS * cuckoo.SLOTS * 0.9)


def _claims(keys: list[str]) -> Array:
    claims = np.zeros(len(keys), CLAIM)
    claims["low"], claims["high"] = long_digests(map(str.encode, keys)).T
    return claims


def measure() -> dict[str, tuple[float, float]]:
    """For each: keys checked and then added in a second, hashing included, and bytes a key."""
    keys = [f"comment_reply:reply-{number}" for number in range(_KEYS)]
    buckets = np.zeros((_BUCKETS, cuckoo.SLOTS), np.uint32)

    def check_and_add(some: list[str]) -> None:
        claims = _claims(some)
        cuckoo.matching_tags(buckets, 16, claims)
        if not cuckoo.add(buckets, 16, claims, 0):
            raise RuntimeError("the filter is full")

    check_and_add(["compile"])
    began = time.perf_counter()
    for start in range(0, _KEYS, 256):
        check_and_add(keys[start : start + 256])
    ours = time.perf_counter() - began

    bloom = BloomFilter(_KEYS, error_rate=2 * cuckoo.SLOTS * 0.9 / 2**16)
    began = time.perf_counter()
    for key in keys:
        bloom.add(key)  # Says whether it was there, too.
    theirs = time.perf_counter() - began
    return {
        "cuckoo": (_KEYS / ours, buckets.nbytes / _KEYS),
        "bloom": (_KEYS / theirs, bloom.num_bits / 8 / _KEYS),
    }
