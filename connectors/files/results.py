"""A replay's output folder."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from schemas.files import InputFile, OutputFormat
from schemas.outputs import RECORD_VERSION, Rejection

DECISIONS, REJECTED, WARNINGS = FOLDERS = ("decisions", "rejected", "warnings")

_ROW_GROUP = 262_144


@dataclass(frozen=True)
class ResultFiles:
    folder: Path
    format: OutputFormat

    def add_rejections(self, file: InputFile, rejections: list[Rejection]) -> None:
        for name, applied in ((REJECTED, False), (WARNINGS, True)):
            if some := [rejection for rejection in rejections if rejection.applied == applied]:
                path = self.folder / name / f"{file.source}-{file.number:05}.jsonl"
                with path.open("ab") as lines:
                    lines.write(msgspec.json.Encoder().encode_lines(some))

    def write_decisions(self, shard: int, parts: Iterator[Any]) -> None:
        """Parts are Arrow tables for Parquet, else bytes. With none, no file is made."""
        if (first := next(parts, None)) is None:
            return
        path = self.folder / DECISIONS / f"part-{shard:05}.{self.format}"
        if self.format == "jsonl":
            with path.open("wb") as lines:
                lines.write(first)
                lines.writelines(parts)
            return
        schema = first.schema.with_metadata({"tocsin.version": str(RECORD_VERSION)})
        repetitive = ["channel", "type", "outcome", "reason", "events.list.element", "at"]
        with pq.ParquetWriter(path, schema, use_dictionary=repetitive) as writer:
            gathered, rows = [first], len(first)
            for part in parts:
                if rows >= _ROW_GROUP:
                    writer.write_table(pa.concat_tables(gathered))
                    gathered, rows = [], 0
                gathered.append(part)
                rows += len(part)
            writer.write_table(pa.concat_tables(gathered))
