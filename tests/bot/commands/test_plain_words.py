"""What people say to the bot without a command, and replies that fit a phone. The chat is invented."""

import time

import pytest

from bot.core.config import Web
from bot.replies.markup import Markup
from bot.threads.refresh import refresh_all
from storage import published
from tests.bot.commands.chat import Chat, listed
from tests.bot.ingest.feed import ADA, BEN, CY, member, say, start, state


@pytest.fixture
def room(sqlite_feed):
    Chat(sqlite_feed, 2)
    sqlite_feed.sync(member(CY), start(BEN, "Why does my wifi keep dropping?"))
    return sqlite_feed


@pytest.mark.parametrize(
    ("words", "command"),
    [
        ("unbraid: summarise this thread", "!thread"),
        ("unbraid: could you sum up thread 2 for me?", "!thread 2"),
        ("unbraid: tldr please", "!thread"),
        ("!tldr 1", "!thread 1"),
        ("unbraid help", "!help"),
        ("unbraid: summarise the thread about rotating logs", "!search rotating logs"),
        ("unbraid: merge two logs", "!search merge two logs"),
        ("unbraid: what did I miss since yesterday?", "!catchup 2d"),
        ("!summary", "!thread"),
        ("unbraid: what did I miss?", "!catchup"),
        ("what happened in the last 3 hours, @unbraid?", "!catchup 3h"),
        ("unbraid: which questions has nobody answered?", "!unanswered"),
        ("unbraid: what can you do", "!help"),
        ("unbraid: how can logs be rotated?", "!search how can logs be rotated?"),
    ],
)
def test_a_plain_request_gets_its_commands_reply_and_is_no_thread(room, words, command):
    before = room.texts()
    assert room.ask(CY, words) == room.ask(CY, command) and room.texts() == before


def test_a_clear_wish_to_follow_is_met_and_nothing_else_changes_on_a_guess(room):
    assert "when thread 3 gets an answer" in room.ask(CY, "unbraid: ping me when this gets an answer")
    for words in ("tell me when 3 is answered", "follow thread 3"):
        assert "when thread 3 " in room.ask(CY, f"unbraid: {words}")
    hints = {
        "please stop following that": "!unfollow",
        "can you mark this one as solved?": "!resolve",
        "delete all my messages": "!optout",
        "forget me": "!optout",
        "that answer is wrong": "!rate",
        "thank you, that worked!": "welcome",
        "hello": "!help",
        "!serach logs": "!help",
    }
    for words, command in hints.items():
        assert command in room.ask(ADA, f"unbraid: {words}")
    assert [len(room.rows(f"SELECT 1 FROM {name}")) for name in ("follows", "corrections", "optouts")] == [
        1,
        0,
        0,
    ]
    assert len(room.texts()) == 5


def test_a_written_answer_keeps_its_lines_apart(room):
    room.ask(BEN, "!answer 3\nRun these:\n```sh\ncd build\nrm -rf *\n```")
    assert "Run these: ↵ `cd build` ↵ `rm -rf *`" in room.ask(CY, "!thread 3")


def test_a_greeting_is_neither_a_sign_of_having_been_here_nor_a_thread(feed):
    feed.sync(start(ADA, "See you tomorrow", origin_server_ts=int((time.time() - 40_000) * 1000)))
    feed.sync(start(BEN, "Why does my wifi keep dropping?"), back := start(ADA, "Good morning, back again"))
    assert listed(feed.ask(ADA, "!catchup")) == [2]
    feed.sync(say(BEN, "Morning!", back))
    assert all(feed.ask(user, "!thread").startswith("Thread 2") for user in (ADA, BEN))


def test_a_search_fits_a_phone_and_links_to_the_pages_that_the_reader_has(sqlite_feed):
    chat, config = Chat(feed := sqlite_feed, 0), feed.services.config
    feed.sync(state("m.room.history_visibility", history_visibility="world_readable"))
    for number in range(5):
        asked = start(
            ADA, f"Why does the proxy on server {number} time out? " + "It worked until Monday. " * 20
        )
        feed.sync(asked, say(BEN, "Raise proxy_read_timeout in its config, and then reload it. " * 12, asked))
    refresh_all(feed.services)

    def page(words, **web):
        feed.services.config = config.model_copy(update={"web": Web(**web)})
        post = chat.ask(ADA, words)
        assert Markup(post["body"], post["formatted_body"]).visible_length <= 900
        return post["body"]

    first = page("!search proxy timeout")
    assert first.count("Raise proxy_read_timeout") >= 1 and "matrix.to" in first and "/threads/" not in first
    assert 1 <= len(listed(first)) <= 3 and set(listed(page("!more"))).isdisjoint(listed(first))
    url = "https://chat.example.org"
    assert f"{url}/rooms/{feed.room_id}/threads/" in page("!search proxy timeout", public_url=url)
    feed.write(published.change, feed.room_id, is_published=True)
    assert f"{url}/archive/{feed.room_id}/threads/" in page("!search proxy", public_url=url, publish=True)
