"""Mayfield's five constraints (§4.3), stated once, and the problem that they constrain.

The solver and the search both read `CONSTRAINTS` through `NEXT` and `ALLOWED`, which are worked out
from them here.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from models.message import Move

MOVES = tuple(Move)

Test = Callable[[Move, bool], bool]
"""Of an earlier sentence of the sequence: its move, and whether the present speaker wrote it."""


class Constraint(NamedTuple):
    """What must, or must not, come before a move in its sequence."""

    number: int
    move: Move
    never_after: tuple[Test, ...] = ()
    """Sentences that pass these tests in this order, side by side or not."""
    only_after: Test | None = None

    @property
    def tests(self) -> tuple[Test, ...]:
        return (self.only_after,) if self.only_after else self.never_after


CONSTRAINTS = (
    # Requests come before information.
    Constraint(1, Move.K2, never_after=(lambda move, own: move is Move.K1,)),
    # Feedback responds to another speaker, and so cannot open a sequence.
    Constraint(2, Move.FEEDBACK, only_after=lambda move, own: not own),
    Constraint(3, Move.FEEDBACK, only_after=lambda move, own: True),
    # Nobody answers their own request.
    Constraint(4, Move.K1, never_after=(lambda move, own: move is Move.K2 and own,)),
    # Information comes from one speaker, in one unbroken series. The paper's formula binds every
    # move, which would forbid thanks after an answer; its §3.1 binds K1 alone. Another speaker's K1
    # breaks the first half, and any other move after the series breaks the second.
    Constraint(5, Move.K1, never_after=(lambda move, own: move is Move.K1 and not own,)),
    Constraint(
        5, Move.K1, never_after=(lambda move, own: move is Move.K1, lambda move, own: move is not Move.K1)
    ),
)

_PROGRESS: list[tuple[int, ...]] = [(0,) * len(CONSTRAINTS)]
"""For each state of a sequence, how many of each constraint's tests its sentences have passed."""
EMPTY = 0
"""The state of a sequence without sentences."""


def _state_after(progress: tuple[int, ...], move: Move, own: bool) -> int:
    after = tuple(
        passed + (passed < len(rule.tests) and rule.tests[passed](move, own))
        for rule, passed in zip(CONSTRAINTS, progress, strict=True)
    )
    if after not in _PROGRESS:
        _PROGRESS.append(after)
    return _PROGRESS.index(after)


def _allows(progress: tuple[int, ...], move: Move) -> bool:
    return all(
        (passed == len(rule.tests)) == bool(rule.only_after)
        for rule, passed in zip(CONSTRAINTS, progress, strict=True)
        if rule.move is move
    )


# _PROGRESS grows while this runs, until it holds every state that can be reached.
NEXT = [
    [{move: _state_after(progress, move, own) for move in MOVES} for own in (False, True)]
    for progress in _PROGRESS
]
"""`NEXT[state][own][move]` is the state after one more sentence."""
ALLOWED = [[column for column, move in enumerate(MOVES) if _allows(progress, move)] for progress in _PROGRESS]
"""The moves that the present speaker may add in each state, as columns of `MOVES`."""


class SequencingProblem(NamedTuple):
    """The probabilities for some sentences in a row by one speaker.

    Each sentence takes a move, and either stays in the sequence of the sentence before it, joins
    an earlier sequence or opens a new one. The best choice has the largest sum of probabilities.
    """

    moves: Sequence[Sequence[float]]
    stays: Sequence[float]
    joins: Sequence[Sequence[float]]
    """For each sentence and earlier sequence. Sequences past the end of a row can only be stayed in."""
    opens: Sequence[float]
    states: tuple[int, ...]
    """Of the earlier sequences."""
    current: int | None = None
    """The sequence of the sentence before the first, where that is in the same message."""

    def ways(self, sentence: int, current: int | None) -> dict[int, float]:
        """The probability of each sequence that a sentence could go to."""
        ways = dict(enumerate(self.joins[sentence]))
        ways[len(self.states) + sentence] = self.opens[sentence]
        if current is not None:
            ways[current] = max(self.stays[sentence], ways.get(current, 0.0))
        return ways


Choice = tuple[int, int]
"""A column of `MOVES` and a sequence: an earlier one, or `len(states) + i` if sentence i opened it."""
