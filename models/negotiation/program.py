"""The integer linear program that decides a message's sentences together (Mayfield §4.3).

Each sequence is a path through the states of `constraints.NEXT`, one step for each sentence. A binary
variable stands for each step that the constraints allow, and every sentence is taken by exactly one path.
Written as flows, the relaxation is nearly always whole, and HiGHS is several times as quick as with
an inequality for each constraint.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import count
from typing import Any, NamedTuple

import pulp

from models.negotiation.constraints import ALLOWED, EMPTY, MOVES, NEXT, Choice, SequencingProblem

_SMALL = {"presolve": "off", "mip_heuristic_run_feasibility_jump": False}
"""On programs this small, each of these costs HiGHS more than the solve itself."""


class _Place(NamedTuple):
    """Where a path stands between two sentences."""

    state: int
    current: bool
    """Whether it took the sentence before."""


class _Step(NamedTuple):
    to: _Place
    gain: float = 0.0
    column: int | None = None
    """The move with which it takes the sentence; None where it leaves the sentence to another path."""
    opens: bool = False


def solve(problem: SequencingProblem) -> list[Choice]:
    """The choices with the largest sum of probabilities that break no constraint."""
    program, names = pulp.LpProblem("negotiation", pulp.LpMaximize), count()
    takers: list[list[tuple[Any, int, _Step]]] = [[] for _ in problem.moves]
    # The last path stands for all the sequences that the message opens, one after another.
    for path, state in enumerate((*problem.states, EMPTY)):
        arriving: dict[_Place, list[Any]] = {_Place(state, path == problem.current): [1]}
        for at, taking in enumerate(takers):
            places, arriving = arriving, defaultdict(list)
            for place, inflow in places.items():
                outflow = []
                for step in _steps(problem, path, at, place):
                    variable = program.add_variable(f"x{next(names)}", 0, 1, pulp.LpBinary)
                    outflow.append(variable)
                    arriving[step.to].append(variable)
                    if step.column is not None:
                        taking.append((variable, path, step))
                program += pulp.lpSum(outflow) == pulp.lpSum(inflow)
    for taking in takers:
        program += pulp.lpSum(variable for variable, _, _ in taking) == 1
    program += pulp.lpSum(step.gain * variable for taking in takers for variable, _, step in taking)
    # There is always an answer, since any sentence may open a sequence with the move `o`.
    program.solve(pulp.HiGHS(msg=False, threads=1, gapRel=0, gapAbs=0, **_SMALL))

    chosen, opened_at = [], 0
    for at, taking in enumerate(takers):
        _, path, step = max(taking, key=lambda taker: taker[0].value())
        assert step.column is not None
        opened_at = at if step.opens else opened_at
        chosen.append((step.column, path + opened_at if path == len(problem.states) else path))
    return chosen


def _steps(problem: SequencingProblem, path: int, at: int, place: _Place) -> Iterator[_Step]:
    def taking(state: int, chance: float, opens: bool = False) -> Iterator[_Step]:
        for column in ALLOWED[state]:
            to = _Place(NEXT[state][True][MOVES[column]], True)
            yield _Step(to, chance + problem.moves[at][column], column, opens)

    if path < len(problem.states):
        yield _Step(_Place(place.state, False))
        if (chance := problem.ways(at, path if place.current else None).get(path)) is not None:
            yield from taking(place.state, chance)
    else:
        yield _Step(_Place(EMPTY, False))
        yield from taking(EMPTY, problem.opens[at], opens=True)
        if place.current:
            yield from taking(place.state, problem.stays[at])
