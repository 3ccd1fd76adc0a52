"""`tocsin replay`, as a user runs it."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from drivers import comparable, replay_folder
from stack import tocsin

from schemas.vocabulary import REASONS

CASE = Path(__file__).parent / "cases" / "rules"


def lines(folder):
    return [
        json.loads(line)
        for path in folder.glob("*.jsonl")
        for line in path.read_text().splitlines()
    ]


def assert_matches_the_case(out):
    expected = map(json.loads, (CASE / "expected.jsonl").read_text().splitlines())
    assert comparable(lines(out / "decisions")) == comparable(expected)


def assert_refused(done, message):
    assert done.returncode == 1
    assert message in done.stderr
    assert "Traceback" not in done.stderr
    assert "\tat " not in done.stderr


@pytest.mark.jvm
def test_the_rule_cases_on_flink_and_then_again_in_the_same_folder(tmp_path):
    out = tmp_path / "my results, 10:00 é"
    done = tocsin("replay", CASE, "--out", out, "--format", "jsonl")
    assert done.returncode == 0, done.stderr
    assert_matches_the_case(out)
    assert [(one["file"], one["line"]) for one in lines(out / "rejected")] == [
        ("events.jsonl", n) for n in (55, 56, 57)
    ]
    assert ["Mars/Base" in one["cause"] for one in lines(out / "warnings")] == [True]
    assert "3 lines were rejected" in done.stdout
    assert all(
        line.startswith(("Starting", "This first run", "Reading", "Deciding"))
        for line in done.stderr.splitlines()
    )

    assert_refused(tocsin("replay", CASE, "--out", out), "--overwrite")
    done = tocsin(
        "replay", CASE, "--out", out, "--format", "jsonl", "--parallelism", 2, "--overwrite"
    )
    assert done.returncode == 0, done.stderr
    assert_matches_the_case(out)
    assert {path.name for path in out.iterdir()} == {
        ".tocsin-replay",
        "decisions",
        "rejected",
        "warnings",
    }


@pytest.mark.jvm
def test_the_sample_shows_every_rule_and_parquet_holds_the_same_rows(tmp_path):
    assert tocsin("sample", tmp_path / "in").returncode == 0
    done = tocsin("replay", tmp_path / "in", "--out", tmp_path / "out")
    assert done.returncode == 0, done.stderr
    assert [reason for reason in REASONS if reason not in done.stdout] == []
    rows = pq.read_table(tmp_path / "out" / "decisions").to_pylist()
    written = comparable(row | {"at": row["at"].isoformat()} for row in rows)
    assert written == comparable(replay_folder(tmp_path / "in"))


@pytest.mark.jvm
def test_a_file_that_fails_in_the_job_is_named_without_a_stack_trace(tmp_path):
    folder = shutil.copytree(CASE, tmp_path / "in", ignore=shutil.ignore_patterns("audiences.csv"))
    path = folder / "audiences.parquet"
    pq.write_table(pa.table({"audience": ["a"] * 999, "user": list(map(str, range(999)))}), path)
    path.write_bytes(b"PAR1" + b"\xff" * 300 + path.read_bytes()[304:])
    assert_refused(tocsin("replay", folder, "--out", tmp_path / "out"), "audiences.parquet: ")
    assert not (tmp_path / "out").exists()


@pytest.mark.jvm
def test_the_wheel_replays_outside_the_checkout(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=Path(__file__).parents[1], check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
        assert {"connectors/pom.xml", "flink-conf/config.yaml", "tocsin/sample.toml"} <= set(
            wheel.namelist()
        )
    # -S ignores the path file through which the checkout is installed.
    path = os.pathsep.join([str(tmp_path / "site"), sysconfig.get_path("platlib")])
    command = [
        sys.executable,
        "-S",
        "-m",
        "tocsin",
        "replay",
        CASE,
        "--out",
        "out",
        "--format",
        "jsonl",
    ]
    subprocess.run(
        command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": path}, check=True, timeout=600
    )
    assert_matches_the_case(tmp_path / "out")


def test_mistakes_are_reported_before_flink_starts(tmp_path):
    assert_refused(
        tocsin("replay", tmp_path / "nowhere", "--out", tmp_path / "out"), "is not a folder"
    )
    assert_refused(
        tocsin("replay", tmp_path, "--out", tmp_path / "out"), "tocsin.toml: No such file"
    )
    shutil.copy(CASE / "tocsin.toml", tmp_path)
    assert_refused(tocsin("replay", tmp_path, "--out", tmp_path / "out"), "has no users.jsonl")
    assert_refused(tocsin("replay", CASE, "--out", tmp_path, "--overwrite"), "holds other files")
    without_java = os.environ | {"JAVA_HOME": str(tmp_path)}
    assert_refused(
        tocsin("replay", CASE, "--out", tmp_path / "out", env=without_java), "needs Java 17"
    )
    assert [path.name for path in tmp_path.iterdir()] == ["tocsin.toml"]
