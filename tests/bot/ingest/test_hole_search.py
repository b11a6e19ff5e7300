"""Which of a room's events a search for a hole takes in, whatever the pages that it is given."""

import random

import pytest

from bot.ingest.timeline import SENT_AT
from bot.matrix.batch import process
from bot.matrix.gaps import Gap, HoleSearch
from storage import erasure, gaps, inbox, messages, rooms
from storage.database import chunks
from tests.bot.ingest.feed import ADA, BEN, BOT, CY, edit, hide_history, member, redact, say, state


def search_through(feed, events, anchor, page_size=7):
    """Search the homeserver's events, which are oldest first, and read what is found."""
    room, search = feed.read(rooms.find_matrix_room, feed.room), HoleSearch("top", anchor["event_id"], True)
    feed.write(inbox.put, room.id, [Gap("", "", 0, search).to_item()])
    pages = list(chunks(events[::-1], page_size))
    for number, page in enumerate(pages):
        if not (gap := Gap.from_item(next(iter(feed.read(inbox.peek, room.id)), None))):
            break
        known = feed.read(gaps.known, room, [raw["event_id"] for raw in page])
        after, found = gap.search.after(page, "more" * (number < len(pages) - 1), known, (), BOT)
        process(feed.services, lambda p, g=gap, a=after, f=found: p.add_searched(room.id, g, a, f))
    feed.sync()


def talk(user, word, count):
    return [say(user, f"{word} {number}") for number in range(count)]


@pytest.mark.parametrize("seed", range(8))
def test_each_missed_message_comes_in_once_and_in_order(sqlite_feed, seed):
    feed, chance = sqlite_feed, random.Random(seed)
    common, here = talk(ADA, "common", chance.randint(0, 30)), talk(ADA, "here", chance.randint(0, 40))
    there = talk(BEN, "there", chance.randint(1, 40))
    feed.sync(*common, *here)
    by_depth = sorted([*enumerate(here), *enumerate(there)], key=lambda pair: (pair[0], chance.random()))
    events = [member(BOT), *common, *(raw for _, raw in by_depth)]
    search_through(feed, events, there[-1], chance.randint(1, 30))
    assert feed.texts() == [raw["content"]["body"] for raw in (*common, *here, *there)]


@pytest.mark.parametrize("since_the_erasure", [0, 2])
def test_what_the_operator_erased_does_not_come_back(feed, since_the_erasure):
    erased, kept, missed = talk(ADA, "erased", 3), talk(ADA, "kept", since_the_erasure), say(BEN, "missed")
    feed.sync(*erased)
    feed.write(erasure.erase_room, feed.room_id)
    feed.sync(*kept)
    search_through(feed, [*erased, *kept, missed], missed)
    assert feed.texts() == [*(raw["content"]["body"] for raw in kept), "missed"]


def test_the_years_before_the_bots_first_run_are_no_hole(feed):
    old, stored, missed = say(ADA, "old", **{SENT_AT: 0}), say(ADA, "stored"), say(BEN, "missed")
    wrong_clock, last = say(BEN, "wrong clock", **{SENT_AT: 0}), say(ADA, "last")
    feed.sync(stored, last)
    search_through(feed, [old, stored, wrong_clock, last, missed], missed)
    assert feed.texts() == ["stored", "last", "wrong clock", "missed"]


def test_late_edits_and_redactions_count_but_a_late_optin_does_not(feed):
    one, two, later = say(ADA, "one"), say(ADA, "two"), [say(BEN, "!optout"), say(ADA, "last")]
    feed.sync(one, two, *later)
    late = [edit(ADA, one, "mended"), redact(two), say(BEN, "!optin")]
    search_through(feed, [one, two, *late, *later], late[-1])
    feed.sync(say(BEN, "still out"))
    assert feed.texts() == ["mended", "", "last"]


def test_a_late_message_keeps_the_audience_that_it_had(feed):
    hidden = hide_history()
    opened = state("m.room.history_visibility", history_visibility="shared")
    opened["unsigned"] = {"prev_content": hidden["content"]}
    first, late, later = say(ADA, "first"), say(ADA, "late"), [opened, member(CY), say(ADA, "last")]
    feed.sync(hidden, first, *later)
    search_through(feed, [hidden, first, late, *later], late)

    def readers(raw):
        return [user for user in (BEN, CY) if feed.read(messages.find, feed.room_id, raw["event_id"], user)]

    assert (readers(late), readers(later[-1])) == ([BEN], [BEN, CY])
