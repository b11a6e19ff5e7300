"""Fits the summary's scorers. Every loss is convex, so the same labels give the same weights."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression

from models.message import Message
from models.model import Model
from models.summary import roles
from models.summary.cues import words_of
from models.summary.labelled import LabelledThread, TitledThread, as_one_thread
from models.summary.scorers import Scorers, Weights, best
from models.summary.title import clauses
from models.summary.turn import Turn, read_turns
from models.training.progress import Track, silently

PENALTY, ANSWER_PENALTY = 1.5, 5.0
"""On the squared weights, chosen by cross-validation."""
TITLE_C = 0.3
_FEWEST_ROOMS = 3
"""A word gets a weight of its own only if this many rooms use it, which keeps out names and local jargon."""
_STAND_INS = {"[<-CODE->]": "\n```\ncode\n```\n", "[<-LINK->]": "https://example.org", "[<-ISSUE->]": "#1"}

Choice = tuple[roles.Options, Collection[int | None]]
"""The options, and those that are right."""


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
        [(roles.question_options(turns), _places(turns, thread.question) or [None]) for thread, turns in read]
    )
    asked = [
        (thread, turns, places[0]) for thread, turns in read if (places := _places(turns, thread.question))
    ]
    confirming = [roles.confirmation_options(turns, place) for _, turns, place in asked]
    confirmation = _fit_choice(
        [
            (options, _places(turns, thread.confirmation) or [None])
            for (thread, turns, _), options in zip(asked, confirming, strict=True)
        ]
    )
    # The answer's features read the confirmation that the scorer picks, as they will in use.
    answer = _fit_choice(
        [
            (
                roles.answer_options(turns, place, best(confirmation, options)),
                _places(turns, thread.answer) or [None],
            )
            for (thread, turns, place), options in zip(asked, confirming, strict=True)
        ],
        ANSWER_PENALTY,
    )
    return question, confirmation, answer


def _fit_choice(choices: Sequence[Choice], penalty: float = PENALTY) -> Weights:
    """A softmax over each choice's options. Its mass is drawn evenly to the right ones."""
    usable = [(options, right) for options, right in choices if any(place in right for place, _ in options)]
    names = DictVectorizer(sparse=False)
    rows = names.fit_transform(
        {str(k): v for k, v in features.items()} for options, _ in usable for _, features in options
    )
    choice = np.repeat(np.arange(len(usable)), [len(options) for options, _ in usable])
    target = np.array([place in right for options, right in usable for place, _ in options], np.float64)
    target /= np.bincount(choice, target)[choice]

    def loss(weights: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        scores = rows @ weights
        totals = np.bincount(choice, np.exp(scores))
        value = np.log(totals).sum() - target @ scores + penalty * weights @ weights / 2
        return float(value), rows.T @ (np.exp(scores) / totals[choice] - target) + penalty * weights

    fitted = minimize(loss, np.zeros(rows.shape[1]), jac=True, method="L-BFGS-B").x
    return dict(zip(names.feature_names_, fitted.tolist(), strict=True))


def fit_title(read: Sequence[tuple[TitledThread, Sequence[Turn]]], question: Weights) -> Weights:
    examples = list(_title_words(read, question))
    rooms = defaultdict(set)
    for room, features, _ in examples:
        for name in features:
            rooms[name].add(room)
    fewest = min(_FEWEST_ROOMS, len({room for room, _, _ in examples}))
    common = {name for name, used_in in rooms.items() if len(used_in) >= fewest}
    names = DictVectorizer()
    rows = names.fit_transform(
        {"rare": features[0] not in common} | {name: 1 for name in features if name in common}
        for _, features, _ in examples
    )
    fitted = LogisticRegression(C=TITLE_C, fit_intercept=False, max_iter=1000)
    fitted.fit(rows, [in_title for _, _, in_title in examples])
    return dict(zip(names.feature_names_, fitted.coef_[0].tolist(), strict=True))


def _title_words(
    read: Sequence[tuple[TitledThread, Sequence[Turn]]], question: Weights
) -> Iterator[tuple[str, tuple[str, ...], bool]]:
    for thread, turns in read:
        for clause in clauses(turns, best(question, roles.question_options(turns))):
            for token in clause.tokens:
                if token.features:
                    yield thread.file, token.features, not thread.words.isdisjoint(words_of(token.word))
