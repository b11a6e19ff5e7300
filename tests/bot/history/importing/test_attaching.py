"""History in a live room: what it leaves alone, who may see it, and whom it keeps out."""

import time

import pytest

from bot.history.importing.planning import ImportPlanner
from storage import history, rooms
from storage.nicks import nicks_of
from tests.bot.history.importing.site import invented, said
from tests.bot.ingest.feed import ADA, BEN, BOT, edit, member, redact, say, start, state

LONG_AGO = 1_556_700_000
GITTER_ADA = "@ada-5a1b2c3d4e5f60718293a4b5:gitter.im"


def earlier(feed, *events):
    """The events as a log of the feed's room, a minute apart in 2019."""
    for number, event in enumerate(events):
        event |= {"room_id": feed.room, "origin_server_ts": 1000 * (LONG_AGO + 60 * number)}
    return list(events)


def visibility(value, **more):
    return state("m.room.history_visibility", history_visibility=value) | more


def test_history_is_searched_but_is_not_what_is_going_on(either_site, either_feed):
    site, feed = either_site, either_feed
    rows = [
        said(1, LONG_AGO, ADA, "How do I feed an axolotl?"),
        said(2, time.time() - 9, "tux", "Is it hot?"),
    ]
    site.take(rows, "--room", feed.room)
    assert "1 May 2019" in feed.ask(BEN, "!search axolotl")
    assert "no threads" in feed.ask(ADA, "!thread") and "no threads" in feed.ask(ADA, "!threads")
    assert "No question" in feed.ask(ADA, "!unanswered")
    assert "Nothing new in the last 24h" in feed.ask(ADA, "!catchup here")
    feed.sync(say(BEN, "tux: yes it is"))
    assert site.column("thread")[-1] > max(site.column("thread")[:-1])


def test_a_thread_that_is_taken_up_again_says_when_it_ends(site, feed):
    [old] = earlier(feed, start(ADA, "How do I feed an axolotl?"))
    site.take([old])
    feed.sync(reply := say(BEN, "With worms.", old))
    end = time.gmtime(reply["origin_server_ts"] / 1000)
    span = f"1 May 2019 – {end.tm_mday} {time.strftime('%b %Y', end)}"
    assert span in feed.ask(ADA, "!thread 1")


@pytest.mark.parametrize("name", ["#dev", "#Developers", "dev"])
def test_a_name_close_to_a_live_rooms_makes_no_archive(site, feed, name):
    feed.sync(state("m.room.name", name="Developers"), state("m.room.canonical_alias", alias="#dev:x"))
    result = site.run("import", site.log(invented(2)), "--room", name)
    assert result.exit_code == 1 and f"give --room {feed.room_id}" in result.output
    assert "archive" not in site.take(invented(2), "--room", feed.room_id)
    assert "Room 2 is an archive" in site.take(invented(2), "--room", "#old")


def test_imported_history_is_erased_alone_and_can_come_back(either_site, either_feed, monkeypatch):
    site, feed = either_site, either_feed
    monkeypatch.setattr("bot.cli.maintenance._MESSAGES_AT_ONCE", 2)
    log = earlier(feed, *(start(ADA, f"Is axolotl {number} hungry?") for number in range(3)))
    feed.sync(start(BEN, "Who broke the build?"))
    site.take(log)
    feed.sync(say(BEN, "Not any more.", log[0]))
    assert "hungry" in feed.ask(BEN, "!thread 2")
    result = site.run("erase", "--room", feed.room, "--imported", "--yes")
    assert "Erased 3 imported messages" in result.output
    assert site.column() == ["Who broke the build?", "Not any more."]
    assert site.rows("SELECT number, size FROM threads WHERE size > 0 ORDER BY 1") == [(1, 1), (2, 1)]
    assert site.rows("SELECT thread FROM posts WHERE withdrawn") == [(2,)]
    feed.replies()
    assert "No thread" in feed.ask(BEN, "!search axolotl")
    assert "Imported 3 messages" in site.take(log)


@pytest.mark.parametrize("options", [(), ("--imported",)])
def test_an_interrupted_backfill_starts_again_after_an_erasure(site, feed, options):
    matrix_room = feed.read(rooms.find_matrix_room, feed.room).id
    feed.services.transact(
        lambda connection: history.save_backfill_progress(connection, matrix_room, ["mark"])
    )
    assert feed.read(history.backfill_progress, matrix_room) == ["mark"]
    site.run("erase", "--room", feed.room, "--yes", *options)
    assert feed.read(history.backfill_progress, matrix_room) == []


def test_all_of_an_archive_counts_as_imported(site):
    site.take(invented(3))
    assert "Erased 3 imported messages" in site.run("erase", "--room", "dev", "--imported", "--yes").output


def test_a_backup_is_told_from_a_log(site, feed):
    site.run("backup", site.folder / "copy.db")
    assert "To restore a backup" in site.run("import", site.folder / "copy.db").output


def test_live_threads_corrections_and_ratings_stay_as_they_were(site, feed):
    question, other = start(ADA, "How do I reset it?"), start(BEN, "Hold the button.")
    feed.sync(question, other, say(BEN, "!move 1", other), say(ADA, "!thread 1"))
    tables = ("threads", "corrections", "posts", "post_messages")
    before = {table: site.rows(f"SELECT * FROM {table}") for table in tables}
    rows = [*invented(20), said(99, time.time(), "tux", "me too", reply_to=question["event_id"])]
    site.take(rows, "--room", feed.room)
    assert before["corrections"] and site.column("thread")[-2:] == [1, 1]
    assert min(site.column("thread")[:-2]) == 3
    assert {table: site.rows(f"SELECT * FROM {table}")[: len(before[table])] for table in tables} == before


@pytest.mark.parametrize("meanwhile", ["chat", "opt-out", "redaction"])
def test_what_the_bot_does_while_a_batch_is_threaded_counts(either_site, either_feed, monkeypatch, meanwhile):
    site, feed = either_site, either_feed
    log = earlier(feed, start(ADA, "Is the site down?"), start(BEN, "Who broke the build?"))
    acts = {"chat": start(ADA, "hello"), "opt-out": say(BEN, "!optout"), "redaction": redact(log[1])}
    waiting, thread = [acts[meanwhile]], ImportPlanner.thread

    def slowly(*arguments):
        feed.sync(*waiting)
        waiting.clear()
        return thread(*arguments)

    monkeypatch.setattr(ImportPlanner, "thread", slowly)
    site.take(log)
    if meanwhile == "chat":
        assert site.column("thread") == [2, 3, 1]
        assert site.rows("SELECT sequence FROM sentences ORDER BY position") == [(2,), (3,), (1,)]
        assert site.rows("SELECT number, state FROM threads WHERE number > 1 ORDER BY 1") == [
            (2, "unanswered"),
            (3, "unanswered"),
        ]
    else:
        assert site.column() == ["Is the site down?"]


def test_a_matrix_log_joins_its_room_without_commands_or_the_bots_posts(site, feed):
    live = say(ADA, "hello")
    feed.sync(live, say(ADA, "!optout"), unkept := say(ADA, "off the record"), say(ADA, "!optin"))
    feed.sync(state("m.room.power_levels", users={BEN: 50}), say(BEN, "!mode paused"))
    feed.sync(paused := say(BEN, "during the pause"), say(BEN, "!mode public"))
    log = earlier(feed, say(BEN, "old news"), say(BEN, "!thread"), say(BOT, "Thread 1"), say(BEN, "!other"))
    output = site.take(log + [event | {"room_id": feed.room} for event in (live, unkept, paused)])
    assert site.column() == ["old news", "!other", ""] and len(site.rows("SELECT * FROM rooms")) == 1
    for count in (
        "1 stored already",
        "1 commands",
        "1 the bot's own",
        "1 of people",
        "1 sent during a pause",
    ):
        assert count in output


def test_in_an_archive_commands_are_chat_unless_the_bot_is_there(site):
    rows = [said(1, LONG_AGO, "ada", "!help"), said(2, LONG_AGO + 1, "unbraid[m]", "Unbraid sorts chat")]
    site.take(rows[:1], "--room", "elsewhere")
    site.take(rows, "--room", "bridged")
    assert site.rows("SELECT room_id, text FROM messages") == [(1, "!help")]


def test_each_message_keeps_the_visibility_under_which_it_was_sent(site, feed):
    was = {"unsigned": {"prev_content": {"history_visibility": "invited"}}}
    words = [say(ADA, f"axolotl {word}") for word in ("one", "two", "three", "four")]
    changes = [visibility("shared", **was), visibility("joined"), visibility("shared")]
    site.take(earlier(feed, words[0], changes[0], words[1], changes[1], words[2], changes[2], words[3]))
    assert site.column("history") == ["invited", "shared", "joined", "shared"]
    found = [
        word
        for word in ("one", "two", "three", "four")
        if "No thread" not in feed.ask(BEN, f"!search {word}")
    ]
    assert found == ["two", "four"]


@pytest.mark.parametrize("setting", [visibility("joined"), state("m.room.encryption", algorithm="m.megolm")])
def test_a_log_that_does_not_say_gets_the_strictest_visibility_known(site, feed, setting):
    feed.sync(setting, say(ADA, "secret"), visibility("shared"))
    site.take(earlier(feed, say(ADA, "axolotl")))
    assert "No thread" in feed.ask(BEN, "!search axolotl")


def test_another_record_of_what_the_room_has_adds_only_what_is_missing(site, feed):
    erased = say(GITTER_ADA, "my password is hunter2")
    feed.sync(*earlier(feed, say(GITTER_ADA, "Is it  down?"), say(BEN, "ok"), erased), redact(erased))
    lines = [
        "08:40] <Ada> Is it down?",
        "08:41] <ben[m]> ok",
        "08:41] <cy> ok",
        "08:42] <ada> my password is hunter2",
    ]
    output = site.take("".join(f"[{line}\n" for line in lines), "--room", feed.room, name="2019-05-01.log")
    assert "Imported 1 message " in output and "3 stored already" in output
    assert site.column("sender")[0] == "cy"


def test_redactions_and_edits_hold_across_logs_and_the_live_room(site, feed):
    early, late, kept = say(ADA, "one"), say(ADA, "two"), say(ADA, "three")
    changes = [edit(ADA, kept, "three, mended"), edit(ADA, kept, "three, again"), edit(BEN, kept, "forged")]
    log = earlier(feed, early, late, kept, *changes, redact(late))
    feed.sync(redact(early))
    assert "1 redacted" in site.take(log[:4]) and site.column() == ["two", "three, mended"]
    site.take(log[4:])
    assert site.column() == ["", "three, again"]
    feed.sync(redact(changes[1]), redact(changes[0]))
    site.take(log[:-1])
    assert site.column() == ["", "three"]


def test_what_a_later_log_redacts_leaves_the_disk(site):
    secret = say(ADA, "my password is hunter2", room_id="!r:x")
    site.take([secret, say(BEN, "oops", room_id="!r:x")])
    assert b"hunter2" in b"".join(file.read_bytes() for file in site.folder.glob("unbraid.db*"))
    site.take([redact(secret) | {"room_id": "!r:x"}])
    assert b"hunter2" not in b"".join(file.read_bytes() for file in site.folder.glob("unbraid.db*"))


@pytest.mark.parametrize("import_first", [True, False])
def test_an_opt_out_holds_for_the_name_that_an_archive_gives(either_site, either_feed, import_first):
    site, feed = either_site, either_feed
    rows = [said(1, LONG_AGO, "Ada", "Is it down?"), said(2, LONG_AGO + 5, "adam", "It is.")]
    if import_first:
        site.take(rows)
    feed.sync(member(GITTER_ADA), say(GITTER_ADA, "!optout"))
    site.take(rows)
    feed.sync(say(GITTER_ADA, "!optin"))
    site.take(rows)
    site.take([*rows, said(3, time.time() + 1, "ada", "Back again")], "--room", "copy")
    assert list(filter(None, site.column())) == ["It is.", "It is.", "Back again"]


def test_the_operator_erases_a_name_for_good(site):
    rows = [
        said(n, LONG_AGO + n, sender, "hi") for n, sender in enumerate(["Tux", "tux", "@tux:x", "tuxedo"])
    ]
    site.take(rows)
    assert "Erased 2 " in site.run("erase", "--person", "TUX", "--yes").output
    site.take(rows)
    site.take(rows, "--room", "copy")
    assert [sender for (sender,) in site.rows("SELECT sender FROM messages WHERE text <> ''")] == [
        "@tux:x",
        "tuxedo",
    ] * 2


@pytest.mark.parametrize(
    ("account", "nick"),
    [
        (GITTER_ADA, "ada"),
        ("@Ada=5bwork=5d:libera.chat", "ada[work]"),
        ("@_oftc_ada_:matrix.org", "ada_"),
        ("@freenode_ada:matrix.org", "ada"),
        ("@irc_ada:own.org", "ada"),
        ("@irc_ada:stranger.org", "irc_ada[m]"),
        ("@ada-5a1b2c3d4e5f60718293a4b5:stranger.org", "ada-5a1b2c3d4e5f60718293a4b5[m]"),
        ("@ada:own.org", "ada[m]"),
    ],
)
def test_only_a_known_bridge_speaks_for_a_nick(account, nick):
    assert nicks_of(account, ["own.org"]) == {nick}


@pytest.mark.parametrize("stored_before", [False, True])
def test_an_edit_after_the_room_was_closed_hides_its_message_from_strangers(site, feed, stored_before):
    feed.sync(visibility("world_readable"))
    early, late = start(ADA, "edited early"), start(ADA, "edited late")
    events = [visibility("world_readable"), early, late, edit(ADA, early, "open")]
    earlier(feed, *events, closing := visibility("shared"), hidden := edit(ADA, late, "secret"))
    if stored_before:
        site.take(events)
    site.take([*events, closing, hidden])
    assert site.rows("SELECT text, history FROM messages ORDER BY position") == [
        ("open", "world_readable"),
        ("secret", "shared"),
    ]
