"""Compiles the kernels, or loads them from the cache, by playing a tiny history."""

import gc
from functools import cache

import msgspec

from schemas.config import Cap, Config, NotificationType
from schemas.inputs import Source
from schemas.times import DAY
from udfs import messages
from udfs.intake.alike_users import FEWEST_RECORDS
from udfs.intake.packer import Packer
from udfs.live import LiveShard
from udfs.policy import Policy
from udfs.records import to_records
from udfs.store import Store


@cache
def warm_up() -> None:
    """So that the first real event does not wait for the compiler."""
    kind = NotificationType("social", ("in_app", "push"), bundle="1s", caps=(Cap(1, "1h"),))
    config = Config({"t": kind}, shards=1)
    packer, policy, store = Packer(config), Policy(config), Store()

    def pack(source: Source, record: object) -> list[bytes]:
        return packer.pack(source, {0: msgspec.json.encode(record)}).messages

    packer.pack("users", dict.fromkeys(range(FEWEST_RECORDS), b'{"id": "u"}'))
    shard = LiveShard("social", policy, store, "")
    for message in (
        *packer.pack_markers([b'{"start": "", "index": 0, "of": 1}']),
        *pack("users", {"id": "u", "devices": [{"provider": "fcm", "token": "t"}]}),
        *pack("events", {"cancels": "c", "type": "t", "at": 0, "to": "v"}),
        *pack("events", {"id": "e", "type": "t", "at": 0, "to": "u"}),
    ):
        if not messages.is_for_router(message):
            for outcomes in shard.receive(messages.kind_of(message), messages.table_of(message), 0):
                to_records("social", outcomes)
    for now in (DAY // 2, 8 * DAY):
        reopened = Store(store.pages, store.queues, store.audiences)
        list(LiveShard("social", policy, reopened, "").wake(now))


def calm_collector() -> None:
    """Batches make many short-lived objects and no cycles; scanning them costs a third more."""
    gc.freeze()
    gc.set_threshold(200_000)
