"""A Flink cluster in a child JVM, which keeps its files and its log in one folder."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from tocsin import java


@contextmanager
def embedded_flink(folder: Path, parallelism: int) -> Iterator[dict[str, str]]:
    """Yields the settings for a job. The JVM starts at the first call into PyFlink."""
    java.java()
    for name in ("FLINK_CONF_DIR", "FLINK_LIB_DIR", "FLINK_OPT_DIR", "PYFLINK_GATEWAY_PORT"):
        os.environ.pop(name, None)
    # Flink cuts its paths at spaces, commas and colons, so it gets the folder by a plain name.
    links = tempfile.TemporaryDirectory(prefix="tocsin-")
    scratch = Path(links.name, "scratch")
    scratch.symlink_to(folder)
    os.environ.update(
        java.environment(),
        # Or PyFlink opens a Beam server here that nothing uses, and that fails noisily at exit.
        _python_worker_execution_mode="process",
        FLINK_LOG_DIR=str(scratch),
        # The JVM only moves batches here, so it is tuned to start quickly and stay small.
        JVM_ARGS="-Xmx1g -Xss4m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData"
        f" -Djava.io.tmpdir={scratch} -XX:ErrorFile={scratch}/crash.log",
    )
    others = set(psutil.Process().children())
    try:
        yield {
            **java.python_settings(),
            "parallelism.default": str(parallelism),
            "io.tmp.dirs": str(scratch),
            "taskmanager.memory.managed.size": "512m",
            "heartbeat.timeout": "1h",
            **dict.fromkeys(
                ("rest.bind-address", "jobmanager.bind-host", "taskmanager.bind-host"), "127.0.0.1"
            ),
        }
    finally:
        started = set(psutil.Process().children()) - others
        for process in started:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        psutil.wait_procs(started, timeout=10)
        links.cleanup()
