"""An exact search for the cases that are too small to be worth the solver's start-up time."""

from heapq import heappop, heappush

from models.negotiation.constraints import ALLOWED, EMPTY, MOVES, NEXT, Choice, SequencingProblem

MAX_STEPS = 60
"""A millisecond or so. What takes longer is left to the solver."""


def search(problem: SequencingProblem, max_steps: int = MAX_STEPS) -> list[Choice] | None:
    """The best choices, or None if they were not found within `max_steps`.

    This is A*: a partial answer's regret is how far it falls short of choosing the likeliest move and
    sequence everywhere. Regret never shrinks, so the first whole answer is the best.
    """
    count, known = len(problem.moves), len(problem.states)
    waiting: list[tuple[float, int, list[Choice], int | None, tuple[int, ...]]] = []
    regret, current, states = 0.0, problem.current, problem.states + (EMPTY,) * count
    chosen: list[Choice] = []
    seen: set[object] = set()
    while len(seen) < max_steps:
        at = len(chosen)
        # Of the sequences opened in this message, only the current one can still be added to.
        situation = (at, current, states[:known], current is None or states[current])
        if situation not in seen:
            seen.add(situation)
            moves, ways = problem.moves[at], problem.ways(at, current)
            options = [
                (chance + moves[column], column, number)
                for number, chance in ways.items()
                for column in ALLOWED[states[number]]
            ]
            if count == 1:
                return [max(options)[1:]]
            ideal = max(moves) + max(problem.stays[at], problem.opens[at], *problem.joins[at])
            for value, column, number in options:
                heappush(waiting, (regret + ideal - value, -at, [*chosen, (column, number)], number, states))
        regret, _, chosen, current, states = heappop(waiting)
        if len(chosen) == count:
            return chosen
        column, number = chosen[-1]
        states = (*states[:number], NEXT[states[number]][True][MOVES[column]], *states[number + 1 :])
    return None


def unconstrained(problem: SequencingProblem) -> list[Choice]:
    """The likeliest move and sequence of each sentence, whatever they break: the paper's comparison."""
    chosen, current = [], problem.current
    for at, moves in enumerate(problem.moves):
        ways = problem.ways(at, current)
        current = max(ways, key=ways.__getitem__)
        chosen.append((moves.index(max(moves)), current))
    return chosen
