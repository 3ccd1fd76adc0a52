"""Where a shard or a router keeps its state: Flink's keyed state in a job, dicts in tests."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Protocol

from udfs.table import FORMAT_VERSION, check_format


class Area(Protocol):
    """A map from ASCII keys to bytes."""

    def get(self, key: str, /) -> bytes | None: ...
    def __getitem__(self, key: str, /) -> bytes: ...
    def __setitem__(self, key: str, value: bytes, /) -> None: ...
    def __delitem__(self, key: str, /) -> None: ...
    def keys(self) -> Iterable[str]: ...


@dataclass
class Store:
    """Three areas, so that RocksDB does not compact short-lived values with lasting ones."""

    pages: Area = field(default_factory=dict[str, bytes])
    queues: Area = field(default_factory=dict[str, bytes])
    audiences: Area = field(default_factory=dict[str, bytes])

    def __post_init__(self) -> None:
        if (stored := self.pages.get("format")) is None:
            self.pages["format"] = b"%d" % FORMAT_VERSION
        else:
            check_format(int(stored))
        self._found: dict[str, list[tuple[int, ...]]] = {}
        for key in (*self.pages.keys(), *self.queues.keys()):
            name, *numbers = key.split(" ")
            self._found.setdefault(name, []).append(tuple(map(int, numbers)))

    def found(self, name: str) -> list[tuple[int, ...]]:
        """The numbers in each key that `key_of(name, ...)` had made when this store was opened."""
        return sorted(self._found.pop(name, ()))


def key_of(name: str, numbers: Iterable[int]) -> str:
    """Keys carry what an index needs, so the index is never stored by itself."""
    return f"{name} {' '.join(map(str, numbers))}"
