"""All chat here is invented."""

from datetime import UTC, datetime
from itertools import accumulate, pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.history.readers import read_log
from models.errors import UnbraidError
from tests.bot.history.readers.logs import at, reading_of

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
    "irssi without a space": """14:01:00-!- ada [~ada@host] has joined #build
14:02:00<@ada> does <b>make</b> work?
14:03:00 * bo tries it
14:04:00[Users #build]
14:04:00[@ada] [ bo]
""",
    "hexchat": """**** BEGIN LOGGING AT Wed May  1 14:00:00 2024
May 01 14:02:00 <ada>\tdoes <b>make</b> work?
May 01 14:03:00 *\tbo tries it
May 01 14:04:00 *\tbo has quit (Ping timeout)
**** ENDING LOGGING AT Wed May  1 14:05:00 2024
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


@pytest.mark.parametrize(
    "line",
    [
        "[10:00:00] -build-bot- job: passed",
        "10:00 -build-bot:#build- job: passed",
        "10:00:00-build-bot:#build- job: passed",
        "May 01 10:00:00 -build-bot/#build-\tjob: passed",
        "2024-05-01 10:00:00\t--\tNotice(build-bot): job: passed",
        "2024-05-01 10:00:00\t--\tNotice(build-bot) -> #build: job: passed",
    ],
)
def test_a_notice_is_a_message_of_its_own_kind(read, line):
    assert [(m.sender, m.text, m.kind) for m in read(line)] == [("build-bot", "job: passed", "notice")]


def test_a_bot_that_writes_as_a_person_is_text(read):
    assert [message.kind for message in read("[10:00] <ubottu> See the wiki.")] == ["text"]


@pytest.mark.parametrize(
    "line",
    [
        "10:01 [Users #build]",
        "10:01 [@ada    ] [ bo[m]] [+cy] ",
        "10:01 [ ada]",
        *(
            f"May 01 10:01:00 *\t{words}"
            for words in (
                "Now talking on #build",
                "Topic for #build is: be kind",
                "cy (~cy@example.org) has joined",
                "cy (~cy@example.org) has left (bye)",
                "ChanServ gives channel operator status to ada",
                "ada sets ban on *!*@example.org",
                "ada has kicked cy from #build (spam)",
                "You are now known as bob",
                "Disconnected (Remote host closed socket)",
            )
        ),
    ],
)
def test_user_lists_and_status_lines_are_system_lines(line):
    assert reading_of(f"10:00 <ada> hm\n{line}\n").totals() == "Skipped 1 system line."


BEGIN = "**** BEGIN LOGGING AT {}\n\n"
NEW_YEAR = "Dec 31 23:59:00 <ada>\ta\nJan 01 00:01:00 <bo>\tb\n"


@pytest.mark.parametrize(
    ("log", "days"),
    [
        (BEGIN.format("Sun Dec 31 23:00:00 2023") + NEW_YEAR, "2023-12-31 2024-01-01"),
        (NEW_YEAR + "**** ENDING LOGGING AT Mon Jan  1 09:00:00 2024\n", "2023-12-31 2024-01-01"),
        ("**** INICIO DEL REGISTRO EN Sun Dec 31 23:00:00 2023\n" + NEW_YEAR, "2023-12-31 2024-01-01"),
        (
            "".join(
                BEGIN.format(f"Sat Feb 29 09:00:00 {year}") + "Feb 29 10:00:00 <ada>\ta\n"
                for year in (2020, 2024)
            ),
            "2020-02-29 2024-02-29",
        ),
        (
            BEGIN.format("Sun Dec 31 23:00:00 2023") + "23:59 <ada>\ta\n00:01 <bo>\tb\n",
            "2023-12-31 2024-01-01",
        ),
        (NEW_YEAR, "1970-12-31 1971-01-01"),
    ],
)
def test_hexchat_takes_the_year_from_the_start_or_end_of_logging(read, log, days):
    assert [at(message.time, "%Y-%m-%d") for message in read(log)] == days.split()


def speakers(read, *lines, minutes_apart=1):
    log = "".join(f"[10:{n * minutes_apart:02}] {line}\n" for n, line in enumerate(lines))
    return [(message.sender, message.name, message.text) for message in read(log)]


@pytest.mark.parametrize(
    ("sender", "prefix"),
    [("gw", "[discord] <{}>"), ("gw", "<{}>"), ("DiscordBot", "<{}>"), ("gw", "<\x0304\u200b{}\x0f>")],
)
def test_relayed_people_are_separate_speakers(read, sender, prefix):
    names = ["ada", "Bo B", "cy", "di", "ada"]
    lines = [f"<+{sender}> {prefix.format(name)} is <b> bold?" for name in names]
    assert speakers(read, *lines, f"<{sender}> reconnected", "<ed> yes") == [
        *((f"{name} via {sender}", name, "is <b> bold?") for name in names),
        (sender, "", "reconnected"),
        ("ed", "", "yes"),
    ]


@pytest.mark.parametrize("line", ["<relay> <ada> hm", "<gw> [slack] <ada> hm"])
def test_one_line_is_enough_from_an_evident_relay(read, line):
    assert [(name, text) for _, name, text in speakers(read, line)] == [("ada", "hm")]


@pytest.mark.parametrize(
    ("lines", "minutes_apart"),
    [
        (["<ada> try it", "<bo> or not", "<cy> <ada> how?", "<cy> <bo> why?", "<cy> <Ada> ok"], 5),
        (["<cy> <ada> it broke", "<cy> <bo> reboot", "<cy> <ada> no"], 0),
        (["<cy> <ada> it broke", "<cy> what now?", "<cy> anyone?", "<cy> <bo> reboot"], 5),
        (["<cy> <div> is empty", "<cy> <div> is still empty"], 5),
        (["<cy> [09:58] <ada> it broke", "<cy> [09.59] <bo> reboot"], 5),
        (["<Bridget> <ada> it broke"], 5),
        (["<ada> it broke", "<matrix> <ada> reboot"], 5),
    ],
)
def test_people_who_quote_or_address_others_are_not_relays(read, lines, minutes_apart):
    found = speakers(read, *lines, minutes_apart=minutes_apart)
    assert [f"<{sender}> {text}" for sender, _, text in found] == lines


def test_a_log_that_is_read_again_for_its_relay_is_counted_once():
    parsed = reading_of("[10:00] <relay> <ada> hm\n[10:01] *** Joins: bo\nnoise\n")
    assert (len(parsed.rooms[0].messages), parsed.totals()) == (1, "Skipped 1 bad line, 1 system line.")


def test_an_action_may_sound_like_the_server(read):
    assert [m.sender for m in read("[10:00]  * ada sets mode +z bed\n[10:01] * bo sets mode +o ada\n")] == [
        "ada"
    ]


def test_a_day_of_joins_alone_is_an_empty_log(read):
    assert read("[10:00:00] *** Joins: ada (~ada@host)\n") == []


def test_an_impossible_date_names_its_line(read):
    with pytest.raises(UnbraidError, match="line 2: the date '2024-02-31' does not exist"):
        read("2024-05-01 10:00:00\tada\ta\n2024-02-31 10:00:00\tada\tb\n")


@pytest.mark.parametrize(
    "text",
    [
        "2024-05-01 12:00:00\t⚡\tada in\n2024-05-01 12:00:01\t@bo\thi\n2024-05-01 12:00:02\t◥\tcy left\n",
        "[2024-05-01T12:01:05.000Z] * @bo hi\n",
        "--- Log opened Wed May 01 09:00:00 2024\n09:02< bo:#docs> hi\n",
        "--- Log opened Wed May 01 09:00:00 2024\n09:02  * bo:#docs hi\n",
    ],
)
def test_signs_ranks_and_channels_are_no_part_of_a_sender(read, text):
    assert [(each.sender, each.text) for each in read(text)] == [("bo", "hi")]
