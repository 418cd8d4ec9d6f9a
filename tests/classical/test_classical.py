import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC

import leaflab
from leaflab.classical.classifiers import KINDS
from leaflab.classical.features import describe
from leaflab.data.generated import draw_leaf
from leaflab.models.registry import CLASSICAL

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    ("kind", "settings", "theirs"),
    [
        ("svm", {"C": 10, "gamma": 1}, OneVsRestClassifier(SVC(C=10, gamma=1 / 20))),
        (
            "random_forest",
            {"trees": 9, "least_leaf": 2},
            RandomForestClassifier(9, min_samples_leaf=2, random_state=0),
        ),
        (
            "mlp",
            {"hidden": 8, "alpha": 1},
            MLPClassifier([8], alpha=1, max_iter=300, random_state=0),
        ),
    ],
)
def test_plain_arrays_answer_as_scikit_learn_does(kind, settings, theirs, classes):
    x, y = make_classification(160, n_informative=5, n_classes=classes, random_state=0)
    (train, new), y = np.split(x.astype(np.float32), 2), y[:80]
    ours = KINDS[kind].probabilities(KINDS[kind].fit(train, y, 0, **settings), new)
    assert (ours.argmax(axis=1) == theirs.fit(train, y).predict(new)).all()
    if kind != "svm":
        np.testing.assert_allclose(ours, theirs.predict_proba(new), atol=1e-5)


def test_features_ignore_a_turn_and_are_finite_without_a_leaf():
    photo = np.asarray(draw_leaf("blight", np.random.default_rng(0)))
    np.testing.assert_allclose(describe(np.rot90(photo).copy()), describe(photo), atol=1e-3)
    for level, side in ((0, 32), (255, 32), (90, 1)):
        assert np.isfinite(describe(np.full((side, side, 3), level, np.uint8))).all()


@pytest.mark.parametrize("name", CLASSICAL)
def test_trains_loads_and_evaluates_like_any_model(name, leaves, other_leaves, no_figures):
    run = leaflab.train(leaves, model=name, size=64)
    expected, loaded = run.predictions, leaflab.load(run.path / "model.safetensors")
    np.testing.assert_allclose(
        loaded.predict(expected["path"])[run.classes], expected[run.classes], atol=1e-5
    )
    assert leaflab.evaluate(loaded, other_leaves).metrics["test"]["accuracy"] > 0.7
