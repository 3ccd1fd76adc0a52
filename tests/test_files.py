"""Input files as people save them."""

import csv
import json
import shutil
from datetime import datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from drivers import comparable, replay_folder

from connectors.files.discovery import discover
from connectors.files.reading import read
from schemas.errors import TocsinError

CASE = Path(__file__).parent / "cases" / "rules"
MEMBERS = "audience,user,at,op\nfans,ana,,add\nfans,007,2026-03-02T10:00:00Z,remove\n"


def read_file(folder, name, content):
    for source in ("users", "events"):
        if not name.startswith(source):
            (folder / f"{source}.jsonl").touch()
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    [file] = [file for file in discover(folder) if file.name == name]
    chunks = list(read(file))
    records = {line: record for chunk in chunks for line, record in chunk.records.items()}
    return records, {
        line: cause for chunk in chunks for line, (cause, _) in chunk.unreadable.items()
    }


@pytest.mark.parametrize(
    "text",
    [
        MEMBERS,
        "\ufeff" + MEMBERS.replace("\n", "\r\n"),
        MEMBERS.replace("\n", "\r"),
        "sep=;\n" + MEMBERS.replace(",", ";"),
        MEMBERS.replace(",", "\t"),
        MEMBERS.replace(",", " , "),
        "Followers, March\n\n" + MEMBERS.replace("add\n", "add\n,,,\n\n"),
        MEMBERS.replace("audience,user,at,op", '"Audience","USER","At","Op",Notes').replace(
            "remove", "Remove"
        ),
        MEMBERS.replace("add\n", "add\naudience,user,at,op\n"),
        MEMBERS.replace("T10:00:00Z", " 11:00:00+01"),
        MEMBERS.replace("T10:00:00Z", " 10:00 UTC"),
        MEMBERS.replace("2026-03-02T10:00:00Z", "1772445600"),
    ],
)
def test_a_csv_means_the_same_however_it_was_saved(tmp_path, text):
    records, unreadable = read_file(tmp_path, "audiences.csv", text)
    added, removed = map(json.loads, records.values())
    at = removed.pop("at")
    assert (datetime.fromisoformat(at).timestamp() if isinstance(at, str) else at) == 1772445600
    assert added == {"audience": "fans", "user": "ana", "op": "add"}
    assert removed == {"audience": "fans", "user": "007", "op": "remove"}
    assert not unreadable


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (b"fans,bo,02/03/2026 10:00,add", "'02/03/2026 10:00' is ambiguous"),
        (b"fans,bo,2026-03-02 10:00,add", "UTC offset"),
        (b'fans,"bo,,add', "not closed"),
        (b"fans,Smith, Bo,,add", "5 cells"),
        (b"fans,Ren\xe9,,add", "UTF-8"),
    ],
)
def test_a_bad_row_is_named_by_its_line_and_the_rest_is_read(tmp_path, row, cause):
    content = b'audience,user,at,op\nfans,"two\nlines"\n' + row + b"\nfans,cy\nfans,di\n"
    records, unreadable = read_file(tmp_path, "audiences.csv", content)
    assert list(records) == [2, 5, 6]
    assert cause in unreadable[4]


def test_cells_may_spell_lists_flags_and_nested_fields(tmp_path):
    text = "ID;Time Zone;Unsubscribed;Marketing;Quiet hours;preferences.*.sms;muted.actor\n"
    records, _ = read_file(tmp_path, "users.csv", text + "a;UTC;YES;email, sms;22:00-8:00;0;x|y\n")
    assert json.loads(records[2]) == {
        "id": "a",
        "timezone": "UTC",
        "unsubscribed": True,
        "marketing": ["email", "sms"],
        "quiet_hours": {"start": "22:00", "end": "8:00"},
        "preferences": {"*": {"sms": False}},
        "muted": {"actor": ["x", "y"]},
    }


def test_an_endless_line_is_cut_and_later_lines_keep_their_numbers(tmp_path):
    records, _ = read_file(tmp_path, "events.jsonl", b"x" * 13_000_000 + b"\n\n{}\n")
    assert (len(records[1]), records[3]) == (4 * 2**20 + 1, b"{}")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("audiences.csv", b"fans,ana\n", "header that names the columns audience and user"),
        ("audiences.csv", MEMBERS.encode("utf-16"), "save the file as UTF-8"),
        ("audiences.csv", b"audience,user,User\n", "more than one column named user"),
        ("events.jsonl", b"[\n {}\n]\n", "one JSON array"),
        ("audiences.xlsx", b"PK", "expected JSON Lines"),
        ("users.parquet", b"not parquet", "users.parquet: .*Parquet"),
    ],
)
def test_an_unusable_file_is_refused_before_the_job_starts(tmp_path, name, content, message):
    with pytest.raises(TocsinError, match=message):
        read_file(tmp_path, name, content)


def test_two_files_for_one_input_are_ambiguous(tmp_path):
    (tmp_path / "users.csv").touch()
    with pytest.raises(TocsinError, match=r"both users\.csv and users\.jsonl"):
        read_file(tmp_path, "users.jsonl", b"")


def write_csv(path, records):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, sorted({name for record in records for name in record}))
        writer.writeheader()
        writer.writerows(
            {k: v if isinstance(v, str) else json.dumps(v) for k, v in r.items()} for r in records
        )


def write_parquet(path, records):
    def cell(name, value):
        if name == "to":
            return list(map(str, value if isinstance(value, list) else [value]))
        return (
            datetime.fromisoformat(value) if name == "at" else str(value) if name == "id" else value
        )

    names = sorted({name for record in records for name in record})
    pq.write_table(
        pa.table({n: [cell(n, r[n]) if n in r else None for r in records] for n in names}), path
    )


@pytest.mark.parametrize(("suffix", "write"), [("csv", write_csv), ("parquet", write_parquet)])
def test_a_folder_of_tables_decides_as_json_lines_do(tmp_path, suffix, write):
    for name in ("tocsin.toml", "audiences.csv"):
        shutil.copy(CASE / name, tmp_path)
    for source, usable in (("users", slice(None)), ("events", slice(-3))):
        records = list(map(json.loads, (CASE / f"{source}.jsonl").read_text().splitlines()[usable]))
        (tmp_path / source).mkdir()
        (tmp_path / source / "_SUCCESS").touch()
        for number, part in enumerate((records[:11], records[11:])):
            write(tmp_path / source / f"part-{number}.{suffix}", part)
    assert comparable(replay_folder(tmp_path)) == comparable(replay_folder(CASE))
