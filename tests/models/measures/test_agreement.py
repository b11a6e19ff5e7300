from math import exp, log

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from scipy.stats import entropy
from sklearn import metrics

from models.measures.agreement import compare

GROUPINGS = st.lists(st.tuples(st.integers(0, 4), st.integers(0, 5)), min_size=1, max_size=25)


def test_values_worked_out_from_the_papers():
    # True threads {0,1,2,3} {4,5} {6}; guessed {0,1,2} {3,4,5} {6}.
    values = compare("aaaabbc", "xxxyyyz")
    revision = (2 / (1 + exp(1 - 5)) + 1 / (1 + exp(0 - 5))) / 3
    ratio = ((1 - 1 / 7) + (1 - 1 / 5) + 1) / 3
    precision, recall = (4 * 1 + 2 * 2 / 3 + 1) / 7, (4 * 3 / 4 + 2 + 1) / 7
    expected = {
        "dlrv": revision,
        "dlrt": ratio,
        "dld": 0.8 * ratio + 0.2 * revision,
        "shen_f": (4 * 6 / 7 + 2 * 4 / 5 + 1) / 7,
        "harmonic_maf": 2 * precision * recall / (precision + recall),
        "one_to_one": 6 / 7,
        "f1": 1 / 3,
        "exact_f": 0,
    }
    assert {name: values[name] for name in expected} == pytest.approx(expected)


def test_exact_match_leaves_out_threads_of_one_message():
    values = compare("aabbcd", "xxyzww")
    assert (values["exact_p"], values["exact_r"], values["f1"]) == (0.5, 0.5, 0.25)


def test_dld_pairs_a_thread_with_the_guess_that_holds_its_first_message():
    assert compare("aaaa", "xyyy")["dlrt"] == pytest.approx(1 - 3 / 5)


def test_a_perfect_guess():
    values = compare("abab", "yxyx")
    assert values.pop("dld") == pytest.approx(0.9987, abs=1e-4)
    assert values.pop("dlrv") == pytest.approx(1 / (1 + exp(-5)))
    assert values == pytest.approx(dict.fromkeys(values, 1))


@given(GROUPINGS)
def test_standard_measures_equal_those_of_scikit_learn_and_scipy(pairs):
    true, guess = zip(*pairs, strict=True)
    table = metrics.cluster.contingency_matrix(true, guess)
    variation = 2 * entropy(table.ravel()) - entropy(table.sum(0)) - entropy(table.sum(1))
    expected = {
        "nmi": metrics.normalized_mutual_info_score(true, guess),
        "ari": metrics.adjusted_rand_score(true, guess),
        "one_to_one": table[linear_sum_assignment(-table)].sum() / len(true),
        "vi": 1 - variation / log(max(2, len(true))),
    }
    values = compare(true, guess)
    assert {name: values[name] for name in expected} == pytest.approx(expected, abs=1e-9)


def test_groupings_of_different_items_are_refused():
    with pytest.raises(ValueError, match="same items"):
        compare("ab", "a")
