"""The process behind `tocsin up`: starts the others, and replaces any that dies."""

import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from connectors.kafka_admin import Cluster
from schemas.errors import TocsinError, find_in
from schemas.vocabulary import Lane
from tocsin.stack import broker, processes
from tocsin.stack.flink_api import FlinkApi
from tocsin.stack.lane import Application, job_manager_name, task_manager_names
from tocsin.stack.plan import Home, Plan
from tocsin.stack.processes import Program

_START_WITHIN = 600
_SECONDS_BETWEEN_RESTARTS = 3


class Supervisor:
    def __init__(self, home: Home, plan: Plan) -> None:
        self._home = home
        self._plan = plan
        self._children: dict[str, tuple[Program, subprocess.Popen[bytes]]] = {}
        self._applications = {lane: Application(home, plan, lane) for lane in plan.lanes}
        self._began = time.time()

    def start(self) -> None:
        self._spawn(broker.prepare(self._home, self._plan))
        cluster = Cluster(self._plan.brokers)
        self._wait("Kafka", cluster.answers)
        cluster.create_missing_topics(broker.PARTITIONS)
        for lane in self._plan.lanes:
            self._start_lane(lane)
        self._wait("the jobs", lambda: all(list(map(self._is_working, self._plan.lanes))))

    def keep_running(self) -> None:
        lanes = {job_manager_name(lane): lane for lane in self._plan.lanes}
        while True:
            time.sleep(0.2)
            if name := self._dead():
                print(f"{time.ctime()}: {name} has ended; starting it again", flush=True)
                if lane := lanes.get(name):
                    self._kill(name, *task_manager_names(lane, self._plan))
                    self._start_lane(lane)
                else:
                    self._kill(name)
                    self._spawn(self._children[name][0])
                time.sleep(_SECONDS_BETWEEN_RESTARTS)

    def _start_lane(self, lane: Lane) -> None:
        application = self._applications[lane]
        for program in (application.job_manager(), *application.task_managers()):
            self._spawn(program)

    def _spawn(self, program: Program) -> None:
        self._children[program.name] = program, processes.spawn(self._home, program)

    def _kill(self, *names: str) -> None:
        """Also ends what they started: a killed TaskManager leaves its Python worker behind."""
        running = processes.running(self._home)
        processes.stop([process for name in names for process in running.get(name, ())])
        for name in names:
            self._children[name][1].wait()

    def _dead(self) -> str | None:
        ended = (name for name, (_, child) in self._children.items() if child.poll() is not None)
        return next(ended, None)

    def _is_working(self, lane: Lane) -> bool:
        api = FlinkApi(self._plan.flink_url(lane))
        if (job := api.job()) is None:
            return False
        if message := find_in("\n".join(api.failures(job))):
            raise TocsinError(f"the {lane} lane cannot start: {message}")
        return job.is_working

    def _wait(self, what: str, is_ready: Callable[[], bool]) -> None:
        while not is_ready():
            if name := self._dead():
                logs = self._home.logs.glob(f"*{name}*")
                message = find_in("\n".join(log.read_text(errors="replace") for log in logs))
                raise TocsinError(message or f"{name} ended while starting; see {self._home.logs}")
            if time.time() > self._began + _START_WITHIN:
                raise TocsinError(
                    f"{what} did not start in {_START_WITHIN} s; see {self._home.logs}"
                )
            time.sleep(0.5)


def main() -> None:
    home = Home(Path(sys.argv[1]))
    plan = home.read_plan()
    assert plan
    try:
        supervisor = Supervisor(home, plan)
        supervisor.start()
    except TocsinError as error:
        home.failure.write_text(str(error))
        return
    home.ready.touch()
    supervisor.keep_running()


if __name__ == "__main__":
    main()
