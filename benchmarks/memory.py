"""Resident memory for each user: the growth of a process that holds all of a lane's shards.

Stored values go to a file, as they go to RocksDB in a job. A TaskManager's own size would hide
this figure among the JVM's heap and RocksDB's caches, whose limits do not depend on users.
"""

import json
import os
import sys
import tempfile
import time
from collections.abc import Iterable
from itertools import islice
from typing import BinaryIO

import psutil

from benchmarks import workload
from schemas.config import parse_config
from schemas.inputs import Source
from schemas.times import micros
from udfs import messages
from udfs.intake.packer import Packer
from udfs.live import LiveShard
from udfs.policy import Policy
from udfs.store import Store
from udfs.warmup import warm_up

_BATCH = 100_000


class _FileArea:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._places: dict[str, tuple[int, int]] = {}

    def get(self, key: str) -> bytes | None:
        return self[key] if key in self._places else None

    def __getitem__(self, key: str) -> bytes:
        return os.pread(self._file.fileno(), *self._places[key])

    def __setitem__(self, key: str, value: bytes) -> None:
        self._places[key] = len(value), self._file.tell()
        self._file.write(value)

    def __delitem__(self, key: str) -> None:
        del self._places[key]

    def keys(self) -> Iterable[str]:
        return self._places.keys()


def measure(count: int, seed: int, file: BinaryIO) -> dict[str, float]:
    config = parse_config(workload.CONFIG)
    packer, policy, now = Packer(config), Policy(config), micros(time.time())
    stores = (
        Store(_FileArea(file), _FileArea(file), _FileArea(file)) for _ in range(config.shards)
    )
    shards = [LiveShard("campaign", policy, store, "") for store in stores]
    marker = packer.pack_markers([b'{"start": "", "index": 0, "of": 1}'])

    def deliver(batch: list[bytes]) -> None:
        for message in batch:
            kind, table = messages.kind_of(message), messages.table_of(message)
            if not messages.is_for_router(message):
                list(shards[messages.address_of(message)].receive(kind, table, now))
            elif kind == messages.Kind.EVENTS:
                deliver([messages.to_shard(shard, kind, table) for shard in range(config.shards)])

    def feed(source: Source, records: workload.Records) -> None:
        while batch := dict(enumerate(value for _, value in islice(records, _BATCH))):
            deliver(packer.pack(source, batch).messages)

    warm_up()
    deliver(marker)
    users = workload.users(count, seed)
    packer.pack(
        "users", dict(enumerate(value for _, value in islice(workload.users(count, seed), _BATCH)))
    )
    before = psutil.Process().memory_info().rss
    feed("users", users)
    feed("audiences", workload.members(count))
    loaded = psutil.Process().memory_info().rss
    feed("events", workload.sale(0))
    decided = 0
    for shard in shards:
        while shard.next_wake() <= now:
            decided += sum(outcomes.tally().total() for outcomes in shard.wake(now))
    sent = psutil.Process().memory_info().rss
    return {
        "loaded": (loaded - before) / count,
        "sent": (sent - before) / count,
        "decided": decided,
    }


if __name__ == "__main__":
    with tempfile.TemporaryFile(buffering=0) as scratch:
        print(json.dumps(measure(int(sys.argv[1]), int(sys.argv[2]), scratch)))
