"""What happens to a photo between decoding and the classifier: filter, detect, crop."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import torch
from PIL import Image

from leaflab.data.batches import padded
from leaflab.data.images import map_in_threads
from leaflab.lesions.config import FilterConfig
from leaflab.lesions.filtering import haflaf_kf

if TYPE_CHECKING:
    from leaflab.lesions.detector import Detector

_PADDING, _SMALLEST_CROP = 0.1, 0.5  # As shares of the photo's side.


@dataclass(frozen=True)
class Pipeline:
    """Each method takes batch x height x width x RGB bytes. A part that is None is skipped."""

    filter: FilterConfig | None = None
    detector: Detector | None = None
    crops: bool = False

    def __call__(self, photos: np.ndarray, device: torch.device) -> np.ndarray:
        return self.cropped(self.filtered(photos, device))

    def filtered(self, photos: np.ndarray, device: torch.device) -> np.ndarray:
        if not self.filter:
            return photos
        # One batch shape, so that no photo's rounding depends on the others.
        size = 2 if device.type == "cpu" else 32
        pieces = torch.tensor(photos, device=device).split(size)
        done = torch.cat([haflaf_kf(padded(piece, size), self.filter) for piece in pieces])
        return done[: len(photos)].cpu().numpy()

    def cropped(self, photos: np.ndarray) -> np.ndarray:
        if not self.detector or not self.crops:
            return photos
        return np.stack(map_in_threads(partial(_around_lesions, self.detector), list(photos)))

    def lesions(self, photos: np.ndarray, device: torch.device) -> list[tuple[np.ndarray, float]]:
        """Return each photo's boxes, and their share of its leaf."""
        assert self.detector
        found = map_in_threads(self.detector.detect, self.filtered(photos, device))
        return [(boxes, share_of_leaf(p, boxes)) for p, boxes in zip(photos, found, strict=True)]


def _around_lesions(detector: Detector, photo: np.ndarray) -> np.ndarray:
    boxes = detector.detect(photo)
    if not len(boxes):
        return photo
    image = Image.fromarray(photo)
    left, top, right, bottom = (crop_for(boxes) * (image.size * 2)).tolist()
    return np.asarray(
        image.resize(image.size, Image.Resampling.BICUBIC, (left, top, right, bottom))
    )


def crop_for(boxes: np.ndarray) -> np.ndarray:
    """Return the padded union of some boxes, moved to lie inside the photo."""
    low, high = boxes[:, :2].min(axis=0), boxes[:, 2:4].max(axis=0)
    size = (high - low + 2 * _PADDING).clip(_SMALLEST_CROP, 1)
    start = ((low + high - size) / 2).clip(0, 1 - size)
    return np.concatenate([start, start + size]).clip(0, 1)


def share_of_leaf(photo: np.ndarray, boxes: np.ndarray) -> float:
    """Return how much of the leaf the boxes cover: a rough measure of severity."""
    from leaflab.data.tissue import segment  # SciPy is slow to import, and most runs never need it.

    leaf, covered = segment(photo)[0], np.zeros(photo.shape[:2], bool)
    for left, top, right, bottom in np.rint(boxes[:, :4] * (leaf.shape[::-1] * 2)).astype(int):
        covered[top:bottom, left:right] = True
    return float((covered & leaf).sum() / max(leaf.sum(), 1))
