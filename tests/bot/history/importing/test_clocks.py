"""One sender's wrong clock makes an import skip or misplace nobody else's messages."""

import time

import pytest

from storage import inbox, rooms
from tests.bot.history.importing.site import said
from tests.bot.history.importing.test_attaching import LONG_AGO, earlier
from tests.bot.ingest.feed import ADA, BEN, say, state

pytestmark = pytest.mark.slow

WRONG_TIMES = pytest.mark.parametrize("wrong", [1, 4e9])


def day(number):
    senders = enumerate(["ada", "ben", "cy", "ada"])
    return [
        said(f"{number}.{n}", LONG_AGO + 86_400 * number + 60 * n, who, f"{number}.{n}") for n, who in senders
    ]


@WRONG_TIMES
@pytest.mark.parametrize("place", [0, 2])
@pytest.mark.parametrize("batch", [1, 100])
def test_logs_in_any_order_take_their_places(site, monkeypatch, wrong, place, batch):
    monkeypatch.setattr("bot.history.importing.storing.BATCH", batch)
    middle = day(2)
    middle[place:place] = [said(f"odd{n}", wrong + n, "tux", "odd") for n in range(2)]
    for number, rows in enumerate([day(1), middle, day(3), day(0)]):
        site.take(rows, "--room", "dev", name=f"{number}.jsonl")
    others = [words for words in site.column() if words != "odd"]
    assert others == [f"{number}.{n}" for number in range(4) for n in range(4)]


@WRONG_TIMES
def test_only_what_the_bot_has_yet_to_read_is_left_to_it(site, feed, wrong):
    feed.sync(say(ADA, "live", origin_server_ts=1000))
    waiting, key = say(BEN, "in the inbox"), feed.read(rooms.find_matrix_room, feed.room).id
    feed.services.transact(lambda connection: inbox.put(connection, key, [waiting]))
    log = earlier(feed, say(BEN, "one"), say(ADA, "odd"), say(BEN, "two"), waiting, say(BEN, "new"))
    log[1]["origin_server_ts"], log[-1]["origin_server_ts"] = int(wrong * 1000), int(time.time() + 5) * 1000
    assert "2 that the bot has yet to read" in site.take(log)
    assert site.column() == ["one", "odd", "two", "live"]


def test_a_pause_that_is_dated_1970_keeps_out_no_older_history(site, feed):
    feed.sync(state("m.room.power_levels", users={BEN: 50}), say(ADA, "live"))
    feed.sync(say(BEN, "!mode paused", origin_server_ts=1000), say(BEN, "!mode public"))
    site.take(earlier(feed, say(ADA, "old")))
    assert site.column() == ["old", "live"]
