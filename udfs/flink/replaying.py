"""A replay's operators: one reads files, the other plays each shard once all input is in."""

import json
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, Protocol

import msgspec
from pyflink.datastream import KeyedProcessFunction, ProcessFunction, RuntimeContext

from schemas.config import Config
from schemas.files import Chunk, InputFile, Progress
from schemas.outputs import Rejection, excerpt
from udfs import messages
from udfs.flink.routing import Addresses
from udfs.flink.state import KeyedStores
from udfs.history import History
from udfs.intake.batch import Problem
from udfs.intake.packer import Packer, pack_notes
from udfs.messages import Kind
from udfs.policy import Policy
from udfs.records import to_json_lines
from udfs.rows import to_arrow
from udfs.warmup import calm_collector

_EXAMPLES = 3
_LINE_BITS = 40


class Results(Protocol):
    @property
    def format(self) -> str: ...
    def add_rejections(self, file: InputFile, rejections: list[Rejection]) -> None: ...
    def write_decisions(self, shard: int, parts: Iterator[Any]) -> None: ...


class ReadFile(ProcessFunction):
    def __init__(
        self,
        config: Config,
        addresses: Addresses,
        files: list[InputFile],
        read: Callable[[InputFile], Iterator[Chunk]],
        results: Results,
    ) -> None:
        self._config = config
        self._addresses = addresses
        self._files = files
        self._read = read
        self._results = results

    def open(self, context: RuntimeContext) -> None:
        self._packer = Packer(self._config)
        calm_collector()

    def process_element(self, number: int, context: Any) -> Iterator[Any]:
        file = self._files[number]
        first = number << _LINE_BITS
        for chunk in self._read(file):
            packed = self._packer.pack(
                file.source, {first + n: r for n, r in chunk.records.items()}
            )
            yield from map(self._addresses.keyed, packed.messages)
            problems = [one._replace(row=one.row - first) for one in packed.problems]
            problems += (Problem(line, cause) for line, (cause, _) in chunk.unreadable.items())
            rejections = [
                Rejection(
                    file=file.name,
                    line=line,
                    cause=cause,
                    applied=applied,
                    record=excerpt(chunk.records.get(line) or chunk.unreadable[line][1]),
                )
                for line, cause, applied in sorted(problems)
            ]
            self._results.add_rejections(file, rejections)
            refused = [one for one in rejections if not one.applied]
            warned = [one for one in rejections if one.applied]
            progress = Progress(
                bytes_read=chunk.size,
                records={file.source: len(chunk.records) + len(chunk.unreadable) - len(refused)},
                rejected=len(refused),
                warnings=len(warned),
                examples=refused[:_EXAMPLES] + warned[:_EXAMPLES],
            )
            yield self._addresses.keyed(pack_notes([_report(progress).encode()]))


class PlayShard(KeyedProcessFunction):
    """Writes decisions to files, and yields only reports of progress."""

    def __init__(self, config: Config, results: Results) -> None:
        self._config = config
        self._results = results

    def open(self, context: RuntimeContext) -> None:
        self._stores = KeyedStores(context)
        self._policy = Policy(self._config)
        self._histories: dict[int, tuple[int, History]] = {}

    def process_element(self, message: bytes, context: Any) -> Iterator[str]:
        if messages.kind_of(message) == Kind.NOTES:
            yield from map(bytes.decode, messages.table_of(message).column(0).to_list())
            return
        key = context.get_current_key()
        if key not in self._histories:
            history = History(self._policy, self._stores.open())
            self._histories[key] = messages.address_of(message), history
            context.timer_service().register_event_time_timer(0)  # The only watermark is the end.
            yield _report(Progress(shards_found=1))
        self._histories[key][1].spill(message)

    def on_timer(self, timestamp: int, context: Any) -> Iterator[str]:
        shard, history = self._histories.pop(context.get_current_key())
        render = to_arrow if self._results.format == "parquet" else to_json_lines
        tally: Counter[str] = Counter()

        def parts() -> Iterator[Any]:
            for outcomes in history.play():
                if outcomes:
                    tally.update(outcomes.tally())
                    yield render(outcomes)

        self._results.write_decisions(shard, parts())
        yield _report(Progress(shards_done=1, outcomes=tally))


def _report(progress: Progress) -> str:
    # ASCII only, because text crosses from Python to Java in Java's own dialect of UTF-8.
    return json.dumps(msgspec.to_builtins(progress))
