"""The store, on Flink's keyed state."""

from collections.abc import Iterable
from typing import Any

from pyflink.common import Types
from pyflink.datastream import RuntimeContext
from pyflink.datastream.state import MapStateDescriptor

from udfs.store import Store


class _MapArea:
    def __init__(self, context: RuntimeContext, name: str) -> None:
        # Values are always plain bytes. PyFlink's thread mode has no working type for those.
        descriptor = MapStateDescriptor(name, Types.STRING(), Types.PICKLED_BYTE_ARRAY())
        self._state = context.get_map_state(descriptor)

    def get(self, key: str) -> bytes | None:
        value: bytes | None = self._state.get(key)
        return value

    def __getitem__(self, key: str) -> bytes:
        if (value := self.get(key)) is None:
            raise KeyError(key)
        return value

    def __setitem__(self, key: str, value: bytes) -> None:
        self._state.put(key, value)

    def __delitem__(self, key: str) -> None:
        self._state.remove(key)

    def keys(self) -> Iterable[str]:
        keys: Any = self._state.keys()
        return list(keys)


class KeyedStores:
    def __init__(self, context: RuntimeContext) -> None:
        self._areas = [_MapArea(context, name) for name in ("pages", "queues", "audiences")]

    def open(self) -> Store:
        """The store of the current key. It may be used only while that key is current."""
        return Store(*self._areas)
