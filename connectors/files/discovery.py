"""Finds a replay's input files and checks what can be checked before a job starts."""

from pathlib import Path
from typing import Literal

import pyarrow as pa
import pyarrow.parquet as pq

from connectors.cells import field_name, is_known
from connectors.files.delimited import find_header
from connectors.files.text import open_text
from schemas.errors import TocsinError
from schemas.files import InputFile
from schemas.inputs import SOURCES, Source

_FORMATS: dict[str, Literal["jsonl", "csv", "parquet"]] = {
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".csv": "csv",
    ".tsv": "csv",
    ".parquet": "parquet",
}
_REQUIRED: dict[Source, tuple[str, ...]] = {
    "users": ("id",),
    "audiences": ("audience", "user"),
    "events": ("type", "at"),
}


def discover(folder: Path) -> list[InputFile]:
    """Files in the order in which their lines count: by source, then by name."""
    found: list[InputFile] = []
    for source in SOURCES:
        for path in _paths(folder, source):
            name = str(path.relative_to(folder)).encode(errors="replace").decode()
            try:
                size = path.stat().st_size
                file = InputFile(source, _format(path), len(found), str(path.resolve()), name, size)
                _inspect(file)
            except (OSError, ValueError, pa.ArrowException) as error:
                cause = error.strerror if isinstance(error, OSError) else None
                raise TocsinError(f"{path}: {cause or error}") from None
            found.append(file)
    return found


def _paths(folder: Path, source: Source) -> list[Path]:
    named = sorted(path for path in folder.iterdir() if path.name.lower().split(".")[0] == source)
    usable = [p for p in named if p.name.lower() == source or p.suffix.lower() in _FORMATS]
    if len(usable) > 1:
        raise TocsinError(
            f"{folder} has both {usable[0].name} and {usable[1].name}; keep one,"
            f" or put them in a folder named {source}"
        )
    if not named and source != "audiences":
        raise TocsinError(f"{folder} has no {source}.jsonl, .csv or .parquet, or {source} folder")
    paths = usable or named
    if paths and paths[0].is_dir():
        return sorted(
            path
            for path in paths[0].rglob("*")
            if path.is_file() and not any(p[0] in "._" for p in path.relative_to(folder).parts)
        )
    return paths


def _format(path: Path) -> Literal["jsonl", "csv", "parquet"]:
    if path.suffix.lower() not in _FORMATS:
        raise ValueError("expected JSON Lines (.jsonl), CSV (.csv, .tsv) or Parquet (.parquet)")
    return _FORMATS[path.suffix.lower()]


def _inspect(file: InputFile) -> None:
    required = _REQUIRED[file.source]
    with open_text(Path(file.path)) as text:
        first_line = text.readline(16).strip()
    if file.format == "csv":
        file.header = find_header(Path(file.path), required)
        columns = file.header.columns if file.header else []
    elif file.format == "parquet":
        columns = [field_name(name) for name in pq.read_schema(file.path).names]
        if missing := [name for name in required if name not in columns]:
            raise ValueError(f"it has no column named {' or '.join(missing)}")
    elif first_line == "[":
        raise ValueError("it is one JSON array; write each record on a line of its own instead")
    else:
        return
    for name in columns:
        if not is_known(file.source, name):
            file.ignored_columns += [name] if name else []
        elif columns.count(name) > 1:
            raise ValueError(f"it has more than one column named {name}")
