"""One lane's Flink application: a JobManager and its TaskManagers."""

import shutil
from pathlib import Path

import yaml

from connectors.jars import jar_folder
from schemas.vocabulary import Lane
from tocsin import java
from tocsin.stack.broker import TRANSACTION_TIMEOUT
from tocsin.stack.plan import HOST, Home, Plan
from tocsin.stack.processes import Program

_FLINK_CONF = java.PROJECT / "flink-conf"


def job_manager_name(lane: Lane) -> str:
    return f"{lane}-jobmanager"


def task_manager_names(lane: Lane, plan: Plan) -> list[str]:
    return [f"{lane}-taskmanager-{number + 1}" for number in range(plan.parallelism)]


def latest_state(home: Home, lane: Lane) -> Path | None:
    """The newest complete checkpoint or savepoint."""
    state = home.state(lane)
    found = [*state.glob("checkpoints/*/chk-*/_metadata"), *state.glob("savepoints/*/_metadata")]
    return max(found, key=lambda path: path.stat().st_mtime_ns).parent if found else None


class Application:
    def __init__(self, home: Home, plan: Plan, lane: Lane) -> None:
        self._home = home
        self._plan = plan
        self._lane = lane
        self._folder = home.run / lane
        for name in ("lib", "tmp"):
            (self._folder / name).mkdir(parents=True, exist_ok=True)
        flink = java.flink_home()
        for jar in (
            *flink.glob("lib/*.jar"),
            *flink.glob("opt/flink-python*"),
            *jar_folder("flink").iterdir(),
        ):
            (self._folder / "lib" / jar.name).symlink_to(jar)
        shutil.copytree(_FLINK_CONF, self._folder / "conf")
        (self._folder / "conf" / "config.yaml").write_text(
            yaml.safe_dump(self._settings(), width=1e9)
        )

    def job_manager(self, module: str = "jobs.live") -> Program:
        arguments = ["--job-classname", "org.apache.flink.client.python.PythonDriver"]
        if state := latest_state(self._home, self._lane):
            arguments += ["--fromSavepoint", f"file://{state}"]
        arguments += ["-pym", module, "--lane", self._lane, "--brokers", self._plan.brokers]
        arguments += [
            "--config",
            str(self._home.config),
            "--transaction-timeout",
            TRANSACTION_TIMEOUT,
        ]
        if self._plan.without_state:
            arguments.append("--without-state")
        return self._program(job_manager_name(self._lane), "standalone-job.sh", arguments)

    def task_managers(self) -> list[Program]:
        return [
            # A fixed id makes a replacement reuse, and so clean, its predecessor's working folder.
            self._program(name, "taskmanager.sh", [f"-Dtaskmanager.resource-id={name}"])
            for name in task_manager_names(self._lane, self._plan)
        ]

    def _program(self, name: str, script: str, arguments: list[str]) -> Program:
        environment = {
            **java.environment(),
            "FLINK_CONF_DIR": str(self._folder / "conf"),
            "FLINK_LIB_DIR": str(self._folder / "lib"),
            "FLINK_LOG_DIR": str(self._home.logs),
            "FLINK_IDENT_STRING": name,
            "TMPDIR": str(self._folder / "tmp"),
        }
        command = ["bash", str(java.flink_home() / "bin" / script), "start-foreground", *arguments]
        return Program(name, command, environment)

    def _settings(self) -> dict[str, object]:
        ports, state = self._plan.lanes[self._lane], self._home.state(self._lane)
        stock = yaml.safe_load((java.flink_home() / "conf" / "config.yaml").read_text())
        options = [
            stock["env"]["java"]["opts"]["all"],
            "-Xss4m -XX:-UsePerfData -XX:+UseParallelGC -XX:NewRatio=1",
            f"-Djava.io.tmpdir={self._folder / 'tmp'}",
        ]
        return {
            **yaml.safe_load((_FLINK_CONF / "config.yaml").read_text()),
            **java.python_settings(),
            **dict.fromkeys(("jobmanager.rpc.address", "jobmanager.bind-host"), HOST),
            **dict.fromkeys(("taskmanager.host", "taskmanager.bind-host"), HOST),
            **dict.fromkeys(("rest.address", "rest.bind-address"), HOST),
            "jobmanager.rpc.port": ports.rpc,
            "rest.port": ports.rest,
            "parallelism.default": self._plan.parallelism,
            "env.java.opts.all": " ".join(options),
            "env.java.opts.jobmanager": "-XX:TieredStopAtLevel=1",
            "env.pid.dir": str(self._folder),
            "io.tmp.dirs": str(self._folder / "tmp"),
            "execution.checkpointing.dir": f"file://{state / 'checkpoints'}",
            "execution.checkpointing.savepoint-dir": f"file://{state / 'savepoints'}",
        }
