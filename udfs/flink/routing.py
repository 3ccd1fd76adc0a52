"""The operators between the intake and the shards."""

from collections.abc import Iterator
from typing import Any

from pyflink.common import Types
from pyflink.datastream import KeyedProcessFunction, OutputTag, ProcessFunction, RuntimeContext

from udfs import messages
from udfs.flink.state import KeyedStores
from udfs.router import Router

MESSAGE_TYPE = Types.PRIMITIVE_ARRAY(Types.BYTE())
FOR_ROUTERS = OutputTag("for-routers", MESSAGE_TYPE)


def addressed(message: bytes) -> Any:
    """The message as a function must yield it: to the side if it is for a router."""
    return (FOR_ROUTERS, message) if messages.is_for_router(message) else message


class Address(ProcessFunction):
    def process_element(self, row: Any, context: Any) -> Iterator[Any]:
        yield addressed(row[0])


class Route(KeyedProcessFunction):
    def __init__(self, shards: int, start: str | None) -> None:
        self._shards = shards
        self._start = start

    def open(self, context: RuntimeContext) -> None:
        self._stores = KeyedStores(context)
        self._routers: dict[int, Router] = {}

    def process_element(self, message: bytes, context: Any) -> Iterator[bytes]:
        router = self._router(context)
        yield from router.receive(messages.kind_of(message), messages.table_of(message))
        if router.can_release():
            self._wake_soon(context.timer_service())

    def on_timer(self, timestamp: int, context: Any) -> Iterator[bytes]:
        router = self._router(context)
        while router.can_release():
            yield from router.release()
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
            self._routers[key] = Router(self._stores.open(), self._shards, self._start)
        return self._routers[key]
