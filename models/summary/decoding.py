"""Makes one consistent analysis of the tagger's scores."""

from collections.abc import Iterable, Sequence

import numpy as np

from models.sentence_encoder import Floats
from models.summary.calibration import AnswerEvidence, Calibration
from models.summary.network import Role, TaggerScores
from models.summary.tokens import TokenisedMessage
from models.summary.values import Analysis, Category, State

_MAX_ANSWER_MESSAGES = 3
_MAX_PAUSE = 900
"""Seconds between the messages of one answer."""
_MAX_POINTS = 3
_UNANSWERED_WEIGHT = 1.5
"""To call an open question answered hides it from helpers, which is worse than the reverse."""
# Each of these is the least log odds with which a message is shown in that role.
_SECOND_ANSWER, _CONFIRMATION, _ENDING, _FURTHER_POINT = -3.0, -1.5, -1.5, -1.0

Thread = Sequence[TokenisedMessage]


def decode(
    thread: Thread, scores: TaggerScores, calibration: Calibration
) -> tuple[Analysis, AnswerEvidence | None]:
    """The analysis without its title, and what its confidence rests on."""

    def ids(positions: Iterable[int]) -> tuple[str, ...]:
        return tuple(thread[position].message.id for position in positions)

    roles, chances = scores.roles, calibration.categories(scores.categories)
    chances[Category.UNANSWERED] *= _UNANSWERED_WEIGHT
    question = int(roles[:, Role.QUESTION].argmax())
    answers = _answers(thread, roles, question)
    possible = State if answers else (State.UNANSWERED, State.DISCUSSION)
    state = max(possible, key=lambda state: sum(chances[each] for each in Category if each.state is state))
    announcement = state is State.DISCUSSION and chances[Category.ANNOUNCEMENT] > max(
        chances[Category.DISCUSSION], chances[Category.SMALL_TALK]
    )
    points = _points(roles, announcement)
    if state is State.DISCUSSION:
        ending = (
            [] if announcement else _best(roles, Role.OUTCOME, range(points[0] + 1, len(thread)), _ENDING)
        )
        points = [point for point in points if point not in ending]
        return Analysis(state, announcement, outcome=next(iter(ids(ending)), None), points=ids(points)), None

    answers = [] if state is State.UNANSWERED else answers
    asker = thread[question].message.sender
    by_asker = [
        position
        for position in range((answers[0][-1] if answers else question + 1) + 1, len(thread))
        if thread[position].message.sender == asker
    ]
    outcome = _best(roles, Role.OUTCOME, by_asker, _CONFIRMATION if state is State.RESOLVED else 0)
    answers[1:] = [answer for answer in answers[1:] if set(answer).isdisjoint(outcome)]
    evidence = _evidence(scores, answers[0]) if answers else None
    return Analysis(
        state,
        question=thread[question].message.id,
        answers=tuple(map(ids, answers)),
        answer_confidence=calibration.confidence(evidence) if evidence else None,
        outcome=next(iter(ids(outcome)), None),
        points=ids(points),
    ), evidence


def _best(roles: Floats, role: Role, among: Iterable[int], least: float, count: int = 1) -> list[int]:
    fitting = (position for position in among if roles[position, role] > least)
    return sorted(fitting, key=lambda position: -roles[position, role])[:count]


def _answers(thread: Thread, roles: Floats, question: int) -> list[range]:
    """The best answer after the question, and perhaps a second one."""
    merit = roles[:, Role.BEST_ANSWER] + roles[:, Role.ANSWER]
    free = set(range(question + 1, len(thread)))

    def continues(position: int) -> bool:
        if not {position - 1, position} <= free:
            return False
        before, message = thread[position - 1].message, thread[position].message
        at_once = before.sender == message.sender and message.time - before.time <= _MAX_PAUSE
        return bool(at_once and roles[position, Role.CONTINUATION] > 0)

    answers: list[range] = []
    for position in sorted(free, key=lambda position: (-merit[position], position)):
        if position in free and (not answers or roles[position, Role.ANSWER] > _SECOND_ANSWER):
            first = position - (continues(position) and bool(roles[position - 1, Role.ANSWER] > 0))
            last = position
            while last + 1 - first < _MAX_ANSWER_MESSAGES and continues(last + 1):
                last += 1
            answers.append(range(first, last + 1))
            free.difference_update(answers[-1])
    return answers[:2]


def _evidence(scores: TaggerScores, answer: range) -> AnswerEvidence:
    answered = np.array([each.state in (State.ANSWERED, State.RESOLVED) for each in Category])
    odds = np.logaddexp.reduce(scores.categories[answered]) - np.logaddexp.reduce(
        scores.categories[~answered]
    )
    return AnswerEvidence(float(scores.roles[answer[0], Role.ANSWER]), float(odds))


def _points(roles: Floats, announcement: bool) -> list[int]:
    """Questions get points too, since a person may say that the thread is no question."""
    if announcement:
        main = int(roles[:, Role.STATEMENT].argmax())
        further = _best(roles, Role.POINT, range(main + 1, len(roles)), 0, _MAX_POINTS - 1)
    else:
        main = int(roles[:, Role.POINT].argmax())
        others = (position for position in range(len(roles)) if position != main)
        further = _best(roles, Role.POINT, others, _FURTHER_POINT, _MAX_POINTS - 1)
    return sorted([main, *further])
