import pytest

from schemas.config import Cap, load_config, parse_config
from schemas.errors import TocsinError
from schemas.times import HOUR, MINUTE, duration

TYPE = '[types.a]\nlane = "social"\nchannels = ["push"]\n'


def test_defaults():
    config = parse_config(TYPE + '[types.b]\nlane = "campaign"\nchannels = ["sms"]')
    assert [kind.lifetime() for kind in config.types.values()] == [24 * HOUR, 72 * HOUR]
    assert (config.lane_caps("campaign"), config.lane_caps("social")) == ((Cap(3, "24h"),), ())
    assert config.campaign_sms_hours().minutes() == (9 * 60, 20 * 60)


def test_the_campaign_cap_can_be_lifted():
    assert parse_config(TYPE + "[lanes.campaign]\ncaps = []").lane_caps("campaign") == ()


def test_durations_add_up():
    assert duration("1h 30m") == duration("5400s") == 90 * MINUTE


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no notification type"),
        ("[types.a\n", "line 1"),
        (TYPE + 'bundel = "1m"', r"\[types.a\].*`bundel`"),
        (TYPE + 'bundle = "soon"', r"\[types.a\].*'soon' is not a duration"),
        (TYPE + "ttl = 60", r"\[types.a\].*`ttl`"),
        (TYPE + "critical = true", "only a type in the transactional lane"),
        (TYPE + 'caps = [{ limit = 1, per = "0s" }]', "whole seconds"),
        (TYPE.replace("push", "fax"), "'fax'.*one of push, email"),
        (
            TYPE.replace("social", "transactional") + 'caps = [{ limit = 1, per = "1h" }]',
            "never capped",
        ),
        (TYPE + "[lanes.marketing]", r"\[lanes.marketing\]"),
        ('default_timezone = "Mars/Base"\n' + TYPE, "Mars/Base"),
        ("types = 3", r"\[types\]"),
    ],
)
def test_a_mistake_is_named_with_its_file_and_place(tmp_path, text, message):
    path = tmp_path / "tocsin.toml"
    path.write_text(text)
    with pytest.raises(TocsinError, match=rf"tocsin\.toml: .*{message}"):
        load_config(path)
