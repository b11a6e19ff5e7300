"""`!search`, `!unanswered`, `!catchup` and `!more`."""

import time

import pytest

from bot.commands import catchup
from storage import rooms
from tests.bot.commands.chat import listed
from tests.bot.ingest.feed import ADA, BEN, BOT, CY, edit, hide_history, member, redact, say, start, state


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
    feed.sync(hide_history(), start(ADA, "secret plan"), member(CY))
    assert listed(feed.ask(BEN, "!search secret")) == [1]
    assert feed.ask(CY, "!search secret") == feed.ask(CY, "!search zebra")


def test_unanswered_lists_the_open_questions_until_they_are_answered(room):
    assert listed(room.ask(ADA, "!unanswered")) == [3, 2]
    wifi = {"event_id": room.threaded()[1].message.id}
    room.sync(say(ADA, "Turn off power saving with iwconfig wlan0 power off.", wifi))
    assert listed(room.ask(ADA, "!unanswered")) == [3]


def test_catchup_tells_what_came_after_the_asker_last_spoke_with_their_own_threads_first(room, monkeypatch):
    monkeypatch.setattr(catchup, "_JUST_BACK", 0)
    reply = room.ask(ADA, "!catchup")
    assert listed(reply)[0] == 1 and sorted(listed(reply)) == [1, 2, 3] and reply.count("involves you") == 1
    assert ": 2 open questions, 1 answered question. You are in 1 of them." in reply.splitlines()[1]
    assert listed(room.ask(BEN, "!catchup")) == [3]
    assert "Nothing new" in room.ask(CY, "!catchup")


@pytest.mark.parametrize(("span", "count"), [("90m", 1), ("3", 2), ("2.5 hours", 2), ("2d", 3), ("1W", 3)])
def test_catchup_takes_a_time(sqlite_feed, span, count):
    sqlite_feed.sync(
        *(start(BEN, "news", origin_server_ts=int((time.time() - 3600 * h) * 1000)) for h in (30, 2, 1))
    )
    assert len(listed(sqlite_feed.ask(ADA, f"!catchup {span}"))) == count


@pytest.mark.parametrize(
    ("command", "size"), [("threads", 8), ("unanswered", 8), ("catchup 1h", 10), ("search logs", 3)]
)
def test_more_goes_through_any_list_once_for_its_asker(sqlite_feed, command, size):
    feed = sqlite_feed
    asked = [start(BEN, f"How do I rotate the logs of server {n}?") for n in range(12)]
    feed.sync(*asked)
    assert "no list" in feed.ask(ADA, "!more")
    seen = listed(reply := feed.ask(ADA, f"!{command}"))
    assert len(seen) == size and "!more" in reply and "no list" in feed.ask(BEN, "!more")
    gone = min(set(range(1, 13)) - set(seen))
    feed.sync(redact(asked[gone - 1]))
    while "!more" in reply:
        seen += listed(reply := feed.ask(ADA, "!more"))
    assert sorted([*seen, gone]) == list(range(1, 13))
    assert "end of the list" in feed.ask(ADA, "!more")


def test_more_turns_the_pages_of_a_thread(sqlite_feed):
    sqlite_feed.sync(first := start(BEN, "Counting"), *(say(BEN, f"number {n}", first) for n in range(30)))
    assert "number 29" not in sqlite_feed.ask(ADA, "!thread 1 all")
    assert "number 29" in sqlite_feed.ask(ADA, "!more") and "end of" in sqlite_feed.ask(ADA, "!more")


def test_a_question_to_the_bot_searches_and_is_not_stored(room):
    for typed in (
        "unbraid: how can I set up a printer driver?",
        "how can I set up a printer driver? @unbraid",
    ):
        assert listed(room.ask(CY, typed))[0] == 1
    assert len(room.texts()) == 4


def test_search_as_a_reply_looks_for_that_question_in_other_threads(room):
    room.sync(again := start(CY, "My wireless connection drops all the time, any ideas?"))
    room.sync(say(BEN, "!search", again))
    assert [listed(reply) for reply in room.replies()] == [[2]]


def test_a_weak_match_is_called_weak(room):
    assert "weak" not in room.ask(CY, "!search install printer driver").splitlines()[1]
    assert "weak matches" in room.ask(CY, "!search scanner driver").splitlines()[0]


@pytest.mark.parametrize(
    ("filters", "threads"),
    [
        ("from:ben", [2]),
        (f"by:{ADA} since:2020", [1, 3]),
        ("from:me until:2020-12", [1]),
        ("before:2020-12-31", []),
        ("after:2020 before:2021-02", [2]),
        ("since:2020-12-31 until:2020-12-31", [1]),
        ("since:3d", [3]),
        ('from:"nobody here"', []),
    ],
)
def test_search_is_filtered_by_person_and_date(sqlite_feed, filters, threads):
    days = [(ADA, 1609416000), (BEN, 1609502400), (ADA, time.time())]
    sqlite_feed.sync(*(start(who, "Is the proxy down?", origin_server_ts=int(at * 1000)) for who, at in days))
    assert sorted(listed(sqlite_feed.ask(ADA, f"!search proxy {filters}"))) == threads


@pytest.mark.parametrize("date", ["monday", "2020-13", "0000", "9999-12-31"])
def test_a_date_that_cannot_be_read_is_refused(sqlite_feed, date):
    assert "cannot read that date" in sqlite_feed.ask(ADA, f"!search proxy since:{date}")


def test_a_direct_chat_covers_all_shared_rooms_unless_one_is_named(feed):
    ids = []
    for name in ("Web", "Kernel", "Board"):
        feed.new_room()
        feed.sync(state("m.room.name", name=name), start(BEN, f"Why is the {name} proxy so slow?"))
        ids.append(feed.room)
    feed.sync(member(ADA, "leave"))
    feed.write(rooms.add_matrix_room, "!direct:x", BOT, peer=ADA, listening=True)
    feed.room = "!direct:x"
    for typed in ("why is the proxy slow?", "!search proxy", "catchup", "!unanswered"):
        reply = feed.ask(ADA, typed)
        assert "In Web:" in reply and "In Kernel:" in reply and "Board" not in reply, typed
    for typed in ("slow proxy in kernel", "!search proxy kernel", "!unanswered Kernel"):
        reply = feed.ask(ADA, typed)
        assert "Kernel proxy" in reply and "Web" not in reply, typed
    assert "!help" in feed.ask(ADA, "hello there!")
    feed.room = ids[0]
    feed.sync(state("m.room.encryption", algorithm="m.megolm.v1.aes-sha2"))
    feed.room = "!direct:x"
    feed.sync(say(ADA, "!search proxy"))
    assert feed.rows("SELECT matrix_room_id, needs_encryption FROM outbox") == [(None, True)]


def test_questions_without_a_reply_come_first_and_a_tracked_one_is_not_listed(feed):
    asked = [start(ADA, f"The {name} crashes on empty files.") for name in ("parser", "importer", "exporter")]
    filed = say(
        BEN, "That is a bug. I have filed https://github.com/example/tool/issues/412 for it.", asked[2]
    )
    feed.sync(*asked, say(BEN, "Which version do you use?", asked[1]), filed)
    lines = feed.ask(BEN, "!unanswered").splitlines()[1:]
    assert [(line[0], line.split(" · ")[2]) for line in lines] == [("1", "no reply"), ("2", "1 reply")]
    assert "Tracked in https://github.com/example/tool/issues/412" in feed.ask(BEN, "!thread 3")
