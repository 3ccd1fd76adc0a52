"""A single Kafka node in KRaft mode."""

import base64
import subprocess
import uuid

from connectors.jars import jar_folder
from schemas.errors import TocsinError
from schemas.times import MILLISECOND, duration
from tocsin.java import java
from tocsin.stack.plan import HOST, Home, Plan
from tocsin.stack.processes import Program

NAME = "kafka"
PARTITIONS = 4
TRANSACTION_TIMEOUT = "7d"
"""Output that a checkpoint covers is lost if its transaction times out while a lane is down."""


def prepare(home: Home, plan: Plan) -> Program:
    controller = f"{HOST}:{plan.controller_port}"
    settings = {
        "process.roles": "broker,controller",
        "node.id": 1,
        "listeners": f"PLAINTEXT://{plan.brokers},CONTROLLER://{controller}",
        "controller.listener.names": "CONTROLLER",
        "controller.quorum.voters": f"1@{controller}",
        "log.dirs": "../kafka",  # Relative, so that no character of the path needs escaping.
        "auto.create.topics.enable": "false",
        "log.message.timestamp.type": "LogAppendTime",
        "transaction.max.timeout.ms": duration(TRANSACTION_TIMEOUT) // MILLISECOND,
        "group.initial.rebalance.delay.ms": 0,
        "offsets.retention.minutes": 10 * 365 * 24 * 60,  # They show that a lane has run before.
        "offsets.topic.replication.factor": 1,
        "offsets.topic.num.partitions": 1,
        "transaction.state.log.replication.factor": 1,
        "transaction.state.log.min.isr": 1,
        "transaction.state.log.num.partitions": 1,
    }
    file = home.run / "kafka.properties"
    file.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
    jvm = [
        java(),
        "-Xmx1g",
        "-XX:-UsePerfData",
        f"-Djava.io.tmpdir={home.run}",
        "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
        "-Dorg.slf4j.simpleLogger.showDateTime=true",
        *("-cp", str(jar_folder("broker") / "*")),
    ]
    if not (home.kafka / "meta.properties").exists():
        cluster = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        command = [
            *jvm,
            "kafka.tools.StorageTool",
            "format",
            f"--cluster-id={cluster}",
            "-c",
            str(file),
        ]
        done = subprocess.run(command, cwd=home.run, capture_output=True, text=True)
        if done.returncode:
            raise TocsinError(f"Kafka could not format {home.kafka}: {done.stdout}{done.stderr}")
    return Program(NAME, [*jvm, "kafka.Kafka", str(file)], {})
