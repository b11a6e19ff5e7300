"""Decides whether a new question repeats an earlier one so closely that its answer can be offered."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import dropwhile, takewhile
from typing import NamedTuple

import numpy as np

from bot.core.services import Services
from bot.search.query import Search
from bot.threads.views import ThreadView, corrected_summary, view_of
from models.message import Origin
from models.search.encoder import normalised, text_to_encode
from models.search.sameness import SAME, link_differently, problem_vector, sameness
from models.search.terms import query_words
from models.summary import Quote, State, summarise
from models.summary.markup import URL
from storage import messages, rooms
from storage.browsing import Filter
from storage.database import Connection
from storage.ids import RoomId, ThreadNumber
from storage.messages import StoredMessage
from storage.threads import Thread
from storage.visibility import OPERATOR, withheld_threads

_LEAST_RELEVANCE = 0.15
_STEP, _MAX_STEPS = 0.015, 9
_LEAST_WORDS = 3
_CANDIDATES = 5
_LONGEST_QUESTION = 20
"""Messages. Someone who has written more than this is no longer asking one thing."""


class Suggestion(NamedTuple):
    earlier: ThreadView
    question: Quote
    answer: Quote
    similarity: float


def least_similarity(helpful: int, unhelpful: int) -> float:
    """The `sameness` that a room asks for. Each 👎 makes it more careful, and two 👍 make up for one."""
    return SAME + _STEP * min(max(unhelpful - helpful / 2, 0), _MAX_STEPS)


def new_question(connection: Connection, services: Services, thread: Thread) -> ThreadView | None:
    """The thread's last messages, if they are a question by one person who had not spoken in it before.

    That is mostly the whole thread. But the link model may put a repeated question into the thread that it
    repeats, because they share their words.
    """
    held = messages.of_threads(connection, thread.room_id, [thread.number], OPERATOR)[thread.number]
    own = [each for each in held if each.message.sender == held[-1].message.sender]
    if not own or len(own) > _LONGEST_QUESTION or own != held[-len(own) :]:
        return None
    if len(own) == len(held):
        asked = view_of(connection, services.analyser, thread.room_id, thread.number, own[0].user)
    elif own[0].threaded.origin is Origin.MODEL and not own[0].threaded.addressees:
        said = [each.threaded for each in own]
        asked = ThreadView(thread.number, own, summarise(said, services.analyser.analyse(said, None)))
    else:
        return None
    return asked if asked and asked.summary.state is State.UNANSWERED else None


def suggestions_for(
    connection: Connection, services: Services, room_id: RoomId, asked: ThreadView, least: float
) -> list[Suggestion]:
    """Earlier questions with a trusted answer, among those that the asker may see, the closest first."""
    return sorted(
        (each for each in _candidates(connection, services, room_id, asked) if each.similarity >= least),
        key=lambda each: -each.similarity,
    )


def _candidates(
    connection: Connection, services: Services, room_id: RoomId, asked: ThreadView
) -> Iterator[Suggestion]:
    first, words = asked.messages[0], _question_of(asked)
    search = Search(connection, services, first.user, Filter(words=words))
    encoder, new = services.search_index.encoder, asked.summary.question
    if new is None or search.query.vector is None or (problem := problem_vector(new, encoder)) is None:
        return
    vectors = normalised(np.stack([problem, search.query.vector]))
    # A question within someone else's thread may lean on that thread, so it is compared with no other.
    is_added = first.threaded.parent is not None
    matches = search.matches(room_id, 20 * _CANDIDATES)
    # A thread that is hidden from some of the room must not even take another one's place.
    place = rooms.latest_matrix_room(connection, room_id)
    withheld = withheld_threads(connection, place, [ThreadNumber(e.thread) for e in matches]) if place else ()
    for match in [each for each in matches if each.thread not in withheld][: _CANDIDATES + 1]:
        # Only a thread's main answer has a confidence.
        if match.weak or match.place or (is_added and match.thread != asked.number):
            continue
        view = _before(connection, services, room_id, ThreadNumber(match.thread), first)
        if view is None or not (view.summary.question and view.summary.answer and view.summary.confident):
            continue
        # Whoever took part in the earlier thread knows its answer.
        if first.message.sender in view.summary.people:
            continue
        question, answer = view.summary.question, view.summary.answer
        if link_differently(new, question) or (earlier := problem_vector(question, encoder)) is None:
            continue
        theirs = normalised(
            np.stack([earlier, *map(encoder.encode, (_question_of(view), _words_of(answer)))])
        )
        if _says_something(answer.text, float(theirs[2] @ vectors[1])) and _is_direct(view, question, answer):
            yield Suggestion(view, question, answer, float(sameness(vectors[None], theirs[None])[0, 0]))


def _words_of(quote: Quote) -> str:
    return text_to_encode([replace(quote.message, text=quote.text)])


def _is_direct(view: ThreadView, question: Quote, answer: Quote) -> bool:
    """An answer that came only after the asker gave details fits their case, and seldom the next one."""
    said = [each.message for each in view.messages]
    senders = [each.sender for each in said[said.index(question.message) : said.index(answer.message)]]
    after_a_reply = dropwhile(lambda sender: sender == question.message.sender, senders)
    return view.summary.checked or question.message.sender not in after_a_reply


def _before(
    connection: Connection, services: Services, room_id: RoomId, number: ThreadNumber, asked: StoredMessage
) -> ThreadView | None:
    """A thread as the asker could see it before they asked."""
    view = view_of(connection, services.analyser, room_id, number, asked.user)
    earlier = [each for each in view.messages if each.position < asked.position] if view else []
    if not (view and earlier) or view.summary.disputed:
        return None
    if len(earlier) == len(view.messages):
        return view
    said = [each.threaded for each in earlier]
    summary = corrected_summary(view.given, said, services.analyser.analyse(said, None))
    return replace(view, messages=earlier, summary=summary)


def _says_something(answer: str, relevance: float) -> bool:
    """ "Yes, hold on" may have helped then, but tells a new asker nothing. A link stands alone."""
    if URL.search(answer):
        return True
    return relevance >= _LEAST_RELEVANCE and len(query_words(answer)) >= _LEAST_WORDS and answer[-1:] != "?"


def _question_of(view: ThreadView) -> str:
    """What the asker wrote, from their question on, until someone else spoke."""
    said = [each.message for each in view.messages]
    start = said.index(view.summary.question.message) if view.summary.question else 0
    asker = said[start].sender
    # A greeting or a description may come before the question itself.
    while start and said[start - 1].sender == asker:
        start -= 1
    return text_to_encode(list(takewhile(lambda message: message.sender == asker, said[start:])))
