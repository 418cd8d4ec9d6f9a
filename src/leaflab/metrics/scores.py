"""Classification scores. Each is a ratio of sums over photos, which makes resampling cheap."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from leaflab.metrics.intervals import Resampler, divide, interval, typical_size


def confusion_matrix(labels: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    """Return counts with a row for each true class and a column for each predicted one."""
    return np.bincount(labels * classes + predicted, minlength=classes**2).reshape(classes, classes)


def roc_curve(positive: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the false and the true positive rate at every threshold."""
    order = np.argsort(-scores, kind="stable")
    ends = np.append(np.flatnonzero(np.diff(scores[order])), len(scores) - 1)
    hits = np.append(0, np.cumsum(positive[order])[ends])
    alarms = np.append(0, ends + 1) - hits
    return divide(alarms, alarms[-1]), divide(hits, hits[-1])


def _placements(positive: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Return the share of the other side that each photo is ranked correctly against."""

    def below(values: np.ndarray, others: np.ndarray) -> np.ndarray:
        others = np.sort(others)
        ranks = others.searchsorted(values, "left") + others.searchsorted(values, "right")
        return ranks / max(2 * len(others), 1)

    return np.where(positive, below(scores, scores[~positive]), 1 - below(scores, scores[positive]))


def score(
    labels: np.ndarray,
    probabilities: np.ndarray,
    classes: Sequence[str],
    groups: np.ndarray | None = None,
) -> dict[str, Any]:
    """Return every score as a fraction, each with a 95% interval under its name plus `_ci`.

    As in scikit-learn, macro averages cover the classes that occur or are predicted, and balanced
    accuracy those that occur. A score that the photos cannot give is None.
    """
    resampler = Resampler(np.arange(len(labels)) if groups is None else groups)
    predicted, each = probabilities.argmax(axis=1), np.arange(len(classes))
    true, said = labels[:, None] == each, predicted[:, None] == each
    placed = np.stack([_placements(true[:, k], probabilities[:, k]) for k in each], axis=1)
    columns = [true & said, true, said, ~true, placed * true, placed * ~true]
    sums = resampler.by_group(np.hstack(columns))
    by_group, replicated = (_terms(totals) for totals in (sums, resampler.totals(sums)))

    def measure(name: str, doubt: float = 1) -> tuple[np.ndarray, np.ndarray]:
        """Return the score for each column, and its replicates."""
        if name == "auc":  # Both sides' placements vary, and their variations add up (DeLong).
            (auc, first), (_, second) = (measure(side, doubt / 2) for side in ("above", "below"))
            return auc, first + second - auc
        good, out_of = by_group[name]
        replicates = resampler.ratios(*replicated[name], typical_size(out_of), doubt)
        return divide(good.sum(axis=0), out_of.sum(axis=0)), replicates

    def averaged(name: str, over: np.ndarray, title: str) -> dict[str, Any]:
        if not over.any():
            return {title: None, f"{title}_ci": None}
        values, replicates = measure(name, 1 / over.sum())
        return _entry(title, values[over].mean(), replicates[:, over].mean(axis=1))

    occurs, in_play = true.any(axis=0), (true | said).any(axis=0)
    two_sided = occurs & ~true.all(axis=0)
    covered = {"precision": in_play, "recall": in_play, "specificity": in_play & ~true.all(axis=0)}
    covered |= {"f1": in_play, "auc": two_sided}

    scores = averaged("accuracy", np.array([True]), "accuracy")
    scores |= averaged("recall", occurs, "balanced_accuracy")
    per_class: dict[str, dict[str, Any]] = {
        name: {"photos": int(count)} for name, count in zip(classes, true.sum(axis=0), strict=True)
    }
    for name, over in covered.items():
        scores |= averaged(name, over, f"macro_{name}")
        values, replicates = measure(name)
        for k, entry in enumerate(per_class.values()):
            entry |= (
                _entry(name, values[k], replicates[:, k])
                if over[k]
                else {name: None, f"{name}_ci": None}
            )
    confusion = confusion_matrix(labels, predicted, len(classes)).tolist()
    counts = {"photos": len(labels), "groups": resampler.groups}
    return scores | counts | {"per_class": per_class, "confusion": confusion}


def _terms(totals: np.ndarray) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Return each score's numerator and denominator."""
    hits, true, said, others, above, below = np.hsplit(totals, 6)
    return {
        "accuracy": (hits.sum(axis=1, keepdims=True), true.sum(axis=1, keepdims=True)),
        "precision": (hits, said),
        "recall": (hits, true),
        "specificity": (others - (said - hits), others),
        "f1": (2 * hits, true + said),
        "above": (above, true),
        "below": (below, others),
    }


def _entry(name: str, value: float, replicates: np.ndarray) -> dict[str, Any]:
    return {name: float(value), f"{name}_ci": interval(replicates, float(value))}
