"""A room's most repeated questions with their best answers, and the threads that are related to one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bot.core.services import Services
from bot.search.query import Search, own_segment
from bot.threads.views import ThreadView, sight_of
from models.search.clustering import repeated
from models.search.encoder import text_to_encode
from models.summary import State
from storage.browsing import Filter
from storage.database import Connection
from storage.ids import RoomId, ThreadNumber
from storage.visibility import Viewer

MAX_QUESTIONS = 8000
"""Every pair of questions is compared, so only this many of the period's latest take part."""
MAX_ENTRIES = 25
COMPARED = 12
"""The best answer is looked for in this many of a group's most typical threads."""
_ASKED = [state.encode() for state in State if state is not State.DISCUSSION]


class FaqEntry(NamedTuple):
    best: ThreadView
    """The thread with the most trusted answer, or the most typical one if none has an answer."""
    threads: list[ThreadNumber]
    """All that ask it, the most typical first."""


def repeated_questions(
    connection: Connection, services: Services, room_id: RoomId, viewer: Viewer, since: float
) -> list[list[ThreadNumber]]:
    """Groups of threads that open with the same question, the largest first."""
    found = []
    sight = sight_of(connection, services.analyser, room_id, viewer)
    own = own_segment(connection, services, sight)
    with services.search_index.open(connection, sight) as index:
        for segment, visible in [*index.segments, (own, own.alive)]:
            opens = visible & segment.has_vector & (segment.places == 0) & (segment.first_times >= since)
            rows = np.flatnonzero(opens & np.isin(segment.states, _ASKED))
            rows = rows[np.argsort(segment.first_times[rows])[-MAX_QUESTIONS:]]
            found.append((segment.first_times[rows], segment.threads[rows], segment.vectors[rows]))
    times, numbers, vectors = map(np.concatenate, zip(*found, strict=True))
    latest = np.lexsort((-numbers, -times))[:MAX_QUESTIONS]
    return [numbers[latest][group].tolist() for group in repeated(vectors[latest], 2 * MAX_ENTRIES)]


def faq_entry(group: list[ThreadNumber], typical: Sequence[ThreadView]) -> FaqEntry | None:
    """None unless different people asked it. `typical` holds the first threads of the group."""
    asking = [view for view in typical if view.summary.question]
    if len({question.message.sender for view in asking if (question := view.summary.question)}) < 2:
        return None

    def trust(view: ThreadView) -> float:
        """A less typical thread needs a surer answer, since it may be about something else."""
        confirmed = view.summary.state is State.RESOLVED and view.summary.answer is not None
        return (view.summary.answer_confidence or 0) + 0.2 * confirmed - 0.03 * group.index(view.number)

    return FaqEntry(max(asking, key=trust), group)


def related(
    connection: Connection, services: Services, room_id: RoomId, viewer: Viewer, view: ThreadView, limit: int
) -> list[ThreadNumber]:
    """Other threads that closely match this one's title and opening."""
    opening = view.summary.question or view.messages[0]
    search = Search(
        connection, services, viewer, Filter(words=text_to_encode([opening.message], view.summary.title))
    )
    return [
        ThreadNumber(each.thread)
        for each in search.matches(room_id, limit, without=[view.number])
        if not each.weak
    ]
