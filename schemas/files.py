"""What passes between the parts of a replay."""

from collections import Counter
from typing import Literal

from msgspec import Struct, field

from schemas.inputs import Source
from schemas.outputs import Rejection

OutputFormat = Literal["parquet", "jsonl"]


class Header(Struct):
    delimiter: str
    line: int
    columns: list[str]


class InputFile(Struct):
    source: Source
    format: Literal["jsonl", "csv", "parquet"]
    number: int
    path: str
    name: str  # As it is shown to the user.
    size: int
    header: Header | None = None
    ignored_columns: list[str] = field(default_factory=list)


class Chunk(Struct):
    """A run of a file's rows as JSON, by line number."""

    records: dict[int, bytes] = field(default_factory=dict)
    unreadable: dict[int, tuple[str, bytes]] = field(default_factory=dict)  # cause and text
    size: int = 0


class Progress(Struct):
    """What has happened since the last report, or in all of them."""

    bytes_read: int = 0
    records: dict[str, int] = field(default_factory=dict)
    rejected: int = 0
    warnings: int = 0
    examples: list[Rejection] = field(default_factory=list)
    shards_found: int = 0
    shards_done: int = 0
    outcomes: dict[str, int] = field(default_factory=dict)

    def add(self, other: "Progress") -> None:
        for name in ("bytes_read", "rejected", "warnings", "shards_found", "shards_done"):
            setattr(self, name, getattr(self, name) + getattr(other, name))
        self.records = Counter(self.records) + Counter(other.records)
        self.outcomes = Counter(self.outcomes) + Counter(other.outcomes)
        self.examples += other.examples
