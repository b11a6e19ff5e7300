"""Two moderators and a member correct one room at random, each from a page that may be out of date."""

import random
from collections import Counter
from dataclasses import dataclass

import pytest

from bot.threads.corrections import Rejected
from storage import corrections, threads
from tests.bot.web.site import CY, MOD, SECOND_MOD, Chat, Room

ACTIONS = ["move", "move all", "split", "merge", "rename", "resolve", "reopen", "answer", "undo", "undo"]


@dataclass
class Page:
    grouping: dict
    seen: int


class Session:
    def __init__(self, room):
        self.room = room
        self.made = []
        """Each correction that was accepted, with a test of whether its effect is still there."""
        self.undone = set()

    def page(self):
        return Page(self.room.grouping(), self.room.site.read(lambda c: corrections.last_id(c, self.room.id)))

    def thread(self, number):
        """The thread that a link to this number leads to."""
        return self.room.site.read(lambda connection: threads.get(connection, self.room.id, number))

    def effect_of(self, action, arguments, made):
        def holds(ids):
            return set(ids) <= set(self.room.grouping()[self.thread(made.target).number])

        return {
            "rename": lambda: self.thread(made.target).given_title == arguments[1],
            "resolve": lambda: self.thread(made.target).given_state == "resolved",
            "reopen": lambda: self.thread(made.target).given_state == "unanswered",
            "answer": lambda: self.thread(made.target).given_answer == arguments[1] and holds([arguments[1]]),
            "move": lambda: holds(arguments[1]),
            "split": lambda: holds(arguments[1]) and self.thread(made.target) != self.thread(made.thread),
            "merge": lambda: self.thread(made.thread) == self.thread(made.target),
        }[action]


def choose(chance, page, person, session):
    number, target = (chance.choice(list(page.grouping)) for _ in range(2))
    message, action = chance.choice(page.grouping[number]), chance.choice(ACTIONS)
    own = [made.id for made, _ in session.made if made.user_id == person and made.id not in session.undone]
    return action.removesuffix(" all"), {
        "move": (number, [message], target),
        "move all": (number, page.grouping[number], target),
        "split": (number, [message]),
        "merge": (number, target),
        "rename": (number, f"Title {chance.random()}"),
        "answer": (number, message),
        "undo": (chance.choice(own[-2:] or [0]),),
    }.get(action, (number,))


@pytest.mark.slow
@pytest.mark.parametrize("seed", [2, 3, 20, 53])
def test_a_correction_is_refused_with_a_note_or_keeps_what_others_did(site, seed):
    """Only a moderator whose page showed a correction may overrule it, and never by an undo."""
    chance, session, outcomes = random.Random(seed), Session(room := Room(site)), Counter()
    for _ in range(2):
        Chat.said_in(room)
    pages = dict.fromkeys((MOD, SECOND_MOD, CY), session.page())
    for _ in range(70):
        person = chance.choice(list(pages))
        if chance.random() < 0.6:
            pages[person] = session.page()
        page, before = pages[person], session.page()
        action, arguments = choose(chance, page, person, session)
        known = arguments[0] if action == "undo" else 0 if person == CY else page.seen
        protected = [
            (made, holds)
            for made, holds in session.made
            if made.user_id != person and made.id > known and made.id not in session.undone and holds()
        ]
        try:
            # The member writes in the chat, which has no page.
            made = room.correct(action, *arguments, by=person, seen=None if person == CY else page.seen)
        except Rejected as refusal:
            outcomes[type(refusal).__name__] += 1
            assert str(refusal) and session.page() == before
            continue
        outcomes["accepted"] += 1
        assert [lost for lost, holds in protected if not holds()] == [], (person, action, arguments)
        if action == "undo":
            session.undone.add(made.id)
        else:
            session.made.append((made, session.effect_of(action, arguments, made)))
    assert outcomes["accepted"] >= 10 and outcomes["Conflict"] and outcomes["Forbidden"]
