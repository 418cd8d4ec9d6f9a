import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn.calibration import calibration_curve

from leaflab.metrics import calibration


@pytest.mark.parametrize("temperature", [0.4, 1, 3])
def test_a_known_temperature_is_recovered(temperature):
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 2, (4000, 5))
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    skewed = softmax(logits * temperature, axis=1)
    assert calibration.fit_temperature(labels, skewed) == pytest.approx(temperature, rel=0.06)
    np.testing.assert_allclose(calibration.tempered(skewed, temperature), softmax(logits, axis=1))


def test_a_few_right_answers_do_not_give_certainty():
    chances = np.tile([0.8, 0.2], (8, 1))
    temperature = calibration.fit_temperature(np.zeros(8, int), chances)
    assert calibration.tempered(chances, temperature)[0, 0] == pytest.approx(0.9, abs=0.01)


@given(st.integers(0, 99), st.integers(20, 300))
def test_reliability_agrees_with_scikit_learn_and_coverage_with_a_loop(seed, count):
    rng = np.random.default_rng(seed)
    confidence = rng.random(count)
    right = rng.random(count) < confidence
    _, sure, accurate = calibration.reliability(confidence, right)
    np.testing.assert_allclose([accurate, sure], calibration_curve(right, confidence, n_bins=10))
    naive = [right[confidence >= least].mean() for least in sorted(confidence, reverse=True)]
    np.testing.assert_allclose(calibration.accuracy_by_coverage(confidence, right)[1], naive)
