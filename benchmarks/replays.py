"""`tocsin replay` from the command line, on samples of three sizes."""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil
import pyarrow.dataset

from tocsin.sample import write_sample


class Replayed(NamedTuple):
    events: int
    rows: int
    seconds: float
    peak_bytes: int


def measure(users: int, seed: int) -> Replayed:
    with tempfile.TemporaryDirectory(prefix="tocsin-bench-") as name:
        folder, out = Path(name, "in"), Path(name, "out")
        write_sample(folder, users, seed)
        command = [sys.executable, "-m", "tocsin", "replay", str(folder), "--out", str(out)]
        began, peak = time.monotonic(), 0
        replay = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        while replay.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(p.memory_info().rss for p in (replay, *replay.children())))
            time.sleep(0.1)
        seconds = time.monotonic() - began
        if replay.returncode:
            raise RuntimeError(f"{' '.join(command)} failed")
        events = (folder / "events.jsonl").read_bytes().count(b"\n")
        return Replayed(
            events, pyarrow.dataset.dataset(out / "decisions").count_rows(), seconds, peak
        )
