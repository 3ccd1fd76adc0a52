"""Kafka topic and consumer group names."""

from schemas.vocabulary import CHANNELS, LANES, Channel, Lane

USERS = "users"
AUDIENCES = "audiences"
DECISIONS = "decisions"
REJECTED = "rejected"

COMPACTED = (USERS, AUDIENCES)


def events(lane: Lane) -> str:
    return f"events.{lane}"


def deliveries(channel: Channel, lane: Lane) -> str:
    return f"deliveries.{channel}.{lane}"


def written_by(lane: Lane) -> list[str]:
    return [*(deliveries(channel, lane) for channel in CHANNELS), DECISIONS, REJECTED]


def used_by(lane: Lane) -> list[str]:
    return [*COMPACTED, events(lane), *written_by(lane)]


def every_topic() -> list[str]:
    return sorted({topic for lane in LANES for topic in used_by(lane)})


def job_group(lane: Lane) -> str:
    return f"tocsin.job.{lane}"
