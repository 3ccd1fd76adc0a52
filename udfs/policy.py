"""The config in the form that kernels read."""

import numpy as np

from schemas.config import Config
from schemas.times import SECOND, duration
from schemas.vocabulary import CHANNELS, LANES, Lane
from udfs.digests import Of, digest
from udfs.kernels.decide import Rulebook
from udfs.kernels.layouts import CAP_RULE, TYPE_RULES, Array
from udfs.kernels.records import WORDS
from udfs.table import Texts
from udfs.zones import Zones


class Policy:
    """Shared by the shards of one subtask. A "kind" is a type's place in `type_names`."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self.zones = Zones(config.default_timezone)
        self.type_names = sorted(config.types, key=lambda name: digest(name, Of.TYPE))
        self.words = Texts.of([word.encode() for word in (*WORDS, *self.type_names)])
        self.longest_cap: dict[Lane, int] = dict.fromkeys(LANES, 0)
        types = np.zeros(len(self.type_names), TYPE_RULES)
        caps: list[tuple[int, int, bool]] = []
        for rules, name in zip(types, self.type_names, strict=True):
            kind = config.types[name]
            rules["digest"], rules["critical"] = digest(name, Of.TYPE), kind.critical
            rules["bundle"], rules["ttl"] = kind.bundle_window(), kind.lifetime()
            rules["lane"] = LANES.index(kind.lane)
            rules["channels"] = sum(1 << CHANNELS.index(channel) for channel in set(kind.channels))
            rules["first_cap"] = len(caps)
            for whole_lane, group in ((False, kind.caps), (True, config.lane_caps(kind.lane))):
                for cap in group:
                    span = duration(cap.per)
                    caps.append((cap.limit, span // SECOND, whole_lane))
                    self.longest_cap[kind.lane] = max(self.longest_cap[kind.lane], span)
            rules["cap_count"] = len(caps) - rules["first_cap"]
        opens, closes = config.campaign_sms_hours().minutes()
        spread = duration(config.release_spread)
        self.rulebook = Rulebook(types, np.array(caps, CAP_RULE), spread, (closes, opens))
        self.types = types
        self._digests = types["digest"].copy()

    def kinds(self, type_digests: Array) -> Array:
        return self._digests.searchsorted(type_digests)
