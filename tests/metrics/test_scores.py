import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics

from leaflab.metrics import roc_curve, score

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def outcome(seed, count, classes):
    rng = np.random.default_rng(seed)
    labels = rng.integers(classes, size=count)
    votes = rng.integers(1, 5, (count, classes)) + 2 * np.eye(classes)[labels]  # With ties.
    return labels, votes / votes.sum(axis=1, keepdims=True)


@given(st.integers(0, 999), st.integers(2, 60), st.integers(2, 6))
def test_agrees_with_scikit_learn(seed, count, classes):
    labels, chances = outcome(seed, count, classes)
    ours, said = score(labels, chances, [*"abcdef"[:classes]]), chances.argmax(axis=1)
    theirs = metrics.precision_recall_fscore_support(labels, said, average="macro", zero_division=0)
    assert [ours[f"macro_{name}"] for name in ("precision", "recall", "f1")] == pytest.approx(
        theirs[:3]
    )
    assert ours["accuracy"] == pytest.approx(metrics.accuracy_score(labels, said))
    assert ours["balanced_accuracy"] == pytest.approx(metrics.balanced_accuracy_score(labels, said))
    confusion = metrics.confusion_matrix(labels, said, labels=range(classes))
    assert ours["confusion"] == confusion.tolist()
    for k, own in enumerate(ours["per_class"].values()):
        if len(set(labels == k)) < 2:
            assert own["auc"] is None
            continue
        assert own["auc"] == pytest.approx(metrics.roc_auc_score(labels == k, chances[:, k]))
        assert own["specificity"] == pytest.approx(metrics.recall_score(labels != k, said != k))
        assert own["f1"] == pytest.approx(metrics.f1_score(labels == k, said == k))
        curve = metrics.roc_curve(labels == k, chances[:, k], drop_intermediate=False)
        np.testing.assert_allclose(roc_curve(labels == k, chances[:, k]), curve[:2])
        for name in ("precision", "recall", "specificity", "f1", "auc"):
            low, high = own[f"{name}_ci"]
            assert 0 <= low <= own[name] <= high <= 1


def accuracy_interval(right, groups=None):
    chances = np.eye(2)[np.asarray(right, int)]
    return score(np.ones(len(right), int), chances, "ab", groups)["accuracy_ci"]


@pytest.mark.parametrize(("right", "count"), [(80, 100), (19, 20), (50, 50)])
def test_ungrouped_accuracy_has_the_jeffreys_interval(right, count):
    expected = stats.beta.interval(0.95, right + 0.5, count - right + 0.5)
    assert accuracy_interval(np.arange(count) < right) == pytest.approx(expected, abs=0.012)


def test_copies_in_a_group_do_not_narrow_the_interval():
    right = np.arange(40) < 34
    copied = accuracy_interval(np.repeat(right, 8), np.repeat(np.arange(40), 8))
    assert copied == pytest.approx(accuracy_interval(right), abs=0.01)


@pytest.mark.parametrize("truth", [0.7, 0.97])
def test_intervals_cover_the_truth_when_errors_cluster(truth):
    rng, covered = np.random.default_rng(0), []
    for _ in range(200):
        groups = np.repeat(np.arange(40), rng.integers(1, 8, 40))
        right = rng.random(len(groups)) < rng.beta(truth, 1 - truth, 40)[groups]
        low, high = accuracy_interval(right, groups)
        covered.append(low <= truth <= high)
    assert np.mean(covered) >= 0.92
