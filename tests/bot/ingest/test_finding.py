"""`!search`, `!unanswered` and `!catchup`, on both databases."""

import time

import pytest

from tests.bot.ingest.feed import ADA, BEN, edit, member, redact, say, start, state

CY = "@cy:x"


def listed(reply):
    return [int(line.split(" ")[0]) for line in reply.splitlines() if line[0].isdigit() and " · " in line]


@pytest.fixture
def room(feed):
    printer, wifi = (
        start(ADA, "How do I install the printer driver?"),
        start(BEN, "Why does my wifi keep dropping?"),
    )
    feed.sync(printer, wifi, say(BEN, "Run hp-setup from /usr/share/hplip, it installs everything.", printer))
    feed.sync(start(CY, "Which café has a printer that I can use?"), member(CY))
    return feed


def test_search_shows_the_thread_with_its_answer(room):
    reply = room.ask(CY, "!search printer drivers")
    assert listed(reply)[0] == 1 and " @ben:x: “Run hp-setup" in reply


@pytest.mark.parametrize(
    ("words", "threads"),
    [
        ("driver hplip", [1]),
        ("DROPPED", [2]),
        ("how do I get the wifi", [2]),
        ("hp-setup", [1]),
        ("/usr/share", [1]),
        ("café", [3]),
        ("zebra", []),
        ("wifi\" OR NEAR(* -x ^ :* & | ' ; --", [2]),
    ],
)
def test_search_ranks_threads_by_the_words_in_all_their_messages(room, words, threads):
    assert listed(room.ask(CY, f"!search {words}")) == threads


def test_search_follows_edits_and_redactions_and_stays_in_its_room(room):
    said = start(ADA, "aardvark")
    room.sync(said, edit(ADA, said, "buffalo"))
    assert [listed(room.ask(ADA, f"!search {word}")) for word in ("aardvark", "buffalo")] == [[], [4]]
    room.sync(redact(said))
    assert listed(room.ask(ADA, "!search buffalo")) == []
    room.new_room()
    assert listed(room.ask(ADA, "!search printer")) == []


def test_search_finds_nothing_that_is_hidden_from_the_asker(feed):
    feed.sync(
        state("m.room.history_visibility", history_visibility="joined"), start(ADA, "secret plan"), member(CY)
    )
    assert listed(feed.ask(BEN, "!search secret")) == [1]
    assert feed.ask(CY, "!search secret") == feed.ask(CY, "!search zebra")


def test_unanswered_lists_the_open_questions_until_they_are_answered(room):
    assert listed(room.ask(ADA, "!unanswered")) == [3, 2]
    wifi = {"event_id": room.threaded()[1].message.id}
    room.sync(say(ADA, "Turn off power saving with iwconfig wlan0 power off.", wifi))
    assert listed(room.ask(ADA, "!unanswered")) == [3]


def test_catchup_tells_what_came_after_the_asker_last_spoke_with_their_own_threads_first(room):
    reply = room.ask(ADA, "!catchup")
    assert listed(reply)[0] == 1 and sorted(listed(reply)) == [1, 2, 3] and reply.count("involves you") == 1
    assert listed(room.ask(BEN, "!catchup")) == [3]
    assert "Nothing new" in room.ask(CY, "!catchup")


@pytest.mark.parametrize(("span", "count"), [("90m", 1), ("3", 2), ("2.5 hours", 2), ("2d", 3), ("1W", 3)])
def test_catchup_takes_a_time(sqlite_feed, span, count):
    sqlite_feed.sync(
        *(start(BEN, "news", origin_server_ts=int((time.time() - 3600 * h) * 1000)) for h in (30, 2, 1))
    )
    assert len(listed(sqlite_feed.ask(ADA, f"!catchup {span}"))) == count
