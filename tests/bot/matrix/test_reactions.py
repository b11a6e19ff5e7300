"""Offered reactions use only what the rate limit leaves over."""

import time

import pytest

from bot.matrix.reactions import ReactionQueue


@pytest.fixture
def clock(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    return now


def send_offers(queue):
    sent = []
    while offer := queue.due():
        sent.append(offer.keys.pop(0))
        queue.note_sent()
    return sent


def test_offers_come_in_whole_sets_and_leave_room_for_replies(clock):
    queue = ReactionQueue()
    for number in range(4):
        queue.note_sent()
        queue.add("!room:x", f"${number}", "👍👎")
    assert send_offers(queue) == ["👍", "👎"]
    clock[0] += 10
    assert send_offers(queue) == ["👍", "👎"]
    clock[0] += 60
    assert send_offers(queue) == []


def test_nothing_is_offered_just_after_the_limit_was_hit(clock):
    queue = ReactionQueue()
    queue.note_limited()
    queue.add("!room:x", "$summary", "👍👎")
    assert send_offers(queue) == []
    clock[0] += 30
    assert send_offers(queue) == ["👍", "👎"]
