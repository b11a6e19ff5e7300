"""The integer linear program that decides a message's sentences together (Mayfield §4.3)."""

from collections import defaultdict
from itertools import count
from typing import Any

import pulp

from models.negotiation.constraints import CONSTRAINTS, EMPTY, MOVES, PROGRESS, Choice, Problem

_Cell = list[Any]
"""One binary for each move: the sentence takes that move in that sequence."""


def solve(problem: Problem) -> list[Choice]:
    """The choices with the largest sum of probabilities that break no constraint."""
    program = _Program()
    cells: dict[int, dict[int, _Cell]] = defaultdict(dict)
    gains = []
    before: dict[int, Any] = {} if problem.current is None else {problem.current: 1}
    for at, moves in enumerate(problem.moves):
        entries = {number: chance for chance, number in problem.ways(at, None)}
        inside = {}
        for number in sorted({*entries, *before}):
            cell = cells[number][at] = [program.variable(pulp.LpBinary) for _ in MOVES]
            inside[number] = pulp.lpSum(cell)
            gains.append(pulp.lpDot(moves, cell))
            # `stays` is 1 just where this sentence and the one before are both in the sequence.
            stays = 0
            if number in before:
                stays = program.variable()
                program.require(stays <= before[number], stays <= inside[number])
                program.require(stays >= before[number] + inside[number] - 1)
                gains.append(problem.stays[at] * stays)
            if number in entries:
                gains.append(entries[number] * (inside[number] - stays))
            else:
                program.require(inside[number] <= stays)
        program.require(pulp.lpSum(inside.values()) == 1)
        before = inside
    for number, sentences in cells.items():
        state = problem.states[number] if number < len(problem.states) else EMPTY
        _constrain(program, state, list(sentences.values()))
    program.maximise(pulp.lpSum(gains))
    taken = sorted(
        (at, column, number)
        for number, sentences in cells.items()
        for at, cell in sentences.items()
        for column, variable in enumerate(cell)
        if variable.value() > 0.5
    )
    return [(column, number) for _, column, number in taken]


def _constrain(program: "_Program", state: int, cells: list[_Cell]) -> None:
    """Hold one sequence to every constraint."""
    for rule, passed in zip(CONSTRAINTS, PROGRESS[state], strict=True):
        bound = MOVES.index(rule.move)
        passing = [[column for column, move in enumerate(MOVES) if test(move, True)] for test in rule.tests]
        # seen[k] is 1 once the sentences so far have passed the first k tests.
        seen: list[Any] = [int(k <= passed) for k in range(len(rule.tests) + 1)]
        for cell in cells:
            passes = [pulp.lpSum(cell[column] for column in columns) for columns in passing]
            if rule.only_after:
                program.require(cell[bound] <= seen[1])
                seen[1] = seen[1] + passes[0]
                continue
            program.require(cell[bound] + seen[-1] <= 1)
            for k in range(len(rule.tests), passed, -1):
                if passing[k - 1]:
                    now = program.variable()
                    program.require(now >= seen[k], now >= seen[k - 1] + passes[k - 1] - 1)
                    seen[k] = now


class _Program:
    """The calls that PuLP 3 and 4 have in common."""

    def __init__(self) -> None:
        self._program = pulp.LpProblem("negotiation", pulp.LpMaximize)
        self._numbers = count()

    def variable(self, kind: str = pulp.LpContinuous) -> Any:
        return self._program.add_variable(f"x{next(self._numbers)}", 0, 1, kind)

    def require(self, *inequalities: Any) -> None:
        for inequality in inequalities:
            self._program += inequality

    def maximise(self, objective: Any) -> None:
        """There is always an answer, since any sentence may open a sequence with the move `o`."""
        self._program += objective
        self._program.solve(pulp.HiGHS(msg=False, threads=1, gapRel=0, gapAbs=0))
