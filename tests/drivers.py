"""Runs the job's Python without Flink: the same intake, routers and shards, on dicts."""

import json
from collections import Counter, defaultdict
from datetime import datetime

import msgspec

from connectors.files.discovery import discover
from connectors.files.reading import read
from schemas import topics
from schemas.config import load_config
from schemas.inputs import Marker
from schemas.times import NEVER, micros
from udfs import messages
from udfs.history import STRETCH_BYTES, History
from udfs.intake.packer import Packer
from udfs.live import LiveShard
from udfs.policy import Policy
from udfs.records import to_json_lines, to_records
from udfs.router import Router
from udfs.store import Store


def numbered(records):
    return {
        row: record if isinstance(record, bytes) else json.dumps(record).encode()
        for row, record in enumerate(records)
    }


def replay(config, users, events, audiences=(), tuning=None, stretch_bytes=STRETCH_BYTES):
    """Returns the rows of decisions."""
    packer, policy = Packer(config), Policy(config)
    routers = defaultdict(lambda: Router(Store(), config.shards, None))
    shards = defaultdict(lambda: History(policy, Store(), tuning, stretch_bytes))
    for source, records in (("events", events), ("audiences", audiences), ("users", users)):
        for message in packer.pack(source, numbered(records)).messages:
            address = messages.address_of(message)
            if messages.is_for_router(message):
                kind, table = messages.kind_of(message), messages.table_of(message)
                assert not list(routers[address].receive(kind, table))
            else:
                shards[address].spill(message)
    for router in routers.values():
        while router.can_release():
            for message in router.release():
                shards[messages.address_of(message)].spill(message)
    text = b"".join(
        to_json_lines(outcomes) for shard in shards.values() for outcomes in shard.play()
    )
    return [json.loads(line) for line in text.splitlines()]


def comparable(rows):
    """Deliveries with their events and time, and suppressions event by event."""
    found = Counter()
    for row in rows:
        who = row["user"], row["channel"]
        if row["outcome"] == "deliver":
            at = micros(datetime.fromisoformat(row["at"]))
            found[*who, "deliver", tuple(sorted(row["events"])), at] += 1
        else:
            found.update((*who, row["reason"], event) for event in row["events"])
    return found


class LiveLane:
    """One lane's job, on a clock that the test moves."""

    def __init__(self, config, lane, now=0, tuning=None, caught_up=True):
        self.config, self.lane, self.now, self.tuning = config, lane, now, tuning
        self.start = "first"
        self.records = defaultdict(list)
        self.problems = []
        self.delivered = []
        self.stores = defaultdict(Store)
        self.restore()
        if caught_up:
            self.mark(0, of=1)

    def restore(self):
        """Drops everything but the stored bytes."""
        self.packer, self._policy = Packer(self.config, self.lane), Policy(self.config)
        self._parts = {}
        for address, old in list(self.stores.items()):
            self.stores[address] = Store(dict(old.pages), dict(old.queues), dict(old.audiences))
            self._part(*address)

    def mark(self, index, of):
        marker = msgspec.json.encode(Marker(self.start, index, of))
        self._deliver(self.packer.pack_markers([marker]))

    def send(self, source, *records):
        packed = self.packer.pack(source, numbered(records))
        self.problems += packed.problems
        self._deliver(packed.messages)

    def run_until(self, time):
        """Fires timers one by one, each at its own time."""
        while self.step(time):
            pass
        self.now = max(self.now, time)

    def step(self, time=NEVER - 1):
        for (is_router, _), part in list(self._parts.items()):
            while is_router and part.can_release():
                self._deliver(list(part.release()))
        wakes = [(p.next_wake(), n) for (is_router, n), p in self._parts.items() if not is_router]
        wake, number = min(wakes, default=(NEVER, 0))
        if wake > time:
            return False
        self.now = max(self.now, wake)
        self._emit(self._parts[False, number].wake(self.now))
        return True

    def rows(self):
        return [
            {**decision, "user": user}
            for record in self.records[topics.DECISIONS]
            for decision in json.loads(record)["decisions"]
            for user in decision["users"]
        ]

    def deliveries(self, channel):
        return [
            json.loads(record) for record in self.records[topics.deliveries(channel, self.lane)]
        ]

    def _part(self, is_router, number):
        if (is_router, number) not in self._parts:
            store = self.stores[is_router, number]
            self._parts[is_router, number] = (
                Router(store, self.config.shards, self.start)
                if is_router
                else LiveShard(self.lane, self._policy, store, self.start, self.tuning)
            )
        return self._parts[is_router, number]

    def _deliver(self, batch):
        for message in batch:
            self.delivered.append(message)
            kind, table = messages.kind_of(message), messages.table_of(message)
            part = self._part(messages.is_for_router(message), messages.address_of(message))
            if isinstance(part, Router):
                self._deliver(list(part.receive(kind, table)))
            else:
                self._emit(part.receive(kind, table, self.now))

    def _emit(self, results):
        for outcomes in results:
            for topic, records in to_records(self.lane, outcomes).items():
                self.records[topic] += records


def replay_folder(folder):
    records = defaultdict(list)
    for file in discover(folder):
        records[file.source] += [
            record for chunk in read(file) for record in chunk.records.values()
        ]
    config = load_config(folder / "tocsin.toml")
    return replay(config, records["users"], records["events"], records["audiences"])
