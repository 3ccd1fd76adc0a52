"""What a replay shows while it runs, and when it ends."""

import time
from pathlib import Path
from types import TracebackType
from typing import Self

from rich import box, progress
from rich.console import Console
from rich.table import Column, Table

from schemas.files import InputFile, Progress
from schemas.inputs import SOURCES

_EXAMPLES = 5
_SECONDS_BETWEEN_LINES = 5
_MEANING = {
    "unknown_user": "there is no such user",
    "duplicate": "the user already had this one",
    "cancelled": "cancelled before it went out",
    "expired": "too late to be of use",
    "withdrawn": "the user withdrew this channel",
    "unsubscribed": "the user unsubscribed",
    "no_consent": "no marketing consent for the channel",
    "own_action": "the user did it themselves",
    "muted": "the actor, object or topic is muted",
    "preference": "turned off in preferences",
    "no_address": "no device, email address or phone",
    "no_allowed_time": "quiet hours leave no time for it",
    "frequency_cap": "the user has had enough for now",
}


def plain_console(stderr: bool = False) -> Console:
    """Prints users' text as it is."""
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False, soft_wrap=True)


class ProgressBars:
    """Bars on a terminal; elsewhere, a line every few seconds."""

    def __init__(self, files: list[InputFile]) -> None:
        self._console = plain_console(stderr=True)
        self._size = max(sum(file.size for file in files), 1)
        self._bars = progress.Progress(
            progress.TextColumn("{task.description}"),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeElapsedColumn(),
            console=self._console,
            transient=True,
            disable=not self._console.is_terminal,
        )
        self._reading = self._bars.add_task("Starting Flink", total=None)
        self._deciding = self._bars.add_task("Deciding", total=None, start=False)
        self._last_line = time.monotonic()

    def __enter__(self) -> Self:
        if self._console.is_terminal:
            self._bars.start()
        else:
            self._console.print("Starting Flink")
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> None:
        if self._console.is_terminal:
            self._bars.stop()

    def say(self, text: str) -> None:
        self._console.print(text)

    def show(self, total: Progress) -> None:
        if not total.bytes_read:
            return
        self._bars.update(
            self._reading, description="Reading", total=self._size, completed=total.bytes_read
        )
        if total.shards_done:
            self._bars.start_task(self._deciding)
            self._bars.update(self._deciding, total=total.shards_found, completed=total.shards_done)
        if (
            not self._console.is_terminal
            and time.monotonic() > self._last_line + _SECONDS_BETWEEN_LINES
        ):
            self._last_line = time.monotonic()
            self._console.print(
                f"Deciding: {total.shards_done / total.shards_found:.0%}"
                if total.shards_done
                else f"Reading: {total.bytes_read / self._size:.0%}"
            )


def print_summary(total: Progress, files: list[InputFile], out: Path, seconds: float) -> None:
    console = plain_console()
    users, memberships, events = (total.records.get(source, 0) for source in SOURCES)
    console.print(
        f"Replayed {events:,} events, {users:,} user records and {memberships:,} memberships"
        f" in {seconds:.1f} s."
    )
    console.print(_outcome_table(total.outcomes), soft_wrap=False)
    console.print(f"Decisions are in {out / 'decisions'}")
    for file in files:
        if file.ignored_columns:
            console.print(
                f"{file.name}: ignored the columns {', '.join(map(repr, file.ignored_columns))}"
            )
    for applied, count, what, folder in (
        (False, total.rejected, "rejected", "rejected"),
        (True, total.warnings, "used in part", "warnings"),
    ):
        if count:
            lines = "1 line was" if count == 1 else f"{count:,} lines were"
            console.print(f"\n{lines} {what}; see {out / folder}", style="yellow")
            for one in [one for one in total.examples if one.applied == applied][:_EXAMPLES]:
                cause = "".join(c if c.isprintable() else repr(c)[1:-1] for c in one.cause)
                console.print(f"  {one.file}:{one.line}: {cause}")


def _outcome_table(outcomes: dict[str, int]) -> Table:
    whole = sum(outcomes.values())
    table = Table(
        Column("Outcome", "Total", no_wrap=True),
        Column("Rows", f"{whole:,}", justify="right", no_wrap=True),
        Column("Share", justify="right", no_wrap=True),
        Column("Why", style="dim"),
        box=box.SIMPLE,
        show_footer=True,
    )
    for name, count in sorted(
        outcomes.items(), key=lambda row: (row[0] != "deliver", -row[1], row[0])
    ):
        style = "green" if name == "deliver" else None
        table.add_row(
            name, f"{count:,}", f"{count / whole:.1%}", _MEANING.get(name, ""), style=style
        )
    return table
