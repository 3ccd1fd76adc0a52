"""The rules of docs/rules.md, one recipient at a time and as plainly as possible.

It shares no decision code with the job, and is far too slow for anything but checking it.
"""

import heapq
from collections import defaultdict
from datetime import UTC, datetime
from itertools import count

from schemas.times import SECOND, duration
from schemas.zones import load_zone

DAY = 86_400
USERS, MEMBERS, CANCELS, DUE, EVENTS = range(5)


def seconds(text):
    return duration(text) // SECOND


class Model:
    """Takes records whose times are whole epoch seconds, and a config with no release spread."""

    def __init__(self, config):
        self.config = config
        self.users, self.members = {}, defaultdict(set)
        self.cancelled, self.seen, self.bundles = set(), {}, {}
        self.sent, self.rows, self.queue, self.ties = defaultdict(list), [], [], count()

    def play(self, users, events, audiences):
        for user in users:
            self.at(user.get("at", -1), USERS, (), self.change_user, user)
        for change in audiences:
            self.at(change.get("at", -1), MEMBERS, (), self.change_member, change)
        for event in events:
            if "cancels" in event:
                self.at(event["at"], CANCELS, (), self.cancel, event)
            else:
                time = max(event["at"], event.get("send_at", 0))
                self.at(time, EVENTS, (event["id"],), self.arrive, event)
        while self.queue:
            self.now, *_, action, argument = heapq.heappop(self.queue)
            action(argument)
        return self.rows

    def at(self, time, phase, rank, action, argument):
        heapq.heappush(self.queue, (time, phase, rank, next(self.ties), action, argument))

    def change_user(self, user):
        self.users[user["id"]] = None if user.get("deleted") else user

    def change_member(self, change):
        members = self.members[change["audience"]]
        (members.discard if change.get("op") == "remove" else members.add)(change["user"])

    def cancel(self, record):
        self.cancelled.update(
            (record["type"], record["cancels"], u) for u in record.get("to", [None])
        )

    def audience(self, name):
        return (
            {id for id, user in self.users.items() if user} if name == "all" else self.members[name]
        )

    def arrive(self, event):
        kind = self.config.types[event["type"]]
        named = set(event["to"]) if "to" in event else self.audience(event["audience"])
        for user in named - self.audience(event.get("exclude")):
            claim = kind.lane, event.get("dedupe_key", f"{event['type']}:{event['id']}"), user
            window = (30 if kind.lane == "transactional" else 7) * DAY
            reason = None
            if not self.users.get(user):
                reason = "unknown_user"
            elif claim in self.seen and self.now < self.seen[claim] + window:
                reason = "duplicate"
            else:
                self.seen[claim] = self.now
            for channel in kind.channels:
                if reason:
                    self.record(user, channel, [event], reason)
                else:
                    self.start(event, kind, user, channel)

    def start(self, event, kind, user, channel):
        due = begins = self.now
        if "send_local" in event:
            reading = datetime.fromisoformat(event["send_local"])
            local = int(reading.replace(tzinfo=UTC).timestamp()) - DAY
            while self.clock(user, local) < reading:
                local += 900
            due = begins = max(self.now, local)
        lifetime = float("inf") if channel == "in_app" else kind.lifetime() // SECOND
        event = {"expires_at": begins + lifetime, **event}
        send = {
            "user": user,
            "channel": channel,
            "events": [event],
            "rank": (self.now, event["id"]),
        }
        if not self.screen(send):
            return
        if kind.bundle and channel != "in_app" and "send_local" not in event:
            send["key"] = user, event["type"], event.get("object"), channel
            if send["key"] in self.bundles:
                self.bundles[send["key"]]["events"].append(event)
                return
            self.bundles[send["key"]] = send
            due += seconds(kind.bundle)
        self.at(due, DUE, send["rank"], self.fall_due, send)

    def screen(self, send):
        kept = []
        for event in send["events"]:
            if reason := self.refusal(event, send["user"], send["channel"]):
                self.record(send["user"], send["channel"], [event], reason)
            else:
                kept.append(event)
        send["events"] = kept
        return kept

    def refusal(self, event, id, channel):
        kind, user = self.config.types[event["type"]], self.users.get(id) or {}
        optional = kind.lane != "transactional"
        choices = user.get("preferences", {})
        wanted = choices.get(event["type"], {}).get(
            channel, choices.get("*", {}).get(channel, True)
        )
        address = {"push": "devices", "email": "email", "sms": "phone", "in_app": "id"}[channel]
        reasons = {
            "cancelled": {(event["type"], event["id"], u) for u in (id, None)} & self.cancelled,
            "expired": self.now > event["expires_at"],
            "unknown_user": not user,
            "withdrawn": channel in user.get("withdrawn", ()),
            "unsubscribed": optional and user.get("unsubscribed"),
            "no_consent": kind.lane == "campaign"
            and channel not in ("in_app", *user.get("marketing", ())),
            "own_action": kind.lane == "social" and event.get("actor") == id,
            "muted": optional
            and any(event.get(f) in some for f, some in user.get("muted", {}).items()),
            "preference": not kind.critical and not wanted,
            "no_address": not user.get(address),
        }
        return next((reason for reason, applies in reasons.items() if applies), None)

    def fall_due(self, send):
        user, channel, reason = send["user"], send["channel"], None
        if events := self.screen(send):
            name = events[0]["type"]
            kind = self.config.types[name]
            if channel != "in_app" and kind.lane != "transactional":
                # Generated spans and all zones' offsets are whole quarters of an hour.
                later = range(self.now - self.now % 900 + 900, self.now + 2 * DAY, 900)
                allowed = next(
                    (t for t in (self.now, *later) if self.allows(user, kind, channel, t)), None
                )
                if allowed is not None and allowed > self.now:
                    self.at(allowed, DUE, send["rank"], self.fall_due, send)
                    return
                reason = (
                    "no_allowed_time" if allowed is None else self.spend(user, name, kind, channel)
                )
            self.record(user, channel, events, reason)
        self.bundles.pop(send.get("key"), None)

    def spend(self, user, name, kind, channel):
        scopes = [
            (("type", name), kind.caps),
            (("lane", kind.lane), self.config.lane_caps(kind.lane)),
        ]
        for scope, caps in scopes:
            for cap in caps:
                recent = [
                    t for t in self.sent[user, channel, scope] if t > self.now - seconds(cap.per)
                ]
                if len(recent) >= cap.limit:
                    return "frequency_cap"
        for scope, _ in scopes:
            self.sent[user, channel, scope].append(self.now)
        return None

    def allows(self, user, kind, channel, time):
        clock = self.clock(user, time).strftime("%H:%M")

        def within(start, end):
            return start <= clock < end if start <= end else not end <= clock < start

        hours = self.config.campaign_sms_hours()
        if kind.lane == "campaign" and channel == "sms" and not within(hours.start, hours.end):
            return False
        return not within(**self.users[user].get("quiet_hours", {"start": "", "end": ""}))

    def clock(self, user, time):
        zone = load_zone(self.users[user].get("timezone", self.config.default_timezone))
        return datetime.fromtimestamp(time, zone).replace(tzinfo=None)

    def record(self, user, channel, events, reason):
        at = datetime.fromtimestamp(self.now, UTC).isoformat()
        row = {
            "user": user,
            "channel": channel,
            "events": [event["id"] for event in events],
            "at": at,
        }
        self.rows.append(
            row | ({"outcome": "suppress", "reason": reason} if reason else {"outcome": "deliver"})
        )
