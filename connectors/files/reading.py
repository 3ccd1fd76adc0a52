"""Reads an input file of any format as chunks of JSON records."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

import pyarrow as pa
import pyarrow.parquet as pq

from connectors.cells import field_name, is_known, to_record
from connectors.files import delimited
from connectors.files.text import as_bytes, lines, open_text
from schemas.errors import TocsinError
from schemas.files import Chunk, InputFile

_CHUNK_ROWS = 131_072
_CHUNK_BYTES = 32 << 20

_Row = tuple[int, bytes, str | None]
"""A line number, the record, and why it cannot be read, if so."""


def read(file: InputFile) -> Iterator[Chunk]:
    if file.format == "parquet":
        yield from _read_parquet(file)
        return
    with open_text(Path(file.path)) as text:
        rows = _json_rows(text) if file.format == "jsonl" else _csv_rows(file, text)
        done = 0
        while (chunk := _chunk(rows)).records or chunk.unreadable:
            chunk.size = text.buffer.tell() - done
            done += chunk.size
            yield chunk


def _chunk(rows: Iterator[_Row]) -> Chunk:
    chunk, size = Chunk(), 0
    for line, record, fault in islice(rows, _CHUNK_ROWS):
        if fault:
            chunk.unreadable[line] = fault, record
        else:
            chunk.records[line] = record
        if (size := size + len(record)) >= _CHUNK_BYTES:
            break
    return chunk


def _json_rows(text: TextIO) -> Iterator[_Row]:
    for number, line in enumerate(lines(text), 1):
        if not line.isspace():
            yield number, as_bytes(line.removesuffix("\n")), None


def _csv_rows(file: InputFile, text: TextIO) -> Iterator[_Row]:
    if (header := file.header) is None:
        return
    columns = header.columns
    below = islice(lines(text), header.line, None)
    for number, cells, line in delimited.rows(below, header.delimiter, header.line + 1):
        if cells is None:
            yield number, as_bytes(line), "a quoted cell is not closed properly, or is too long"
            continue
        cells = [cell.strip() for cell in cells]
        if any(cells[len(columns) :]):
            fault = f"the row has {len(cells)} cells, but the header has {len(columns)}"
            yield number, as_bytes(line), f"{fault}; quote cells that hold {header.delimiter!r}"
        elif any(cells) and not _repeats_header(cells, columns):
            yield _converted(number, dict(zip(columns, cells, strict=False)), line)


def _repeats_header(cells: list[str], columns: list[str]) -> bool:
    if cells[0][-2:].lower() != columns[0][-2:]:
        return False
    return [field_name(cell.lstrip("\ufeff")) for cell in cells] == columns


def _converted(number: int, row: dict[str, Any], line: str | None = None) -> _Row:
    try:
        return number, to_record(row), None
    except UnicodeError:
        fault = "the row is not UTF-8 text; save the file as UTF-8"
    except (ValueError, TypeError) as error:
        fault = str(error)
    return number, as_bytes(str(row) if line is None else line), fault


def _read_parquet(file: InputFile) -> Iterator[Chunk]:
    try:
        parquet = pq.ParquetFile(file.path)
        wanted = [n for n in parquet.schema_arrow.names if is_known(file.source, field_name(n))]
        rows = _parquet_rows(parquet.iter_batches(8192, columns=wanted, use_threads=False))
        while count := len((chunk := _chunk(rows)).records) + len(chunk.unreadable):
            chunk.size = file.size * count // parquet.metadata.num_rows
            yield chunk
    except (OSError, pa.ArrowException) as error:
        raise TocsinError(f"{file.path}: {error}") from None


def _parquet_rows(batches: Iterator[pa.RecordBatch]) -> Iterator[_Row]:
    number = 0
    for batch in batches:
        names = [field_name(name) for name in batch.schema.names]
        columns = [_cells(column) for column in batch.columns]
        for cells in zip(*columns, strict=True):
            number += 1
            if any(cell is not None for cell in cells):
                yield _converted(number, dict(zip(names, cells, strict=True)))


def _cells(column: pa.Array) -> list[Any]:
    kind = column.type
    if pa.types.is_timestamp(kind):
        column = column.cast(pa.timestamp("us", kind.tz and "UTC"), safe=False)
    elif pa.types.is_binary(kind):
        return [cell and cell.decode(errors="surrogateescape") for cell in column.to_pylist()]
    elif pa.types.is_floating(kind):
        return [None if cell != cell else cell for cell in column.to_pylist()]
    elif pa.types.is_string(kind):
        return list(column.to_numpy(zero_copy_only=False))
    return [_plain(cell, kind) for cell in column.to_pylist()]


def _plain(cell: Any, kind: pa.DataType) -> Any:
    """Maps become objects. A struct has every row's fields, so its nulls mean "absent"."""
    if cell is None or not pa.types.is_nested(kind):
        return cell
    if pa.types.is_map(kind):
        return {key: _plain(value, kind.item_type) for key, value in cell}
    if pa.types.is_struct(kind):
        present = {f.name: _plain(cell[f.name], f.type) for f in kind if cell[f.name] is not None}
        return present or None
    return [_plain(item, kind.value_type) for item in cell]
