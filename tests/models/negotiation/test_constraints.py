from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from models.message import Move
from models.negotiation.constraints import ALLOWED, EMPTY, MOVES, NEXT, SequencingProblem
from models.negotiation.program import solve
from models.negotiation.search import search, unconstrained
from models.negotiation.sequencer import constrained
from tests.models.negotiation.chats import broken_by

TURNS = list(product(["me", "other"], MOVES))


def state_of(turns):
    state = EMPTY
    for speaker, move in turns:
        state = NEXT[state][speaker == "me"][move]
    return state


def test_the_states_allow_just_what_the_paper_does():
    for length in range(5):
        for before in map(list, product(TURNS, repeat=length)):
            allowed = [column for column, move in enumerate(MOVES) if not broken_by(before, "me", move)]
            assert ALLOWED[state_of(before)] == allowed


def test_thanks_may_follow_an_answer():
    assert MOVES.index(Move.FEEDBACK) in ALLOWED[state_of([("me", Move.K2), ("other", Move.K1)])]


@st.composite
def cases(draw, most_sentences):
    """The earlier sequences and a problem over them."""
    earlier = draw(st.lists(st.lists(st.sampled_from(TURNS), min_size=1, max_size=3), max_size=4))
    count, random = draw(st.integers(1, most_sentences)), draw(st.randoms(use_true_random=True))
    current = draw(st.sampled_from([None, *range(len(earlier))]))
    joinable = len(earlier) - (current == len(earlier) - 1 and draw(st.booleans()))

    def chances(many):
        return [random.random() for _ in range(many)]

    moves, joins = ([chances(many) for _ in range(count)] for many in (len(MOVES), joinable))
    return earlier, SequencingProblem(
        moves, chances(count), joins, chances(count), tuple(map(state_of, earlier)), current
    )


def worth(earlier, problem, chosen):
    """The objective, or None for choices that are not on offer or break a constraint."""
    sequences = [list(turns) for turns in earlier] + [[] for _ in problem.moves]
    total, current = 0.0, problem.current
    for at, (column, number) in enumerate(chosen):
        ways = problem.ways(at, current)
        if number not in ways or broken_by(sequences[number], "me", MOVES[column]):
            return None
        sequences[number].append(("me", MOVES[column]))
        total, current = total + ways[number] + problem.moves[at][column], number
    return total


@settings(max_examples=150)
@given(cases(8))
def test_the_search_and_the_solver_agree(case):
    earlier, problem = case
    solved = solve(problem)
    assert len(solved) == len(problem.moves)
    assert worth(earlier, problem, solved) is not None
    assert search(problem, max_steps=10**6) == solved == constrained(problem)


@settings(max_examples=40)
@given(cases(3))
def test_the_solver_finds_the_best_of_all_choices(case):
    earlier, problem = case
    count = len(problem.moves)
    everything = product(product(range(len(MOVES)), range(len(earlier) + count)), repeat=count)
    best = max(filter(None, (worth(earlier, problem, chosen) for chosen in everything)))
    assert worth(earlier, problem, solve(problem)) == pytest.approx(best)


def test_a_later_sentence_can_change_an_earlier_one():
    """Alone, the first would be K1. But then the question could not follow it in its sequence."""
    problem = SequencingProblem([[0.55, 0.45, 0, 0], [0, 1, 0, 0]], [0, 0.9], [[], []], [1, 0.1], ())
    assert unconstrained(problem) == [(0, 0), (1, 0)]
    assert solve(problem) == search(problem) == [(1, 0), (1, 0)]


def test_the_search_hands_a_hard_case_to_the_solver():
    moves = [[0.9, 0.1, 0, 0], [0.1, 0.9, 0, 0]] * 6
    answered = state_of([("other", Move.K2)])
    problem = SequencingProblem(moves, [0.9] * 12, [[0.3, 0.2, 0.25]] * 12, [0.1] * 12, (answered,) * 3)
    earlier = [[("other", Move.K2)]] * 3
    assert search(problem) is None
    best = worth(earlier, problem, search(problem, max_steps=10**6))
    assert worth(earlier, problem, constrained(problem)) == pytest.approx(best)
