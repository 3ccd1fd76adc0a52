"""One job on a fresh Kafka broker, with the local stack's Flink settings, and a stopwatch."""

import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil
from confluent_kafka import Consumer, Message, Producer, TopicPartition

from benchmarks import workload
from connectors.kafka_admin import Cluster
from schemas import topics
from schemas.vocabulary import Lane
from tocsin.stack import broker, processes
from tocsin.stack.flink_api import FlinkApi
from tocsin.stack.lane import Application
from tocsin.stack.plan import Home, Plan, make_plan

_PATIENCE = 600
_QUIET_SECONDS = 4


@contextmanager
def rig(module: str, lane: Lane) -> Iterator["Rig"]:
    with tempfile.TemporaryDirectory(prefix="tocsin-bench-") as folder:
        home, plan = Home(Path(folder)), make_plan(None, [lane], 1, None, False)
        home.run.mkdir()
        home.logs.mkdir()
        home.config.write_text(workload.CONFIG)
        try:
            yield Rig(home, plan, module, lane)
        finally:
            processes.stop([one for group in processes.running(home).values() for one in group])


class Rig:
    def __init__(self, home: Home, plan: Plan, module: str, lane: Lane) -> None:
        self._home, self._plan, self._lane = home, plan, lane
        self._api = FlinkApi(plan.flink_url(lane))
        self._cluster = Cluster(plan.brokers)
        self._children = [processes.spawn(home, broker.prepare(home, plan))]
        self._wait(self._cluster.answers)
        self._cluster.create_missing_topics(broker.PARTITIONS)

        application, began = Application(home, plan, lane), time.time()
        for program in (application.job_manager(module), *application.task_managers()):
            self._children.append(processes.spawn(home, program))
        self._wait(lambda: bool((job := self._api.job()) and job.is_working))
        self.start_up = time.time() - began

    def load(self, topic: str, records: workload.Records) -> float:
        """Seconds from the records' release until a completed checkpoint covers them."""
        began, ends = self._release(topic, records)
        group = topics.job_group(self._lane)

        producer = Producer({"bootstrap.servers": self._plan.brokers})

        def is_covered() -> bool:
            # Flink commits offsets only between polls, and an idle poll lasts ten seconds.
            producer.produce(topic, workload.FILLER, b"filler")
            producer.flush()
            positions = self._cluster.positions(group, topic)
            return all(positions.get(place, 0) >= end for place, end in ends.items())

        self._wait(is_covered)
        return time.time() - began

    def decide(self, records: workload.Records) -> tuple[float, list[Message]]:
        """Seconds from the events' release until the broker has the last output, and the output."""
        outputs = topics.written_by(self._lane)
        before = self._cluster.end_offsets(outputs)
        began, _ = self._release(topics.events(self._lane), records)
        ends, changed = before, time.time()

        def is_quiet() -> bool:
            nonlocal ends, changed
            time.sleep(0.5)
            if (now := self._cluster.end_offsets(outputs)) != ends:
                ends, changed = now, time.time()
            return ends != before and time.time() > changed + _QUIET_SECONDS

        self._wait(is_quiet)
        written = self._read(before)
        return max(message.timestamp()[1] for message in written) / 1000 - began, written

    def trickle(self, records: workload.Records, rate: int, topic: str) -> list[Message]:
        """Sends so many events a second, and returns what they led to on one topic."""
        before = self._cluster.end_offsets([topic])
        producer = Producer({"bootstrap.servers": self._plan.brokers, "linger.ms": 0})
        for key, value in records:
            producer.produce(topics.events(self._lane), value, key)
            producer.flush()
            time.sleep(1 / rate)
        return self._read(before)

    def _release(
        self, topic: str, records: workload.Records
    ) -> tuple[float, dict[tuple[str, int], int]]:
        """Writes in one transaction, so that the producer has finished before the job sees any."""
        settings = {"transactional.id": "bench", "transaction.timeout.ms": 900_000, "linger.ms": 50}
        producer = Producer(
            {"bootstrap.servers": self._plan.brokers, "compression.type": "lz4", **settings}
        )
        producer.init_transactions()
        producer.begin_transaction()
        before = self._cluster.end_offsets([topic])
        for number, (key, value) in enumerate(records):
            producer.produce(topic, value, key)
            if number % 50_000 == 0:
                producer.flush()
        producer.flush()
        ends = {
            place: end
            for place, end in self._cluster.end_offsets([topic]).items()
            if end > before[place]
        }
        self._wait(lambda: psutil.cpu_percent(1) < 40, seconds=20, insist=False)
        began = time.time()
        producer.commit_transaction()
        return began, ends

    def _read(self, starts: dict[tuple[str, int], int]) -> list[Message]:
        consumer = Consumer({"bootstrap.servers": self._plan.brokers, "group.id": "bench"})
        consumer.assign([TopicPartition(*place, offset) for place, offset in starts.items()])
        messages: list[Message] = []
        while batch := consumer.consume(10_000, 3):
            messages += batch
        consumer.close()
        return messages

    def _wait(
        self, is_done: Callable[[], bool], seconds: float = _PATIENCE, insist: bool = True
    ) -> None:
        deadline = time.time() + seconds
        while not is_done():
            job = self._api.job() if int(time.time() * 10) % 20 == 0 else None
            failures = self._api.failures(job) if job else []
            if failures or any(child.poll() is not None for child in self._children):
                logs = (log.read_text()[-3000:] for log in self._home.logs.glob("*jobmanager*.log"))
                raise RuntimeError("the job failed:\n" + "\n".join(failures or logs))
            if time.time() > deadline:
                if insist:
                    raise TimeoutError(f"the job was not done in {seconds} s")
                return
            time.sleep(0.1)
