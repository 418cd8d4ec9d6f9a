"""Telling leaf from background, and spots from healthy tissue, by colour alone."""

import numpy as np
from scipy import ndimage

_LEVELS = np.arange(256, dtype=np.float32) / 255
_LINEAR = np.where(_LEVELS > 0.04045, ((_LEVELS + 0.055) / 1.055) ** 2.4, _LEVELS / 12.92)
_TO_XYZ = np.array(
    [
        [0.412453, 0.357580, 0.180423],
        [0.212671, 0.715160, 0.072169],
        [0.019334, 0.119193, 0.950227],
    ],
    np.float32,
)
_LEAST_CHROMA = 14
_LEAST_REDDENING = 0.4  # Of the way from the leaf's usual green to no green at all.


def to_lab(photo: np.ndarray) -> np.ndarray:
    """Return CIE L*, a* and b* planes for height x width x RGB bytes."""
    linear = _LINEAR.take(np.moveaxis(photo, 2, 0)).reshape(3, -1)
    xyz = np.einsum("ij,jk->ik", _TO_XYZ / _TO_XYZ.sum(axis=1, keepdims=True), linear)
    x, y, z = np.where(xyz > 0.008856, np.cbrt(xyz), 7.787 * xyz + 16 / 116)
    return np.stack([116 * y - 16, 500 * (x - y), 200 * (y - z)]).reshape(3, *photo.shape[:2])


def segment(photo: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return masks of the leaf, and of the spots on it that are not its green."""
    _, red, yellow = to_lab(photo)
    coloured = (np.hypot(red, yellow) > _LEAST_CHROMA) & (yellow > np.maximum(red / 2, 0))
    gap = max(photo.shape[:2]) // 64 * 2 + 1
    closed = ndimage.minimum_filter(ndimage.maximum_filter(coloured, gap), gap)
    # Grey or black patches belong to the leaf if it surrounds them.
    patches, count = ndimage.label(~closed)
    outside = np.zeros(count + 1, bool)
    outside[np.concatenate([patches[0], patches[-1], patches[:, 0], patches[:, -1]])] = True
    leaf = closed | ~outside[patches]
    if not leaf.any():
        return leaf, leaf
    usual = np.quantile(red[leaf], 0.35)
    reddened = ndimage.uniform_filter(red, 3) > usual + max(-_LEAST_REDDENING * usual, 5)
    return leaf, reddened & ndimage.minimum_filter(leaf, gap)


def pseudo_boxes(photo: np.ndarray) -> np.ndarray:
    """Return a box around each spot, as shares of the photo's sides, and how well it is filled."""
    spots, _ = ndimage.label(segment(photo)[1], np.ones((3, 3)))
    (height, width), areas = spots.shape, np.bincount(spots.ravel())[1:]
    spans = [(x.start, y.start, x.stop, y.stop) for y, x in ndimage.find_objects(spots)]
    boxes = np.array(spans, float).reshape(-1, 4)
    filled = areas / (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)
    # People draw boxes a little wider than the discoloured pixels.
    boxes = (boxes / [width, height, width, height] + np.array([-1, -1, 1, 1]) / 128).clip(0, 1)
    return np.column_stack([boxes, filled])[areas >= spots.size / 4000]
