"""JSON Schema for the public records."""

import msgspec

from schemas.config import Config
from schemas.inputs import Event, Membership, User
from schemas.outputs import DecisionRow, Decisions, Delivery, Rejection

RECORDS: dict[str, type] = {
    "config": Config,
    "user": User,
    "membership": Membership,
    "event": Event,
    "delivery": Delivery,
    "decisions": Decisions,
    "decision-row": DecisionRow,
    "rejection": Rejection,
}


def json_schema(name: str) -> str:
    return msgspec.json.format(msgspec.json.encode(msgspec.json.schema(RECORDS[name]))).decode()
