"""Lines of a text file, none longer than a record may be."""

from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from schemas.inputs import MAX_RECORD_BYTES


def open_text(path: Path) -> TextIO:
    """Bytes that are not UTF-8 survive decoding, so that only their own line is rejected."""
    return path.open(encoding="utf-8-sig", errors="surrogateescape")


def as_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def lines(file: TextIO) -> Iterator[str]:
    """A line that is too long is cut just past the limit."""
    while line := file.readline(MAX_RECORD_BYTES + 1):
        rest = line
        while len(rest) > MAX_RECORD_BYTES and not rest.endswith("\n"):
            rest = file.readline(MAX_RECORD_BYTES + 1)
        yield line
