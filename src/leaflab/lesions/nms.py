"""Soft-NMS (Bodla et al. 2017): overlapping boxes lose confidence, where plain NMS drops them."""

import numpy as np

from leaflab.errors import require_choice
from leaflab.metrics.detection import box_iou


def soft_nms(
    boxes: np.ndarray,
    scores: np.ndarray,
    method: str = "gaussian",
    sigma: float = 0.5,
    overlap: float = 0.3,
    least: float = 0.001,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the kept boxes' positions and new scores, best first. Scores under `least` go.

    Each kept box scales the others by exp(-IoU^2 / sigma) ("gaussian"), or, where their IoU is
    over `overlap`, by 1 - IoU ("linear") or by 0 ("hard").
    """
    require_choice("method", method, ("gaussian", "linear", "hard"))
    boxes, left = np.asarray(boxes, float).reshape(-1, 4), np.asarray(scores, float).copy()
    ious = box_iou(boxes, boxes)
    if method == "gaussian":
        decay = np.exp(-(ious**2) / sigma)
    else:
        decay = np.where(ious > overlap, (1 - ious) * (method == "linear"), 1)
    np.fill_diagonal(decay, 0)
    kept, kept_scores = [], []
    while len(left) and left[top := left.argmax()] >= least and left[top] > 0:
        kept.append(top)
        kept_scores.append(left[top])
        left *= decay[top]
    return np.array(kept, int), np.array(kept_scores)
