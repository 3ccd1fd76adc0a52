"""Fetches the jars of pom.xml with Maven, once, into the user's cache."""

import hashlib
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Literal

from schemas.cache import cache_folder
from schemas.errors import TocsinError

_POM = Path(__file__).with_name("pom.xml")
_COPY = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies"


def jar_folder(profile: Literal["flink", "broker"]) -> Path:
    version = hashlib.sha256(_POM.read_bytes()).hexdigest()[:16]
    folder = cache_folder("jars", version) / profile
    if folder.is_dir():
        return folder
    if not shutil.which("mvn"):
        raise TocsinError("Maven (mvn) is needed to fetch Kafka's jars, and is not on the PATH")
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        shutil.copy(_POM, scratch)
        command = ["mvn", "-B", "-q", "-P", profile, _COPY, "-DoutputDirectory=jars"]
        done = subprocess.run(command, cwd=scratch, capture_output=True, text=True)
        if done.returncode:
            raise TocsinError(f"Maven could not fetch the {profile} jars:\n{done.stdout[:1500]}")
        if not folder.is_dir():
            Path(scratch, "jars").rename(folder)
    return folder
