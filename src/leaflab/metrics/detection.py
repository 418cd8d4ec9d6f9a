"""Scores for boxes. A box is left, top, right, bottom; a found box ends with its confidence."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from leaflab.metrics.intervals import divide, interval

_REPLICATES = 500


def box_iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return intersection over union for every pair."""
    (left, top, right, bottom), other = first.T[:4, :, None], second.T[:4, None]
    width = (np.minimum(right, other[2]) - np.maximum(left, other[0])).clip(0)
    height = (np.minimum(bottom, other[3]) - np.maximum(top, other[1])).clip(0)
    areas = (right - left) * (bottom - top) + (other[2] - other[0]) * (other[3] - other[1])
    return width * height / np.maximum(areas - width * height, 1e-12)


def hits(found: np.ndarray, truth: np.ndarray, overlap: float = 0.5) -> np.ndarray:
    """Say which found boxes are right. As in Pascal VOC, a true box counts once, for the surest."""
    right = np.zeros(len(found), bool)
    if len(found) and len(truth):
        ious = box_iou(found, truth)
        order = np.argsort(-found[:, 4], kind="stable")
        order = order[ious.max(axis=1)[order] >= overlap]
        right[order[np.unique(ious.argmax(axis=1)[order], return_index=True)[1]]] = True
    return right


def _ranked(
    found: Sequence[np.ndarray], truth: Sequence[np.ndarray], overlap: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return every found box's confidence, rightness and photo, the surest first."""
    confidence = np.concatenate([boxes[:, 4] for boxes in found])
    right = np.concatenate([hits(*pair, overlap) for pair in zip(found, truth, strict=True)])
    photo = np.repeat(np.arange(len(found)), [len(boxes) for boxes in found])
    order = np.argsort(-confidence, kind="stable")
    return confidence[order], right[order], photo[order]


def best_threshold(found: Sequence[np.ndarray], truth: Sequence[np.ndarray]) -> float | None:
    """Return the confidence from which F1 is highest, or None if no box is right."""
    confidence, right, _ = _ranked(found, truth, 0.5)
    f1 = 2 * np.cumsum(right) / (np.arange(1, len(right) + 1) + sum(map(len, truth)))
    return float(confidence[f1.argmax()]) if right.any() else None


def detection_scores(
    found: Sequence[np.ndarray],
    truth: Sequence[np.ndarray],
    threshold: float,
    groups: np.ndarray | None = None,
    overlap: float = 0.5,
) -> dict[str, Any]:
    """Return precision, recall and F1 from `threshold` up, and all-point average precision."""
    confidence, right, photo = _ranked(found, truth, overlap)
    group_of = (
        np.arange(len(found)) if groups is None else np.unique(groups, return_inverse=True)[1]
    )
    counts, sure = np.array([len(boxes) for boxes in truth]), confidence >= threshold

    def measure(photo_weights: np.ndarray) -> np.ndarray:
        weights, true = photo_weights[photo], photo_weights @ counts
        precision = np.cumsum(weights * right) / np.cumsum(weights)
        area = np.maximum.accumulate(precision[::-1])[::-1] @ (weights * right)
        good, said = weights @ (right & sure), weights @ sure
        return divide(
            np.array([good, good, 2 * good, area]), np.array([said, true, said + true, true])
        )

    draws = np.random.default_rng(0).standard_exponential((_REPLICATES, group_of.max() + 1))
    replicates = np.array([measure(draw[group_of]) for draw in draws])
    scores: dict[str, Any] = {"photos": len(found), "boxes": int(counts.sum())}
    values = measure(np.ones(len(found))).tolist()
    for name, value, own in zip(
        ("precision", "recall", "f1", "ap"), values, replicates.T, strict=True
    ):
        scores |= {name: value, f"{name}_ci": interval(own, value)}
    return scores
