"""Makes one consistent analysis of the tagger's scores."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from models.sentence_encoder import Floats
from models.summary.calibration import AnswerEvidence, Calibration
from models.summary.markup import ISSUE
from models.summary.network import Reading, Role
from models.summary.tokens import TokenisedMessage
from models.summary.values import Analysis, Category, Excerpt, PassageRole, Pick, State

_MAX_ANSWER_MESSAGES = 3
_MAX_POINTS = 3
_MAX_PICKS = 12
"""For each role."""
_UNANSWERED_WEIGHT = 1.25
"""To call an open question answered hides it from helpers, which is worse than the reverse."""
_RESOLVED, _SURELY_RESOLVED, _TRACKED, _NEWS = 0.7, 0.85, 0.15, 0.75
"""The least chance with which a thread is called so."""
_LEAST_PICK, _OWN_GUESS = 0.01, 0.6
# Each of these is the least log odds with which a message is shown in that role.
_SECOND_ANSWER, _SAME_ANSWER, _REPLY = -3.0, -1.5, -1.0
_CONFIRMATION, _ENDING, _FURTHER_POINT = -1.5, -1.5, -1.0


def decode(reading: Reading, calibration: Calibration) -> tuple[Analysis, AnswerEvidence | None]:
    """The analysis without its title, and what its confidence rests on."""
    thread, roles, ids = reading.thread, reading.scores.roles, reading.ids
    question = int((roles[:, Role.QUESTION] + reading.best_passages(PassageRole.PROBLEM)).argmax())
    answers, chances = _answers(reading, question), calibration.categories(reading.scores.categories)
    state = _state(chances, has_answer=bool(answers))
    may_be_tracked = state is not State.DISCUSSION and chances[Category.TRACKED] >= _TRACKED
    tracked = _issue(reading, question) if may_be_tracked else None
    state = State.ANSWERED if tracked else state
    announcement = state is State.DISCUSSION and chances[Category.ANNOUNCEMENT] > max(
        chances[Category.DISCUSSION], chances[Category.SMALL_TALK]
    )
    points = _points(roles, announcement)
    is_news = announcement and bool(chances[Category.ANNOUNCEMENT] >= _NEWS)
    analysis = Analysis(state, is_news, points=ids(points), tracked=tracked, picks=_picks(reading))
    if state is State.DISCUSSION:
        later = () if announcement else range(points[0] + 1, len(thread))
        ending = _best(roles, Role.OUTCOME, later, _ENDING)
        points = [point for point in points if point not in ending]
        return replace(analysis, outcome=next(iter(ids(ending)), None), points=ids(points)), None

    if state is State.UNANSWERED:
        is_close = answers and reading.best_passages(PassageRole.FIX)[answers[0][0]] > _REPLY
        analysis, answers = replace(analysis, reply=ids(answers[0])[0] if is_close else None), []
    asker = thread[question].message.sender
    by_asker = [
        position
        for position in range((answers[0][0] if answers else question + 1) + 1, len(thread))
        if thread[position].message.sender == asker and not (answers and position in answers[0])
    ]
    outcome = _best(roles, Role.OUTCOME, by_asker, _CONFIRMATION if state is State.RESOLVED else 0)
    if answers and outcome and (thanked := thread[outcome[0]].addressed):
        # Thanks that name someone confirm that person's answer, and nobody else's.
        answers.sort(key=lambda answer: thread[answer[0]].message.sender not in {asker, *thanked})
        outcome = outcome if thread[answers[0][0]].message.sender in {asker, *thanked} else []
    if analysis.reply in ids(outcome):
        outcome = []
    answers[1:] = [answer for answer in answers[1:] if set(answer).isdisjoint(outcome)]
    evidence = _evidence(reading, answers[0][0]) if answers else None
    confidence = calibration.confidence(evidence) if evidence else None
    if confidence and state is not State.RESOLVED and thread[answers[0][0]].message.sender == asker:
        # An asker who had found the answer would have said so.
        confidence = min(confidence, _OWN_GUESS)
    return replace(
        analysis,
        question=thread[question].message.id,
        answers=tuple(map(ids, answers)),
        answer_confidence=confidence,
        doubtful=state is State.RESOLVED and chances[Category.RESOLVED] < _SURELY_RESOLVED,
        outcome=next(iter(ids(outcome)), None),
    ), evidence


def _state(chances: dict[Category, float], *, has_answer: bool) -> State:
    of_state = {state: sum(chances[each] for each in Category if each.state is state) for state in State}
    helped = of_state[State.ANSWERED] + of_state[State.RESOLVED]
    of_state[State.UNANSWERED] *= _UNANSWERED_WEIGHT
    state = max(State if has_answer else (State.UNANSWERED, State.DISCUSSION), key=of_state.__getitem__)
    is_doubtful = state is State.RESOLVED and of_state[state] < _RESOLVED * helped
    return State.ANSWERED if is_doubtful else state


def _best(roles: Floats, role: Role, among: Iterable[int], least: float, count: int = 1) -> list[int]:
    fitting = (position for position in among if roles[position, role] > least)
    return sorted(fitting, key=lambda position: -roles[position, role])[:count]


def _answers(reading: Reading, question: int) -> list[list[int]]:
    """The best answer after the question, and perhaps another person's. Each may be several messages."""
    thread, roles, fixes = reading.thread, reading.scores.roles, reading.best_passages(PassageRole.FIX)
    merit = roles[:, Role.BEST_ANSWER] + roles[:, Role.ANSWER] + fixes
    answers: dict[str, list[int]] = {}
    for position in sorted(range(question + 1, len(thread)), key=lambda position: -merit[position]):
        sender = thread[position].message.sender
        if (
            (own := answers.get(sender))
            and position < own[0]
            and _is_aside(thread[position], thread[question], thread[own[0]])
        ):
            continue
        if not answers or fixes[position] > (_SAME_ANSWER if sender in answers else _SECOND_ANSWER):
            answers.setdefault(sender, []).append(position)
    return [answer[:_MAX_ANSWER_MESSAGES] for answer in answers.values()][:2]


def _is_aside(earlier: TokenisedMessage, question: TokenisedMessage, answer: TokenisedMessage) -> bool:
    """Whether what someone said before their answer neither leads up to it nor shares a word with it."""
    leads_up = earlier.parsed.plain().rstrip().endswith(":")
    return not leads_up and earlier.terms.isdisjoint(question.terms | answer.terms)


def _issue(reading: Reading, question: int) -> Excerpt | None:
    """The link to an issue in the passage that best states the fix."""
    passages = reading.passages
    best = int(reading.scores.passage_roles[:, PassageRole.FIX].argmax())
    each, (start, end, _) = reading.thread[passages.messages[best]], passages.spans[best]
    for position, url in each.parsed.links if passages.messages[best] > question else ():
        at = each.message.text.find(url, position)
        if start <= position < end and at >= 0 and ISSUE.match(url):
            return Excerpt(each.message.id, at, at + len(url))
    return None


def _picks(reading: Reading) -> tuple[Pick, ...]:
    ids, spans = reading.ids(reading.passages.messages), reading.passages.spans
    return tuple(
        Pick(role.value, ids[number], spans[number].start, round(float(chances[number]), 3))
        for role in PassageRole
        for chances in [reading.chances(role)]
        for number in np.argsort(-chances, kind="stable")[:_MAX_PICKS]
        if chances[number] >= _LEAST_PICK
    )


def _evidence(reading: Reading, answer: int) -> AnswerEvidence:
    categories = reading.scores.categories
    answered = np.array([each.state in (State.ANSWERED, State.RESOLVED) for each in Category])
    odds = np.logaddexp.reduce(categories[answered]) - np.logaddexp.reduce(categories[~answered])
    return AnswerEvidence(float(reading.scores.roles[answer, Role.ANSWER]), float(odds))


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
