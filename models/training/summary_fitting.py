"""Fits the summary's scorers. Every loss is convex, so the same labels give the same weights."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from math import log
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression

from models.message import Message
from models.model import Model
from models.summary import roles
from models.summary.answers import answer_options
from models.summary.cues import words_of
from models.summary.labelled import LabelledThread, TitledThread, as_one_thread
from models.summary.scorers import Features, Scorers, Weights, best
from models.summary.title import clauses
from models.summary.turn import Turn, read_turns
from models.training.progress import Track, silently

PENALTY = 1.5
"""On the squared weights, chosen by cross-validation."""
ANSWER_C, TITLE_C = 0.4, 0.3
ANSWERED_ODDS = 0.9
"""A thread is answered if its messages' odds add up to more than this."""
QUESTION_LEAN = 0.7
"""In log odds. To take a question for a discussion hides it, which is worse than the reverse."""
_FEWEST_ROOMS = 3
"""A word gets a weight of its own only if this many rooms use it, which keeps out names and local jargon."""
_STAND_INS = {"[<-CODE->]": "\n```\ncode\n```\n", "[<-LINK->]": "https://example.org", "[<-ISSUE->]": "#1"}


class Choice(NamedTuple):
    room: str
    options: roles.Options
    right: Collection[int | None]

    @property
    def marks(self) -> list[bool]:
        """Whether each option is right."""
        return [place in self.right for place, _ in self.options]


def fit_summaries(
    model: Model, threads: Sequence[LabelledThread], titled: Sequence[TitledThread], track: Track = silently
) -> Scorers:
    """The model gives the moves and addressees, so fit these again whenever the moves are."""
    read = [(thread, _turns(model, thread.messages)) for thread in track(threads, "Reading summaries")]
    question, confirmation, answer = fit_roles([(thread, turns) for thread, turns in read if turns])
    named = [(thread, _turns(model, thread.messages)) for thread in track(titled, "Reading titles")]
    return Scorers(question, confirmation, answer, fit_title([each for each in named if each[1]], question))


def _turns(model: Model, messages: Sequence[Message]) -> list[Turn]:
    def restored(message: Message) -> Message:
        text = message.text
        for placeholder, stand_in in _STAND_INS.items():
            text = text.replace(placeholder, stand_in)
        return replace(message, text=text)

    return read_turns(as_one_thread(model, [restored(message) for message in messages]))


def _places(turns: Sequence[Turn], ids: Collection[str]) -> list[int]:
    return [place for place, turn in enumerate(turns) if turn.message.id in ids]


def fit_roles(read: Sequence[tuple[LabelledThread, Sequence[Turn]]]) -> tuple[Weights, Weights, Weights]:
    question = _fit_choice(
        [_choice(thread, turns, roles.question_options(turns), thread.question) for thread, turns in read]
    )
    question["none"] = question.get("none", 0.0) - QUESTION_LEAN
    asked = [
        (thread, turns, places[0]) for thread, turns in read if (places := _places(turns, thread.question))
    ]
    confirming = [
        _choice(thread, turns, roles.confirmation_options(turns, place), thread.confirmation)
        for thread, turns, place in asked
    ]
    confirmation = _fit_choice(confirming)
    # The answer's features read the confirmation that the scorer picks, as they will in use.
    answer = _fit_answer(
        [
            _choice(thread, turns, answer_options(turns, place, best(confirmation, options)), thread.answer)
            for (thread, turns, place), (_, options, _) in zip(asked, confirming, strict=True)
        ]
    )
    return question, confirmation, answer


def _choice(
    thread: LabelledThread, turns: Sequence[Turn], options: roles.Options, right: Collection[str]
) -> Choice:
    return Choice(_room(thread.file), options, _places(turns, right) or [None])


def _room(file: str) -> str:
    """A folder of logs that are named by their dates is one room."""
    folder, _, name = file.rpartition("/")
    return folder if name[:4].isdigit() else file


def _common(examples: Iterable[tuple[str, Iterable[str]]]) -> set[str]:
    """The features that enough rooms use."""
    rooms = defaultdict(set)
    for room, features in examples:
        for name in features:
            rooms[name].add(room)
    fewest = min(_FEWEST_ROOMS, len(set().union(*rooms.values())))
    return {name for name, used_in in rooms.items() if len(used_in) >= fewest}


def _rows(choices: Sequence[Choice]) -> list[Features]:
    """Each option's common features."""
    used = [
        (choice.room, {str(name): value for name, value in features.items() if value})
        for choice in choices
        for _, features in choice.options
    ]
    common = _common(used)
    return [{name: features[name] for name in features if name in common} for _, features in used]


def _fit_choice(choices: Sequence[Choice]) -> dict[str, float]:
    """A softmax over each choice's options. Its mass is drawn evenly to the right ones."""
    usable = [choice for choice in choices if any(choice.marks)]
    names = DictVectorizer()
    rows = names.fit_transform(_rows(usable))
    choice = np.repeat(np.arange(len(usable)), [len(each.options) for each in usable])
    target = np.array([mark for each in usable for mark in each.marks], np.float64)
    target /= np.bincount(choice, target)[choice]

    def loss(weights: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        scores = rows @ weights
        totals = np.bincount(choice, np.exp(scores))
        value = np.log(totals).sum() - target @ scores + PENALTY * weights @ weights / 2
        return float(value), rows.T @ (np.exp(scores) / totals[choice] - target) + PENALTY * weights

    fitted = minimize(loss, np.zeros(rows.shape[1]), jac=True, method="L-BFGS-B").x
    return dict(zip(names.feature_names_, fitted.tolist(), strict=True))


def _fit_answer(choices: Sequence[Choice]) -> Weights:
    """Each message's log odds of being an answer. A thread often has several, so they do not compete."""
    messages = [
        choice._replace(options=[option for option in choice.options if option[0] is not None])
        for choice in choices
    ]
    marks = [mark for choice in messages for mark in choice.marks]
    # A long thread counts for more than a short one, but not in proportion.
    shares = [len(choice.options) ** -0.5 for choice in messages for _ in choice.options]
    return _fit_logistic(_rows(messages), marks, ANSWER_C, shares) | {"none": log(ANSWERED_ODDS)}


def _fit_logistic(
    rows: Sequence[Features], marks: Sequence[bool], c: float, shares: Sequence[float] | None = None
) -> dict[str, float]:
    names = DictVectorizer()
    fitted = LogisticRegression(C=c, fit_intercept=False, max_iter=1000)
    fitted.fit(names.fit_transform(rows), marks, shares)
    return dict(zip(names.feature_names_, fitted.coef_[0].tolist(), strict=True))


def fit_title(read: Sequence[tuple[TitledThread, Sequence[Turn]]], question: Weights) -> Weights:
    examples = list(_title_words(read, question))
    common = _common((room, features) for room, features, _ in examples)
    return _fit_logistic(
        [
            {"rare": features[0] not in common} | {name: 1 for name in features if name in common}
            for _, features, _ in examples
        ],
        [in_title for _, _, in_title in examples],
        TITLE_C,
    )


def _title_words(
    read: Sequence[tuple[TitledThread, Sequence[Turn]]], question: Weights
) -> Iterator[tuple[str, tuple[str, ...], bool]]:
    for thread, turns in read:
        for clause in clauses(turns, best(question, roles.question_options(turns))):
            for token in clause.tokens:
                if token.features:
                    yield thread.file, token.features, not thread.words.isdisjoint(words_of(token.word))
