"""What any JVM that runs Tocsin's Python needs from this machine."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
from importlib.util import find_spec
from pathlib import Path

from schemas.errors import TocsinError

PROJECT = Path(__file__).parents[1]


def java() -> str:
    home = os.environ.get("JAVA_HOME")
    program = shutil.which(str(Path(home, "bin", "java")) if home else "java")
    if not program:
        where = f"JAVA_HOME ({home}) has none" if home else "there is none on the PATH"
        raise TocsinError(f"Tocsin needs Java 17 or later, and {where}")
    said = subprocess.run([program, "-version"], capture_output=True, text=True).stderr
    version = re.search(r'version "(\d+)', said)
    if not version or int(version[1]) < 17:
        raise TocsinError(f"Tocsin needs Java 17 or later, but {program} says: {said.strip()}")
    return program


def flink_home() -> Path:
    """The Flink inside the apache-flink package, whatever else is installed."""
    spec = find_spec("pyflink")
    assert spec and spec.origin
    return Path(spec.origin).parent


def environment() -> dict[str, str]:
    """Variables that make Flink find this Python and its packages."""
    return {
        "FLINK_HOME": str(flink_home()),
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")]),
        "PYTHONPATH": _python_path(),
        # Let glibc reuse the memory of batches, rather than have the kernel clear new pages.
        "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
        "MALLOC_TOP_PAD_": str(64 << 20),
        "OPENBLAS_NUM_THREADS": "1",
    }


def python_settings() -> dict[str, str]:
    return {
        "python.executable": sys.executable,
        "python.client.executable": sys.executable,
        "python.pythonpath": _python_path(),
    }


def _python_path() -> str:
    folders = [str(PROJECT), str(flink_home().parent), sysconfig.get_path("platlib")]
    return os.pathsep.join(dict.fromkeys(folders))
