"""A room's most repeated questions with their best answers, and the threads that are related to one."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from bot.core.services import Services
from bot.search.query import Search
from bot.threads.views import ThreadView, views_of
from models.search.encoder import WIDTH, text_to_encode
from models.search.sameness import link_differently, problem_vector, repeated
from models.summary import State
from storage import search
from storage.browsing import Filter
from storage.corrections import PINNED
from storage.database import Connection
from storage.ids import RoomId, ThreadNumber
from storage.threads import Sight
from storage.visibility import Viewer

MAX_QUESTIONS = 8000
"""Every pair of questions is compared, so only this many of the period's latest take part."""
MAX_ENTRIES = 25
MAX_DECIDED = 500
"""Only so many of the latest pinned and hidden threads count as such."""
COMPARED = 12
"""The best answer is looked for in this many of a group's most typical threads."""


class FaqEntry(NamedTuple):
    best: ThreadView
    """The pinned thread, else the one with the most trusted answer, else the most typical one."""
    threads: list[ThreadNumber]
    """All that ask it, the most typical first."""


def repeated_questions(
    connection: Connection, services: Services, sight: Sight, since: float
) -> list[list[ThreadNumber]]:
    """Groups of threads that ask the same, the largest first."""
    found, index = search.questions(connection, sight, since, MAX_QUESTIONS), services.search_index
    partly_hidden = [number for number, row in sight.own.items() if row.first_time >= since]
    for view in views_of(connection, services.analyser, sight.room_id, partly_hidden, sight.viewer).values():
        opening = index.entries_of([each.threaded for each in view.messages], view.given.title, "")[0].vector
        if opening and (problem := problem_vector(view.summary.question, index.encoder)) is not None:
            found.append((view.number, problem.tobytes() + opening))
    latest = sorted(found, reverse=True)[:MAX_QUESTIONS]
    vectors = np.frombuffer(b"".join(each for _, each in latest), np.int8).reshape(-1, 2, WIDTH)
    return [[latest[row][0] for row in group] for group in repeated(vectors, 2 * MAX_ENTRIES)]


def faq_entries(
    groups: Sequence[list[ThreadNumber]],
    decided: Collection[ThreadNumber],
    read: Callable[[Iterable[ThreadNumber]], list[ThreadView]],
) -> list[FaqEntry]:
    """The pinned threads, then what different people asked. `decided` are the pinned and hidden threads."""
    views = read(decided)
    pinned = {view.number: view for view in views if view.given.faq == PINNED and not view.summary.disputed}
    left_out = {view.number for view in views} - pinned.keys()
    entries, repeats = {number: FaqEntry(view, [number]) for number, view in pinned.items()}, list[FaqEntry]()
    for group in groups:
        group = [number for number in group if number not in left_out]
        if own := next((number for number in group if number in pinned), None):
            entries[own] = FaqEntry(pinned[own], group)
        elif len(repeats) < MAX_ENTRIES and (entry := _entry(group, read(group[:COMPARED]))):
            repeats.append(entry)
    return [*entries.values(), *repeats]


def _entry(group: list[ThreadNumber], typical: Sequence[ThreadView]) -> FaqEntry | None:
    """None unless different people asked it. `typical` holds the first threads of the group."""
    asking = [
        (view, question)
        for view in typical
        if (question := view.summary.question) and not view.summary.disputed
    ]
    alike = [view for view, question in asking if not link_differently(question, asking[0][1])]
    if len({view.asked.message.sender for view in alike}) < 2:
        return None

    def trust(view: ThreadView) -> float:
        """A less typical thread needs a surer answer."""
        confirmed = view.summary.state is State.RESOLVED and view.summary.answer is not None
        guess = (view.summary.answer_confidence or 0) + 0.2 * confirmed
        return (2 if view.summary.checked else guess) - 0.03 * group.index(view.number)

    return FaqEntry(max(alike, key=trust), [view.number for view in alike] + group[COMPARED:])


def related(
    connection: Connection, services: Services, room_id: RoomId, viewer: Viewer, view: ThreadView, limit: int
) -> list[ThreadNumber]:
    """Other threads that closely match this one's title and opening."""
    opening = view.summary.question or view.messages[0]
    query = Search(
        connection, services, viewer, Filter(words=text_to_encode([opening.message], view.summary.title))
    )
    return [
        ThreadNumber(each.thread)
        for each in query.matches(room_id, limit, without=[view.number])
        if not each.weak
    ]
