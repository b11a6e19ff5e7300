"""Two moderators, a helper and a member correct a room at random, from pages that may be out of date."""

import random
from collections import Counter
from dataclasses import dataclass

import pytest

from bot.threads.corrections import Corrector, Rejected, Via
from storage import corrections, given_words, messages, roles, threads
from tests.bot.web.site import BEN, CY, MOD, SECOND_MOD, Chat, Room

HELPER, MEMBER = BEN, CY
ACTIONS = [
    *("move", "move all", "split", "merge", "rename", "resolve", "reopen", "discussion", "answer"),
    *("mark", "mark", "unmark", "undo", "undo"),
]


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
        return Page(self.room.grouping(), self.room.site.read(corrections.last_id, self.room.id))

    def thread(self, number):
        """The thread that a link to this number leads to."""
        return self.room.site.read(threads.get, self.room.id, number)

    def act(self, person, action, arguments, seen):
        room, services = self.room, self.room.site.services

        def mark(connection):
            corrector = Corrector(connection, services, room.id, person, Via.CHAT, seen, f"${len(self.made)}")
            return corrector.mark_answer(messages.find(connection, room.id, arguments[1], person))

        def unmark(connection):
            given_words.take_back(connection, corrections.get(connection, room.id, *arguments, person))
            return corrections.get(connection, room.id, *arguments, person)

        if action in ("mark", "unmark"):
            return room.site.write(mark if action == "mark" else unmark)
        return room.correct(action, *arguments, by=person, seen=seen)

    def effect_of(self, action, arguments, made):
        def holds(ids):
            return set(ids) <= set(self.room.grouping()[self.thread(made.target).number])

        return {
            "rename": lambda: self.thread(made.target).given_title == arguments[1],
            "resolve": lambda: self.thread(made.target).given_state == "resolved",
            "reopen": lambda: self.thread(made.target).given_state == "unanswered",
            "discussion": lambda: self.thread(made.target).given_state == "discussion",
            "answer": lambda: self.thread(made.target).given_answer == arguments[1] and holds([arguments[1]]),
            "move": lambda: holds(arguments[1]),
            "split": lambda: holds(arguments[1]) and self.thread(made.target) != self.thread(made.thread),
            "merge": lambda: self.thread(made.thread) == self.thread(made.target),
        }["answer" if action == "mark" else action]


def choose(chance, page, person, session):
    number, target = (chance.choice(list(page.grouping)) for _ in range(2))
    message, action = chance.choice(page.grouping[number]), chance.choice(ACTIONS)
    own = [made.id for made, _ in session.made if made.user_id == person and made.id not in session.undone]
    marks = [made.id for made, _ in session.made if made.id in own and made.event_id]
    if action == "unmark":
        return (action, (chance.choice(marks),)) if marks else ("mark", (number, message))
    return action.removesuffix(" all"), {
        "move": (number, [message], target),
        "move all": (number, page.grouping[number], target),
        "split": (number, [message]),
        "merge": (number, target),
        "rename": (number, f"Title {chance.random()}"),
        "answer": (number, message),
        "mark": (number, message),
        "undo": (chance.choice(own[-2:] or [0]),),
    }.get(action, (number,))


@pytest.mark.slow
@pytest.mark.parametrize("seed", [2, 3, 20, 53])
def test_a_correction_is_refused_with_a_note_or_keeps_what_others_did(site, seed):
    """Only those who saw a correction overrule it, never by an undo, and only moderators a moderator's."""
    chance, session, outcomes = random.Random(seed), Session(room := Room(site)), Counter()
    for _ in range(2):
        Chat.said_in(room)
    site.write(roles.set_helper, room.id, HELPER, is_helper=True)
    pages = dict.fromkeys((MOD, SECOND_MOD, HELPER, MEMBER), session.page())
    for _ in range(90):
        person = chance.choice(list(pages))
        if chance.random() < 0.6:
            pages[person] = session.page()
        page, before = pages[person], session.page()
        action, arguments = choose(chance, page, person, session)
        takes_back = action in ("undo", "unmark")
        known = arguments[0] if takes_back else page.seen
        outranked = person in (HELPER, MEMBER) and not takes_back
        protected = [
            (made, holds)
            for made, holds in session.made
            if made.user_id != person and made.id not in session.undone and holds()
            if made.id > known or (outranked and made.by_moderator)
        ]
        try:
            made = session.act(person, action, arguments, page.seen)
        except Rejected as refusal:
            outcomes[type(refusal).__name__] += 1
            assert str(refusal) and session.page() == before
            continue
        outcomes["accepted"] += 1
        assert [lost for lost, holds in protected if not holds()] == [], (person, action, arguments)
        if takes_back:
            session.undone |= {made.id} if made.undone_at else set()
        else:
            session.made.append((made, session.effect_of(action, arguments, made)))
    assert outcomes["accepted"] >= 10 and outcomes["Conflict"] and outcomes["Forbidden"]
