"""A flood of commands about a long thread shares one reply, and reads the thread only a few times."""

import pytest

from bot.commands import request
from tests.bot.ingest.feed import ADA, BEN, hide_history, member, say, start

SIZE = 12


@pytest.fixture
def reads(monkeypatch):
    """The number of each thread that a command has read."""
    numbers, view_of = [], request.view_of
    monkeypatch.setattr(request, "LONG_THREAD", SIZE - 1)
    monkeypatch.setattr(request, "view_of", lambda *given: numbers.append(given[3]) or view_of(*given))
    return numbers


@pytest.fixture
def first(sqlite_feed):
    first = start(ADA, "How do I rotate the logs?")
    sqlite_feed.sync(first, *(say(BEN, f"Step {n}.", first) for n in range(1, SIZE)), start(BEN, "Lunch!"))
    return first


@pytest.mark.parametrize("people", [1, 60])
def test_sixty_requests_share_one_reply(sqlite_feed, first, people):
    askers = [f"@asker{n % people}:x" for n in range(60)]
    sqlite_feed.sync(*map(member, set(askers)))
    sqlite_feed.sync(*(say(asker, "!thread 1") for asker in askers))
    assert len(sqlite_feed.replies()) == 1
    assert sqlite_feed.rows("SELECT count(*) FROM askers") == [(people,)]


def test_a_newcomers_partial_summary_does_not_serve_those_who_see_more(sqlite_feed, reads):
    feed, hidden = sqlite_feed, start(ADA, "Is the codename still bluebird?")
    feed.sync(hide_history(), hidden, member("@new:x"))
    feed.sync(*(say(BEN, f"Step {n}.", hidden) for n in range(SIZE)))
    feed.sync(say("@new:x", "!thread 1"), say(ADA, "!thread 1"), say("@new:x", "!thread 1"))
    partial, whole = feed.replies()
    assert f"{SIZE} messages" in partial and f"{SIZE + 1} messages" in whole


def test_varied_requests_use_up_only_their_rooms_allowance(sqlite_feed, first, reads, monkeypatch):
    feed = sqlite_feed
    monkeypatch.setattr(request, "BURST", 2 * SIZE - 1)
    monkeypatch.setattr(request, "MESSAGES_PER_SECOND", 0.001)
    feed.sync(*(say(ADA, f"!search rotate word{n}") for n in range(20)))
    assert reads == [1, 1] and "Please ask again in" in feed.replies()[-1]
    assert "Lunch" in feed.ask(ADA, "!thread 2")
    feed.new_room()
    feed.sync(other := start(ADA, "Hello"), *(say(BEN, f"Step {n}.", other) for n in range(SIZE)))
    assert feed.ask(ADA, "!thread 1").startswith("Thread 1")
