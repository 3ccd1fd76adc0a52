"""The little of Flink's REST API that the stack needs, for an application with one job."""

import time
from typing import Any, NamedTuple

import requests


class JobStatus(NamedTuple):
    id: str
    state: str
    checkpoints: int
    checkpoint_age: float | None

    @property
    def is_working(self) -> bool:
        return self.state == "RUNNING" and self.checkpoints > 2  # The first may precede all input.


class FlinkApi:
    def __init__(self, url: str) -> None:
        self._url = url
        self._session = requests.Session()
        self._session.trust_env = False  # Never through a proxy.

    def job(self) -> JobStatus | None:
        """None while the application does not answer, or has no job yet."""
        try:
            job = self.call("/jobs/overview")["jobs"][0]
            if job["state"] == "INITIALIZING":
                return JobStatus(job["jid"], "STARTING", 0, None)
            checkpoints = self.call(f"/jobs/{job['jid']}/checkpoints")
        except (requests.RequestException, IndexError):
            return None
        waiting = job["state"] == "RUNNING" and job["tasks"]["running"] < job["tasks"]["total"]
        latest = checkpoints["latest"]["completed"]
        age = time.time() - latest["latest_ack_timestamp"] / 1000 if latest else None
        state = "STARTING" if waiting else job["state"]
        return JobStatus(job["jid"], state, checkpoints["counts"]["completed"], age)

    def failures(self, job: JobStatus) -> list[str]:
        """Stack traces, newest first."""
        try:
            entries = self.call(f"/jobs/{job.id}/exceptions")["exceptionHistory"]["entries"]
        except requests.RequestException:
            return []
        return [entry["stacktrace"] for entry in entries]

    def stop_with_savepoint(self, job: JobStatus, patience: float) -> bool:
        deadline = time.monotonic() + patience
        try:
            request = self.call(f"/jobs/{job.id}/stop", {"formatType": "NATIVE"})["request-id"]
            while time.monotonic() < deadline:
                answer = self.call(f"/jobs/{job.id}/savepoints/{request}")
                if answer["status"]["id"] == "COMPLETED":
                    return "location" in answer["operation"]
                time.sleep(0.2)
        except requests.RequestException:
            pass
        return False

    def call(self, path: str, body: object = None) -> Any:
        method = "GET" if body is None else "POST"
        response = self._session.request(method, self._url + path, json=body, timeout=10)
        response.raise_for_status()
        return response.json()
