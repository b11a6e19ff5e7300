import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest

from models.adapt.significance import SIGNIFICANCE, p_value


@pytest.mark.parametrize(("wins", "losses"), [(7, 0), (6, 0), (12, 4), (3, 9)])
def test_with_one_label_in_each_block_it_is_the_sign_test(wins, losses):
    gains = [1] * wins + [-1] * losses + [0] * (16 - wins - losses)
    assert p_value(gains) == pytest.approx(binomtest(wins, wins + losses, alternative="greater").pvalue)


@pytest.mark.parametrize("gains", [[], [0] * 500])
def test_no_difference_is_no_evidence(gains):
    assert p_value(gains) == 1


def test_many_wins_in_one_conversation_count_once():
    assert p_value([1] * 20 + [0] * 300) == 0.5
    assert p_value(([1] + [0] * 15) * 20) < SIGNIFICANCE


def test_noise_seldom_passes_though_neighbours_agree():
    chance = np.random.default_rng(0)
    rooms = [chance.choice([-1, 0, 1], 80, p=[0.15, 0.7, 0.15]).repeat(5) for _ in range(400)]
    assert np.mean([gains.sum() > 0 for gains in rooms]) > 0.35
    assert np.mean([p_value(gains) <= SIGNIFICANCE for gains in rooms]) <= 2 * SIGNIFICANCE


@settings(max_examples=30)
@given(st.lists(st.sampled_from([-1, -0.3, 0, 0.3, 1]), max_size=60))
def test_a_loss_is_never_significant(gains):
    assert sum(gains) > 0 or p_value(gains) >= 0.5
