"""What a stack consists of, and where in its folder everything is."""

import socket
from contextlib import ExitStack
from pathlib import Path

import msgspec

from schemas.errors import TocsinError
from schemas.vocabulary import Lane

HOST = "127.0.0.1"


class LanePorts(msgspec.Struct):
    rest: int
    rpc: int


class Plan(msgspec.Struct):
    kafka_port: int
    controller_port: int
    lanes: dict[Lane, LanePorts]
    parallelism: int
    without_state: bool
    v: int = 1

    @property
    def brokers(self) -> str:
        return f"{HOST}:{self.kafka_port}"

    def flink_url(self, lane: Lane) -> str:
        return f"http://{HOST}:{self.lanes[lane].rest}"


class Home:
    def __init__(self, folder: Path) -> None:
        self.root = folder.resolve()
        self.config = self.root / "tocsin.toml"
        self.env = self.root / "env"
        self.kafka = self.root / "kafka"
        self.logs = self.root / "logs"
        self.run = self.root / "run"  # Made anew at each start.
        self.ready = self.run / "ready"
        self.failure = self.run / "failure"
        self._plan = self.root / "stack.json"

    def state(self, lane: Lane) -> Path:
        return self.root / "state" / lane

    def read_plan(self) -> Plan | None:
        if not self._plan.exists():
            return None
        return msgspec.json.decode(self._plan.read_bytes(), type=Plan)

    def write_plan(self, plan: Plan) -> None:
        self._plan.write_bytes(msgspec.json.encode(plan))
        variables = {
            "TOCSIN_KAFKA": plan.brokers,
            **{f"TOCSIN_FLINK_{lane.upper()}": plan.flink_url(lane) for lane in plan.lanes},
        }
        self.env.write_text("".join(f"{name}={value}\n" for name, value in variables.items()))


def make_plan(
    before: Plan | None,
    lanes: list[Lane],
    parallelism: int,
    kafka_port: int | None,
    without_state: bool,
) -> Plan:
    """Kafka keeps its earlier port if that is free, so that clients need no new address."""
    with ExitStack() as held:

        def claim(wanted: int = 0, insist: bool = False) -> int:
            try:
                listener = held.enter_context(socket.create_server((HOST, wanted)))
            except OSError as error:
                if insist or not wanted:
                    raise TocsinError(f"port {wanted} cannot be used: {error.strerror}") from None
                return claim()
            return int(listener.getsockname()[1])

        kafka = claim(kafka_port or (before.kafka_port if before else 0), insist=bool(kafka_port))
        controller = claim(before.controller_port if before else 0)
        ports = {lane: LanePorts(claim(), claim()) for lane in lanes}
        return Plan(kafka, controller, ports, parallelism, without_state)
