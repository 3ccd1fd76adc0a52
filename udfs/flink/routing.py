"""The operators between the intake and the shards."""

from collections.abc import Iterator
from typing import Any

from pyflink.common import Row, Types
from pyflink.datastream import KeyedProcessFunction, OutputTag, ProcessFunction, RuntimeContext

from udfs import messages
from udfs.flink.loopback import confine_listeners
from udfs.flink.state import KeyedStores
from udfs.router import Router

MESSAGE_TYPE = Types.PRIMITIVE_ARRAY(Types.BYTE())
KEYED_TYPE = Types.ROW([Types.LONG(), MESSAGE_TYPE])
FOR_ROUTERS = OutputTag("for-routers", KEYED_TYPE)


class Addresses:
    """The Flink key of each shard and router."""

    def __init__(self, shard_keys: list[int]) -> None:
        self.shards = len(shard_keys)
        self._shard_keys = shard_keys

    def keyed(self, message: bytes) -> Any:
        """The message as a function must yield it: with its key, and aside if for a router."""
        address = messages.address_of(message)
        if messages.is_for_router(message):
            shard = address * self.shards // messages.ROUTERS
            return FOR_ROUTERS, Row(self._shard_keys[shard], message)
        return Row(self._shard_keys[address], message)


class Address(ProcessFunction):
    def __init__(self, addresses: Addresses, loopback_only: bool) -> None:
        self._addresses = addresses
        self._loopback_only = loopback_only

    def open(self, context: RuntimeContext) -> None:
        if self._loopback_only:
            confine_listeners()  # A chain opens from its end, so this runs before Beam starts.

    def process_element(self, row: Row, context: Any) -> Iterator[Any]:
        yield self._addresses.keyed(row[0])


class Route(KeyedProcessFunction):
    def __init__(self, addresses: Addresses, start: str | None) -> None:
        self._addresses = addresses
        self._start = start

    def open(self, context: RuntimeContext) -> None:
        self._stores = KeyedStores(context)
        self._routers: dict[int, Router] = {}

    def process_element(self, message: bytes, context: Any) -> Iterator[Row]:
        router = self._router(context)
        routed = router.receive(messages.kind_of(message), messages.table_of(message))
        yield from map(self._addresses.keyed, routed)
        if router.can_release():
            self._wake_soon(context.timer_service())

    def on_timer(self, timestamp: int, context: Any) -> Iterator[Row]:
        router = self._router(context)
        while router.can_release():
            yield from map(self._addresses.keyed, router.release())
            if self._start is not None:  # Live: let input and checkpoints have a turn.
                self._wake_soon(context.timer_service())
                break

    def _wake_soon(self, timers: Any) -> None:
        if self._start is None:
            timers.register_event_time_timer(0)  # A replay's only watermark is its end.
        else:
            timers.register_processing_time_timer(timers.current_processing_time() + 1)

    def _router(self, context: Any) -> Router:
        key = context.get_current_key()
        if key not in self._routers:
            self._routers[key] = Router(self._stores.open(), self._addresses.shards, self._start)
        return self._routers[key]
