"""`tocsin up`, `status` and `down`."""

import fcntl
import os
import shutil
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from rich import box
from rich.table import Table

from connectors.jars import jar_folder
from connectors.kafka_admin import Cluster
from schemas.config import load_config
from schemas.errors import TocsinError
from schemas.vocabulary import LANES, Lane
from tocsin import java
from tocsin.report import plain_console
from tocsin.sample import SAMPLE_CONFIG
from tocsin.stack import broker, processes
from tocsin.stack.flink_api import FlinkApi
from tocsin.stack.lane import latest_state, task_manager_names
from tocsin.stack.plan import Home, Plan, make_plan
from tocsin.stack.processes import SUPERVISOR, Program

_SAVE_WITHIN = 300


def up(
    folder: Path,
    config: Path | None,
    lanes: list[Lane],
    parallelism: int,
    kafka_port: int | None,
    without_state: bool,
) -> None:
    home, console = Home(folder), plain_console()
    if any(character.isspace() or character in ":,*" for character in str(home.root)):
        raise TocsinError(
            f"Flink's scripts cannot use a path with a space or any of :,* in it: {home.root}"
        )
    before = home.read_plan()
    if not before and home.root.exists() and any(home.root.iterdir()):
        raise TocsinError(
            f"{folder} holds other files than a stack's; choose a new or empty folder"
        )
    config = config or next(
        p for p in (Path("tocsin.toml"), home.config, SAMPLE_CONFIG) if p.exists()
    )
    shards = load_config(config).shards
    if parallelism > shards:
        raise TocsinError(f"--parallelism cannot be more than the {shards} shards")
    java.java()
    with _exclusively(home):
        if before and SUPERVISOR in processes.running(home):
            asked = (
                config.read_bytes(),
                lanes,
                parallelism,
                kafka_port or before.kafka_port,
                False,
            )
            if asked != (
                home.config.read_bytes(),
                list(before.lanes),
                before.parallelism,
                before.kafka_port,
                without_state,
            ):
                raise TocsinError("the stack is up with other settings; run `tocsin down` first")
            console.print("The stack is already up.")
        else:
            if not without_state and any(latest_state(home, lane) for lane in LANES):
                _check_shards(home, shards)
            _stop_everything(home)
            plan = make_plan(before, lanes, parallelism, kafka_port, without_state)
            console.print(
                f"Starting with {'the sample config' if config == SAMPLE_CONFIG else config}"
            )
            _lay_out(home, plan, config)
            _start(home)
    status(folder)


def status(folder: Path) -> bool:
    """Prints it, and returns whether all is well."""
    home, console = Home(folder), plain_console()
    plan, running = home.read_plan(), processes.running(home)
    if not plan or not running:
        console.print(f"No stack is running in {folder}")
        return False
    healthy = Cluster(plan.brokers).answers()
    table = Table("Service", "State", "Address", "", box=box.SIMPLE)
    table.add_row("kafka", "running" if healthy else "down", plan.brokers)
    for lane in plan.lanes:
        job = FlinkApi(plan.flink_url(lane)).job()
        state = job.state.lower() if job else "down"
        if state == "running" and not running.keys() >= set(task_manager_names(lane, plan)):
            state = "restarting"
        healthy &= state == "running"
        age = job and job.checkpoint_age
        table.add_row(
            lane, state, plan.flink_url(lane), f"checkpoint {age:.0f} s ago" if age else ""
        )
    console.print(table, soft_wrap=False)
    if SUPERVISOR not in running:
        console.print("The supervisor has ended, so nothing is restarted. Run `tocsin up`.")
    console.print(
        f"Addresses are in {folder / home.env.name}, and logs in {folder / home.logs.name}"
    )
    return healthy and SUPERVISOR in running


def down(folder: Path) -> None:
    home, console = Home(folder), plain_console()
    if not (plan := home.read_plan()) or not processes.running(home):
        console.print(f"No stack is running in {folder}")
        return
    with _exclusively(home):
        processes.stop(processes.running(home).get(SUPERVISOR, []))
        try:
            with ThreadPoolExecutor() as pool:
                saved = pool.map(_save, map(plan.flink_url, plan.lanes))
                for lane, is_saved in zip(plan.lanes, saved, strict=True):
                    if not is_saved:
                        console.print(
                            f"The {lane} lane made no savepoint; it keeps its last checkpoint."
                        )
        finally:
            _stop_everything(home)
        shutil.rmtree(home.run)
    console.print(f"Stopped. `tocsin up` resumes from the data in {folder}")


@contextmanager
def _exclusively(home: Home) -> Iterator[None]:
    home.root.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor = os.open(home.root, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise TocsinError(f"another `tocsin up` or `down` is at work in {home.root}") from None
        yield
    finally:
        os.close(descriptor)


def _check_shards(home: Home, shards: int) -> None:
    if (stored := load_config(home.config).shards) != shards:
        raise TocsinError(
            f"this stack's state has {stored} shards, and cannot be restored with {shards};"
            " change the config back, or pass --without-state to give the state up"
        )


def _lay_out(home: Home, plan: Plan, config: Path) -> None:
    home.write_plan(plan)
    home.config.write_bytes(config.read_bytes())
    stale = [home.state(lane) for lane in plan.lanes if plan.without_state]
    earlier_logs = home.logs.with_suffix(".previous")
    for folder in (home.run, earlier_logs, *stale):
        shutil.rmtree(folder, ignore_errors=True)
    if home.logs.exists():
        home.logs.rename(earlier_logs)
    home.run.mkdir()
    home.logs.mkdir()


def _start(home: Home) -> None:
    from udfs.warmup import warm_up

    console = plain_console(stderr=True)
    with console.status(
        "Fetching jars and compiling the rules (slow only the first time)"
    ) as shown:
        jar_folder("broker")
        jar_folder("flink")
        warm_up()  # Once here, rather than in every process at the same time.
        shown.update("Starting Kafka and Flink")
        command = [sys.executable, "-m", "tocsin.stack.supervisor", str(home.root)]
        try:
            supervisor = processes.spawn(home, Program(SUPERVISOR, command, java.environment()))
            while not home.ready.exists():
                if supervisor.poll() is not None:
                    known = home.failure.exists()
                    raise TocsinError(
                        home.failure.read_text()
                        if known
                        else f"the stack did not start; see {home.logs}"
                    )
                time.sleep(0.2)
        except BaseException:
            _stop_everything(home)
            raise


def _save(flink_url: str) -> bool:
    api = FlinkApi(flink_url)
    job = api.job()
    return job is not None and job.state == "RUNNING" and api.stop_with_savepoint(job, _SAVE_WITHIN)


def _stop_everything(home: Home) -> None:
    """Kafka goes last and gently, so that it need not recover its log at the next start."""
    while running := processes.running(home):
        kafka = running.pop(broker.NAME, [])
        processes.stop(
            [*running.pop(SUPERVISOR, []), *(p for group in running.values() for p in group)]
        )
        processes.stop(kafka, patience=30)
