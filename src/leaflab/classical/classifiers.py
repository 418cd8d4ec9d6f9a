"""SVM, KNN, random forest and MLP. scikit-learn fits them; plain arrays then answer for them.

Arrays load without pickle, and under any later scikit-learn.
"""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import softmax

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class Kind:
    fit: Callable[..., Arrays]  # From features, labels from 0, a seed and the grid's settings.
    probabilities: Callable[[Arrays, np.ndarray], np.ndarray]
    grid: Mapping[str, Sequence[Any]]  # Each combination is tried on validation data.


def _fit_svm(x: np.ndarray, y: np.ndarray, seed: int, C: float, gamma: float) -> Arrays:
    from sklearn.svm import SVC

    gamma /= x.shape[1]
    machines = [SVC(C=C, gamma=gamma).fit(x, y == k) for k in range(y.max() + 1)]
    weights = np.zeros((len(x), len(machines)))
    for k, machine in enumerate(machines):
        weights[machine.support_, k] = machine.dual_coef_[0]
    used, bias = weights.any(axis=1), np.concatenate([m.intercept_ for m in machines])
    return {"vectors": x[used], "weights": weights[used], "bias": bias, "gamma": np.array([gamma])}


def _svm(arrays: Arrays, x: np.ndarray) -> np.ndarray:
    kernel = np.exp(-arrays["gamma"] * cdist(x, arrays["vectors"], "sqeuclidean"))
    return softmax(2 * (kernel @ arrays["weights"] + arrays["bias"]), axis=1)


def _fit_knn(x: np.ndarray, y: np.ndarray, seed: int, neighbours: int) -> Arrays:
    return {"points": x, "labels": y, "neighbours": np.array([min(neighbours, len(x))])}


def _knn(arrays: Arrays, x: np.ndarray) -> np.ndarray:
    from sklearn.neighbors import KNeighborsClassifier

    neighbours = KNeighborsClassifier(int(arrays["neighbours"][0]), weights="distance")
    return neighbours.fit(arrays["points"], arrays["labels"]).predict_proba(x)


def _fit_forest(x: np.ndarray, y: np.ndarray, seed: int, trees: int, least_leaf: int) -> Arrays:
    from sklearn.ensemble import RandomForestClassifier

    forest = RandomForestClassifier(
        trees, min_samples_leaf=least_leaf, random_state=seed, n_jobs=-1
    )
    grown = [estimator.tree_ for estimator in forest.fit(x, y).estimators_]
    roots = np.cumsum([0, *(tree.node_count for tree in grown[:-1])])
    children = []
    for root, tree in zip(roots, grown, strict=True):
        pairs = np.stack([tree.children_left, tree.children_right], axis=1)
        children.append(root + np.where(pairs < 0, np.arange(len(pairs))[:, None], pairs))
    return {
        "roots": roots,
        "children": np.concatenate(children, dtype=np.int32),  # A leaf leads to itself.
        "features": np.concatenate([tree.feature.clip(0) for tree in grown], dtype=np.int32),
        "cuts": np.concatenate([tree.threshold for tree in grown]),
        "shares": np.concatenate([tree.value[:, 0] for tree in grown], dtype=np.float32),
        "depth": np.array([max(tree.max_depth for tree in grown)]),
    }


def _forest(arrays: Arrays, x: np.ndarray) -> np.ndarray:
    nodes = np.tile(arrays["roots"], (len(x), 1))
    for _ in range(arrays["depth"][0]):
        values = np.take_along_axis(x, arrays["features"][nodes], axis=1)
        nodes = arrays["children"][nodes, (values > arrays["cuts"][nodes]).astype(int)]
    return sum(arrays["shares"][tree] for tree in nodes.T) / nodes.shape[1]


def _fit_mlp(x: np.ndarray, y: np.ndarray, seed: int, hidden: int, alpha: float) -> Arrays:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPClassifier

    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        net = MLPClassifier([hidden], alpha=alpha, max_iter=300, random_state=seed).fit(x, y)
    return dict(
        zip(("first", "last", "first_bias", "bias"), net.coefs_ + net.intercepts_, strict=True)
    )


def _mlp(arrays: Arrays, x: np.ndarray) -> np.ndarray:
    logits = (x @ arrays["first"] + arrays["first_bias"]).clip(0) @ arrays["last"] + arrays["bias"]
    # For two classes, scikit-learn has one output: the second's odds.
    return softmax(np.hstack([0 * logits, logits]) if logits.shape[1] == 1 else logits, axis=1)


KINDS = {
    "svm": Kind(_fit_svm, _svm, {"C": (1, 10, 100), "gamma": (0.25, 1)}),
    "knn": Kind(_fit_knn, _knn, {"neighbours": (3, 5, 9, 15)}),
    "random_forest": Kind(_fit_forest, _forest, {"trees": (300,), "least_leaf": (1, 3)}),
    "mlp": Kind(_fit_mlp, _mlp, {"hidden": (128,), "alpha": (0.01, 1)}),
}
