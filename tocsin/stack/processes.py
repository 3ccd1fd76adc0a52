"""A stack's processes. Each carries its stack and its name in its environment and hands them on,
so even the orphans of a killed process can be found, and no other process is ever touched."""

import os
import subprocess
import time
from contextlib import suppress
from typing import NamedTuple

import psutil

from tocsin.stack.plan import Home

SUPERVISOR = "supervisor"

_STACK, _NAME = "TOCSIN_STACK_OWNER", "TOCSIN_STACK_PROCESS"


class Program(NamedTuple):
    name: str
    command: list[str]
    environment: dict[str, str]


def spawn(home: Home, program: Program) -> subprocess.Popen[bytes]:
    with (home.logs / f"{program.name}.out").open("ab") as output:
        return subprocess.Popen(
            program.command,
            env={**os.environ, **program.environment, _STACK: str(home.root), _NAME: program.name},
            cwd=home.run,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )


def running(home: Home) -> dict[str, list[psutil.Process]]:
    """By name: the process, then those that it started."""
    found: dict[str, list[psutil.Process]] = {}
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            environment = process.environ()
            if environment.get(_STACK) == str(home.root):
                found.setdefault(environment[_NAME], []).append(process)
    return {name: sorted(group, key=_is_follower) for name, group in found.items()}


def stop(processes: list[psutil.Process], patience: float = 0) -> None:
    """Asks, waits so long, and then kills."""
    for end, seconds in ((psutil.Process.terminate, patience), (psutil.Process.kill, 15)):
        if seconds:
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    end(process)
            _wait(processes, seconds)


def _wait(processes: list[psutil.Process], seconds: float) -> None:
    # Not psutil's own wait: it would wait for a zombie that nobody is going to reap.
    deadline = time.monotonic() + seconds
    while any(map(_is_alive, processes)) and time.monotonic() < deadline:
        time.sleep(0.05)


def _is_alive(process: psutil.Process) -> bool:
    try:
        ended = process.status() == psutil.STATUS_ZOMBIE and process.num_threads() <= 1
        return bool(process.is_running() and not ended)
    except psutil.NoSuchProcess:
        return False


def _is_follower(process: psutil.Process) -> bool:
    try:
        return bool(os.getsid(process.pid) != process.pid)
    except ProcessLookupError:
        return True
