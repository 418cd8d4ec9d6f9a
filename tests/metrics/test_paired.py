import numpy as np
import pytest
from scipy import stats

from leaflab.metrics.paired import holm, paired_difference


def test_holm_on_a_worked_example():
    assert holm([0.04, 0.01, 0.03, 0.5]) == pytest.approx([0.09, 0.04, 0.09, 0.5])


@pytest.mark.parametrize(("won", "lost"), [(0, 0), (6, 0), (14, 5), (9, 11)])
def test_without_groups_the_p_value_is_mcnemars(won, lost):
    first, second = np.repeat([[1, 0, 1], [0, 1, 1]], [won, lost, 50], axis=1)
    expected = stats.binomtest(won, won + lost).pvalue if won else 1
    found = paired_difference(first, second, np.arange(len(first)))
    assert found.p == pytest.approx(expected, abs=0.01)
    assert found.low < found.value == pytest.approx((won - lost) / len(first))


def simulate(accuracies, rounds):
    """Each model has leaves that it finds hard, so its errors cluster."""
    rng = np.random.default_rng(0)
    for _ in range(rounds):
        groups = np.repeat(np.arange(80), rng.integers(1, 7, 80))
        chances = [rng.beta(2 * accuracy, 2 * (1 - accuracy), 80) for accuracy in accuracies]
        first, second = (rng.random(len(groups)) < own[groups] for own in chances)
        yield paired_difference(first, second, groups)


def test_equal_models_are_told_apart_no_more_than_one_time_in_twenty():
    found = list(simulate([0.85, 0.85], 400))
    assert 0.015 < np.mean([each.p < 0.05 for each in found]) < 0.07
    assert 0.925 < np.mean([each.low <= 0 <= each.high for each in found]) < 0.98


def test_a_real_gap_is_found_and_covered():
    found = list(simulate([0.9, 0.72], 200))
    assert np.mean([each.p < 0.05 for each in found]) > 0.9
    assert np.mean([each.low <= 0.18 <= each.high for each in found]) > 0.92
