"""The command line. Commands import what they need when they run, so that --help is quick."""

import io
import signal
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from schemas.errors import TocsinError
from schemas.vocabulary import LANES

app = typer.Typer(
    help="Turn events into notifications, and decide what not to send.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

LaneName = StrEnum("LaneName", LANES)  # type: ignore[misc]
StackFolder = Annotated[Path, Option("--dir", help="Where the stack keeps all its data.")]
_STACK = Path(".tocsin")


@app.command()
def replay(
    folder: Annotated[
        Path, Argument(metavar="DIR", help="Has tocsin.toml, users, events and perhaps audiences.")
    ],
    out: Annotated[Path, Option(help="The folder to write.")],
    format: Annotated[Literal["parquet", "jsonl"], Option(help="Of the decisions.")] = "parquet",
    parallelism: Annotated[int, Option(min=1, max=64)] = 1,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace an earlier replay in OUT.")
    ] = False,
) -> None:
    """Decide a history from files. Nothing is sent."""
    from tocsin.replay import replay_folder

    replay_folder(folder, out, format, parallelism, overwrite)


@app.command()
def sample(
    folder: Annotated[Path, Argument(metavar="DIR", help="A new folder.")],
    users: Annotated[int, Option(min=100)] = 5000,
    seed: int = 1,
) -> None:
    """Generate three days of history to replay."""
    from tocsin.sample import write_sample

    write_sample(folder, users, seed)
    print(f"Wrote a sample to {folder}")


@app.command()
def up(
    folder: StackFolder = _STACK,
    config: Annotated[
        Path | None, Option(help="Default: ./tocsin.toml, the last one used, or the sample's.")
    ] = None,
    lane: Annotated[list[LaneName] | None, Option(help="Start only this lane. Repeatable.")] = None,
    parallelism: Annotated[int, Option(min=1, max=8, help="TaskManagers for each lane.")] = 1,
    kafka_port: Annotated[
        int | None, Option(min=1024, max=65535, help="Default: a free one.")
    ] = None,
    without_state: Annotated[
        bool,
        Option("--without-state", help="Start lanes afresh, giving up held sends and history."),
    ] = False,
) -> None:
    """Start Kafka and the three jobs on this machine."""
    from tocsin.stack import commands

    lanes = [name for name in LANES if not lane or name in lane]
    commands.up(folder, config, lanes, parallelism, kafka_port, without_state)


@app.command()
def status(folder: StackFolder = _STACK) -> None:
    """Show the local stack. Exits with 1 unless all of it is running."""
    from tocsin.stack import commands

    raise typer.Exit(0 if commands.status(folder) else 1)


@app.command()
def down(folder: StackFolder = _STACK) -> None:
    """Save the jobs' state and stop the local stack. Its data stays."""
    from tocsin.stack import commands

    commands.down(folder)


@app.command()
def schema(
    name: Literal[
        "config",
        "user",
        "membership",
        "event",
        "delivery",
        "decisions",
        "decision-row",
        "rejection",
    ],
) -> None:
    """Print the JSON Schema of a record."""
    from schemas.export import json_schema

    print(json_schema(name))


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Clean up as after Ctrl-C.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except TocsinError as error:
        sys.exit(f"error: {error}")
    except OSError as error:
        sys.exit(
            f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}"
        )
