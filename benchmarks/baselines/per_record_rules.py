"""The keyed function of the per-record baseline."""

import time
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

import msgspec
from pyflink.common import Row, Types
from pyflink.datastream import KeyedProcessFunction, RuntimeContext
from pyflink.datastream.state import MapStateDescriptor, ValueStateDescriptor

from schemas import topics
from schemas.vocabulary import Channel
from schemas.zones import load_zone

OUTPUT_TYPE = Types.ROW_NAMED(
    ["topic", "record"], [Types.STRING(), Types.PRIMITIVE_ARRAY(Types.BYTE())]
)

_BUNDLE_MS, _TTL, _CAP, _CAP_SECONDS = 1000, 86_400, 10, 3600

Record = dict[str, Any]


class PerRecipient(KeyedProcessFunction):
    def open(self, context: RuntimeContext) -> None:
        pickled = Types.PICKLED_BYTE_ARRAY()
        self._user = context.get_state(ValueStateDescriptor("user", pickled))
        self._open = context.get_state(ValueStateDescriptor("bundles-and-caps", pickled))
        self._seen = context.get_map_state(MapStateDescriptor("seen", Types.STRING(), Types.LONG()))

    def process_element(self, raw: bytes, context: Any) -> Iterator[Row]:
        record = msgspec.json.decode(raw)
        if "type" not in record:
            self._user.update(record)
            return
        user, now = self._user.value(), time.time()
        key = f"{record['type']}:{record['id']}"
        refused = (
            "unknown_user" if user is None else "duplicate" if self._seen.contains(key) else None
        )
        if not refused:
            self._seen.put(key, int(now))
        yield _outcome([record], "in_app", refused or _refusal(user, record, "in_app", now))
        if reason := refused or _refusal(user, record, "push", now):
            yield _outcome([record], "push", reason)
            return
        bundles, sent = self._open.value() or (dict[str, Any](), [])
        if record["object"] not in bundles:
            due = int(now * 1000) + _BUNDLE_MS
            bundles[record["object"]] = [due, []]
            context.timer_service().register_processing_time_timer(due)
        bundles[record["object"]][1].append(record)
        self._open.update((bundles, sent))

    def on_timer(self, timestamp: int, context: Any) -> Iterator[Row]:
        user, now = self._user.value(), time.time()
        bundles, sent = self._open.value()
        sent = [at for at in sent if at > now - _CAP_SECONDS]
        for about in [about for about, (due, _) in bundles.items() if due <= timestamp]:
            events = []
            for event in bundles.pop(about)[1]:
                if reason := _refusal(user, event, "push", now):
                    yield _outcome([event], "push", reason)
                else:
                    events.append(event)
            if events and (morning := _quiet_until(user, now)):
                bundles[about] = [morning, events]
                context.timer_service().register_processing_time_timer(morning)
            elif events:
                yield _outcome(events, "push", "frequency_cap" if len(sent) >= _CAP else None)
                sent = [*sent, now][:_CAP]
        self._open.update((bundles, sent))


def _refusal(user: Record, event: Record, channel: Channel, now: float) -> str | None:
    choices = user.get("preferences", {})
    if channel != "in_app" and now > event["at"] + _TTL:
        return "expired"
    if channel in user.get("withdrawn", ()):
        return "withdrawn"
    if user.get("unsubscribed"):
        return "unsubscribed"
    if event["actor"] == user["id"]:
        return "own_action"
    if any(event.get(field) in some for field, some in user.get("muted", {}).items()):
        return "muted"
    if not choices.get(event["type"], {}).get(channel, choices.get("*", {}).get(channel, True)):
        return "preference"
    return "no_address" if channel == "push" and not user.get("devices") else None


def _quiet_until(user: Record, now: float) -> int | None:
    if not (hours := user.get("quiet_hours")):
        return None
    local = datetime.fromtimestamp(now, load_zone(user["timezone"]))
    clock, start, end = f"{local.hour:02}:{local.minute:02}", hours["start"], hours["end"]
    if not (start <= clock < end if start < end else not end <= clock < start):
        return None
    morning = local.replace(hour=int(end[:2]), minute=int(end[3:]), second=0, microsecond=0)
    return int((morning + timedelta(days=morning < local)).timestamp() * 1000)


def _outcome(events: list[Record], channel: Channel, reason: str | None) -> Row:
    record = {"users": [events[0]["to"]], "channel": channel, "reason": reason, "events": events}
    topic = topics.DECISIONS if reason else topics.deliveries(channel, "social")
    return Row(topic, msgspec.json.encode(record))
