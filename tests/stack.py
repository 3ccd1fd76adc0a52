"""A real local stack, used as a user would: through the command line and Kafka."""

import json
import subprocess
import sys
import time
import uuid
from collections import defaultdict

from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition

from connectors.kafka_admin import Cluster
from tocsin.stack import processes
from tocsin.stack.flink_api import FlinkApi
from tocsin.stack.plan import Home


def tocsin(*arguments, timeout=600, **options):
    command = [sys.executable, "-m", "tocsin", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=timeout, **options)


def event(name, kind, **fields):
    return {"id": name, "type": kind, "at": time.time(), **fields}


def wait_for(condition, what, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(0.02)
    return result


class Stack:
    def __init__(self, folder, config):
        self.folder = folder / "stack"
        self.home = Home(self.folder)
        self.config = folder / "tocsin.toml"
        self.config.write_text(config)

    def run(self, command, *arguments):
        return tocsin(command, "--dir", self.folder, *arguments)

    def up(self, *arguments):
        done = self.run("up", "--config", self.config, *arguments)
        assert done.returncode == 0, done.stdout + done.stderr
        self.env = dict(line.split("=", 1) for line in self.home.env.read_text().splitlines())
        self.brokers = self.env["TOCSIN_KAFKA"]

    def down(self):
        done = self.run("down")
        assert done.returncode == 0, done.stderr
        return done.stdout

    def produce(self, topic, records, key=None, **settings):
        producer = Producer({"bootstrap.servers": self.brokers, **settings})
        for record in records:
            value = json.dumps(record).encode() if isinstance(record, dict) else record
            name = key(record) if key else None
            while True:
                try:
                    producer.produce(topic, value, name)
                    break
                except BufferError:
                    producer.poll(0.05)
        assert producer.flush(60) == 0

    def reader(self, *topics, isolation="read_committed"):
        return Reader(self.brokers, topics, isolation)

    def failures(self, lane):
        api = FlinkApi(self.env[f"TOCSIN_FLINK_{lane.upper()}"])
        return api.failures(wait_for(api.job, "Flink's API"))

    def checkpoints(self, lane):
        job = FlinkApi(self.env[f"TOCSIN_FLINK_{lane.upper()}"]).job()
        return job.checkpoints if job else 0

    def process(self, name):
        return processes.running(self.home)[name][0]


class Reader:
    def __init__(self, brokers, topics, isolation):
        settings = {
            "group.id": uuid.uuid4().hex,
            "enable.auto.commit": False,
            "fetch.wait.max.ms": 20,
        }
        self._consumer = Consumer(
            {"bootstrap.servers": brokers, "isolation.level": isolation, **settings}
        )
        counts = Cluster(brokers).partition_counts()
        self._consumer.assign(
            [
                TopicPartition(t, number, OFFSET_BEGINNING)
                for t in topics
                for number in range(counts[t])
            ]
        )
        self._records = defaultdict(list)

    def read(self, topic):
        """All records of the topic so far."""
        for message in self._consumer.consume(10_000, 0.02):
            assert not message.error(), message.error()
            self._records[message.topic()].append(json.loads(message.value()))
        return self._records[topic]

    def outcomes(self, event):
        return {
            (user, decision["channel"], decision.get("reason", "deliver"))
            for record in self.read("decisions")
            for decision in record["decisions"]
            if event in decision["events"]
            for user in decision["users"]
        }

    def close(self):
        self._consumer.close()
