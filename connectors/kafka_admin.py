"""What is done to Kafka before a job starts."""

import logging
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import msgspec
from confluent_kafka import (
    Consumer,
    KafkaError,
    KafkaException,
    Producer,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, OffsetSpec  # type: ignore[attr-defined]
from confluent_kafka.cimpl import NewTopic

from schemas import topics
from schemas.errors import TocsinError
from schemas.inputs import MARKER_KEYS, Marker
from schemas.vocabulary import Lane

_TIMEOUT = 30

_log = logging.getLogger(__name__)
_log.addHandler(logging.NullHandler())


class Cluster:
    def __init__(self, brokers: str) -> None:
        self._brokers = brokers
        self._settings: dict[str, Any] = {"bootstrap.servers": brokers, "logger": _log}
        self._admin = AdminClient(self._settings)

    def answers(self) -> bool:
        try:
            self.partition_counts(timeout=2)
        except TocsinError:
            return False
        return True

    def partition_counts(self, timeout: float = _TIMEOUT) -> dict[str, int]:
        with self._explained():
            listed = self._admin.list_topics(timeout=timeout).topics
        return {name: len(topic.partitions) for name, topic in listed.items()}

    def create_missing_topics(self, partitions: int) -> None:
        existing = self.partition_counts()
        missing = [
            NewTopic(
                name,
                partitions,
                config={"cleanup.policy": "compact"} if name in topics.COMPACTED else {},
            )
            for name in topics.every_topic()
            if name not in existing
        ]
        with self._explained():
            for created in self._admin.create_topics(missing).values() if missing else ():
                created.result(_TIMEOUT)

    def positions(self, group: str, topic: str) -> dict[tuple[str, int], int]:
        """The offsets that a consumer group has committed, by topic and partition."""
        places = [TopicPartition(topic, n) for n in range(self.partition_counts().get(topic, 0))]
        # Not the admin client's call: it crashes the process if the broker has only just started.
        consumer = Consumer({**self._settings, "group.id": group, "enable.auto.commit": False})
        with self._explained(), closing(consumer):
            found = consumer.committed(places, _TIMEOUT) if places else []
        return {(one.topic, one.partition): one.offset for one in found if one.offset >= 0}

    def end_offsets(self, names: list[str]) -> dict[tuple[str, int], int]:
        counts = self.partition_counts()
        end = OffsetSpec.latest()  # type: ignore[no-untyped-call]
        latest = {TopicPartition(name, n): end for name in names for n in range(counts[name])}
        with self._explained():
            asked = self._admin.list_offsets(latest)
            return {
                (one.topic, one.partition): found.result(_TIMEOUT).offset
                for one, found in asked.items()
            }

    def write_markers(self, lane: Lane) -> str:
        """Marks the end of every users and audiences partition. Returns the name of this start."""
        counts = self.partition_counts()
        if missing := [name for name in topics.used_by(lane) if name not in counts]:
            raise TocsinError(f"Kafka at {self._brokers} lacks the topics {', '.join(missing)}")
        places = [(name, number) for name in topics.COMPACTED for number in range(counts[name])]
        start = uuid.uuid4().hex
        errors: list[KafkaError | None] = []
        producer = Producer({**self._settings, "message.timeout.ms": _TIMEOUT * 1000})
        for index, (topic, partition) in enumerate(places):
            producer.produce(
                topic,
                key=MARKER_KEYS[lane],
                value=msgspec.json.encode(Marker(start, index, len(places))),
                partition=partition,
                on_delivery=lambda error, _: errors.append(error),
            )
        producer.flush()
        if error := next(filter(None, errors), None):
            raise TocsinError(f"Kafka at {self._brokers} refused a marker: {error.str()}")
        return start

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except KafkaException as error:
            raise TocsinError(f"Kafka at {self._brokers}: {error.args[0].str()}") from None
