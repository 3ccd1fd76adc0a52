"""`tocsin replay`: checks the input, runs the job, and puts the result in place when whole."""

import logging
import shutil
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from schemas.config import Config, load_config
from schemas.errors import TocsinError, find_in
from schemas.files import InputFile, OutputFormat, Progress
from tocsin.embedded import embedded_flink
from tocsin.report import ProgressBars, print_summary

_STAMP = ".tocsin-replay"


def replay_folder(
    folder: Path, out: Path, format: OutputFormat, parallelism: int, overwrite: bool
) -> None:
    began = time.monotonic()
    if not folder.is_dir():
        raise TocsinError(f"{folder} is not a folder")
    config = load_config(folder / "tocsin.toml")
    if parallelism > config.shards:
        raise TocsinError(f"--parallelism cannot be more than the {config.shards} shards")
    _check_out(out, overwrite)

    from connectors.files.discovery import discover
    from connectors.files.results import FOLDERS

    files = discover(folder)
    is_new = not out.exists()
    out.mkdir(parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryDirectory(prefix=f"{_STAMP}-", dir=out) as name:
            scratch = Path(name).resolve()
            for part in FOLDERS:
                (scratch / part).mkdir()
            total = _run(config, files, scratch, format, parallelism) if files else Progress()
            (out / _STAMP).write_text("1\n")
            for part in FOLDERS:
                if (out / part).exists():
                    shutil.rmtree(out / part)
                (scratch / part).rename(out / part)
    finally:
        if is_new and not any(out.iterdir()):
            out.rmdir()
    print_summary(total, files, out, time.monotonic() - began)


def _check_out(out: Path, overwrite: bool) -> None:
    if out.exists() and not out.is_dir():
        raise TocsinError(f"{out} is a file; --out must name a folder")
    if (out / _STAMP).exists():
        if not overwrite:
            raise TocsinError(f"{out} holds an earlier replay; pass --overwrite to replace it")
    elif out.exists() and any(not path.name.startswith(_STAMP) for path in out.iterdir()):
        raise TocsinError(f"{out} holds other files than a replay's; choose a new or empty folder")


def _run(
    config: Config, files: list[InputFile], scratch: Path, format: OutputFormat, parallelism: int
) -> Progress:
    total = Progress()
    logging.getLogger().addHandler(logging.NullHandler())  # Py4J logs when its JVM goes.
    with embedded_flink(scratch, parallelism) as settings, ProgressBars(files) as bars:
        from py4j.protocol import Py4JError
        from pyflink.java_gateway import get_gateway
        from pyflink.util.exceptions import JavaException

        with ThreadPoolExecutor(1) as pool:
            launch = pool.submit(get_gateway)  # The JVM starts while the rest is imported.
            from connectors.files.results import ResultFiles
            from jobs import replay
            from udfs.kernels.compiler import is_first_run

            if is_first_run():
                bars.say("This first run also compiles the rules, which takes a little while")
        try:
            launch.result()
            for progress in replay.run(config, files, ResultFiles(scratch, format), settings):
                total.add(progress)
                bars.show(total)
        except (Py4JError, JavaException, RuntimeError) as error:
            raise _explained(str(error), scratch) from None
    return total


def _explained(trace: str, scratch: Path) -> TocsinError:
    if message := find_in(trace):
        return TocsinError(message)
    causes = [line for line in trace.splitlines() if line.startswith("Caused by: ")]
    cause = causes[-1].removeprefix("Caused by: ") if causes else trace.partition("\n")[0]
    with tempfile.NamedTemporaryFile(
        "w", prefix="tocsin-replay-", suffix=".log", delete=False
    ) as log:
        log.write(trace)
        log.writelines(path.read_text(errors="replace") for path in scratch.glob("*.log"))
    return TocsinError(f"the replay failed: {cause}\nThe full log is in {log.name}")
