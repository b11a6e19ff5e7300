"""All chat here is invented."""

from datetime import UTC, datetime
from itertools import accumulate, pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.history.readers import read_log
from models.errors import UnbraidError

MAY_FIRST = datetime(2024, 5, 1, tzinfo=UTC).timestamp()
DIALECTS = {
    "ubuntu": """=== ada [n=ada@host] has joined #build
[14:02] <ada> does <b>make</b> work?
[14:03]  * bo tries it
=== bo is now known as bob
""",
    "channel first": """build 2024-05-01 [14:01:00] -!- ada has joined
build 2024-05-01 [14:02:00] <ada>\t does <b>make</b> work? \t
build 2024-05-01 [14:03:00] * bo tries it
""",
    "znc": """[14:01:00] *** Joins: ada (~ada@host)
[14:02:00] <ada> does <b>make</b> work?
[14:03:00] * bo tries it
[14:04:00] *** Quits: bo (~bo@host) (Ping timeout)
""",
    "irssi": """--- Log opened Wed May 01 14:00:00 2024
14:02 < ada> does <b>make</b> work?
14:03  * bo tries it
14:04 -!- bo [~bo@host] has quit [Ping timeout]
""",
    "weechat": """2024-05-01 14:01:00\t-->\tada (~ada@host) has joined #build
2024-05-01 14:02:00\t@ada\tdoes <b>make</b> work?
2024-05-01 14:03:00\t *\tbo tries it
2024-05-01 14:04:00\t<--\tbo (~bo@host) has quit
2024-05-01 14:05:00\t--\tMode #build [+o ada] by ChanServ
""",
    "am and pm": """[2:01 PM] * ada (~ada@host) has joined #build
[2:02 PM] <+ada> does <b>make</b> work?
[2:03 PM] * bo tries it
""",
}


@pytest.mark.parametrize("save", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n"), str.rstrip])
@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_dialect_gives_the_same_messages(read, dialect, save):
    messages = read(save(DIALECTS[dialect]), "#build_20240501.log")
    assert [(m.id, m.time - MAY_FIRST, m.sender, m.text) for m in messages] == [
        ("1", 14 * 3600 + 120, "ada", "does <b>make</b> work?"),
        ("2", 14 * 3600 + 180, "bo", "tries it"),
    ]


@pytest.mark.parametrize(
    ("clocks", "minutes"),
    [
        (["23:58", "00:01"], [3]),
        (["11:59", "12:00", "12:59", "01:01"], [1, 59, 2]),
        (["11:58", "00:02"], [4]),
        (["12:30", "00:05"], [695]),
        (["09:00", "14:00", "08:00"], [300, 1080]),
        (["10:05", "10:04"], [-1]),
    ],
)
def test_clocks_go_on_through_noon_and_midnight(read, clocks, minutes):
    messages = read("".join(f"[{clock}] <ada> hm\n" for clock in clocks))
    assert [(b.time - a.time) / 60 for a, b in pairwise(messages)] == minutes


@given(start=st.integers(0, 1439), gaps=st.lists(st.integers(0, 300), max_size=30), twelve=st.booleans())
def test_gaps_survive_either_clock(tmp_path_factory, start, gaps, twelve):
    def clock(minute):
        hour = minute // 60 % 24
        return f"{(hour % 12 or 12) if twelve else hour:02}:{minute % 60:02}"

    path = tmp_path_factory.getbasetemp() / "clock.log"
    path.write_text("".join(f"[{clock(minute)}] <ada> hm\n" for minute in accumulate(gaps, initial=start)))
    assert [(b.time - a.time) / 60 for a, b in pairwise(read_log(path))] == gaps


def test_irssi_day_changes_skip_quiet_days(read):
    first, second = read(
        "--- Log opened Wed May 01 09:00:00 2024\n09:00 <@ada> a\n"
        "--- Day changed Sat May 04 2024\n10:00 < bo> b\n"
    )
    assert (first.time, second.time - first.time) == (MAY_FIRST + 9 * 3600, 73 * 3600)


def test_only_a_line_feed_counts_a_line(read):
    messages = read("[10:00] <ada> a\rb\x0cc\u2028d\n\n[10:01] <bo> e\n")
    assert [message.id for message in messages] == ["0", "2"]


def test_colours_go_and_stray_bytes_lose_no_message(read):
    messages = read(b"[10:00] <ci> \x02\x0303,01passed\x0f\n\x1b[32m[10:01] <bo>\x1b[0m caf\xe9\n")
    assert [message.text for message in messages] == ["passed", "caf\ufffd"]


def test_notices_are_messages(read):
    messages = read("[10:00:00] -build-bot- passed\n10:01 -ci:#build- failed\n")
    assert [(m.sender, m.text) for m in messages] == [("build-bot", "passed"), ("ci", "failed")]


def test_an_action_may_sound_like_the_server(read):
    assert [m.sender for m in read("[10:00]  * ada sets mode +z bed\n[10:01] * bo sets mode +o ada\n")] == [
        "ada"
    ]


def test_a_day_of_joins_alone_is_an_empty_log(read):
    assert read("[10:00:00] *** Joins: ada (~ada@host)\n") == []


def test_an_impossible_date_names_its_line(read):
    with pytest.raises(UnbraidError, match="line 2: the date '2024-02-31' does not exist"):
        read("2024-05-01 10:00:00\tada\ta\n2024-02-31 10:00:00\tada\tb\n")
