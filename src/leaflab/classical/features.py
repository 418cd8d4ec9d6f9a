"""The features of VGNet's paper: colour, texture and shape of the segmented spots."""

import numpy as np
from PIL import Image
from scipy.ndimage import find_objects
from skimage.feature import graycomatrix, graycoprops
from skimage.measure import label, moments_central, moments_hu, moments_normalized

from leaflab.data.tissue import segment

_HSV_BINS = (32, 8, 8)
_GREY_LEVELS = 16
_TEXTURE = ("contrast", "homogeneity", "energy", "correlation")
_MOST_SPOTS = 8  # The largest, whose shapes are averaged.


def describe(photo: np.ndarray) -> np.ndarray:
    """Return the features of the spots and of the whole leaf, for height x width x RGB bytes."""
    leaf, spots = segment(photo)
    leaf = leaf if leaf.any() else ~leaf
    image = Image.fromarray(photo)
    hsv, grey = np.asarray(image.convert("HSV")), np.asarray(image.convert("L"))
    parts = [_shapes(spots, leaf)]
    for mask in (spots if spots.any() else leaf, leaf):
        parts += [_histograms(hsv[mask]), _colour_moments(photo[mask]), _texture(grey, mask)]
    return np.concatenate(parts, dtype=np.float32)


def _histograms(hsv: np.ndarray) -> np.ndarray:
    counts = [
        np.bincount(channel // (256 // bins), minlength=bins)
        for channel, bins in zip(hsv.T, _HSV_BINS, strict=True)
    ]
    return np.sqrt(np.concatenate(counts) / len(hsv))


def _colour_moments(pixels: np.ndarray) -> np.ndarray:
    shares = np.stack([np.bincount(channel, minlength=256) for channel in pixels.T]) / len(pixels)
    mean = shares @ np.linspace(0, 1, 256)
    offsets = np.linspace(0, 1, 256) - mean[:, None]
    second, third = ((shares * offsets**power).sum(axis=1) for power in (2, 3))
    return np.concatenate([mean, np.sqrt(second), np.cbrt(third)])


def _texture(grey: np.ndarray, mask: np.ndarray) -> np.ndarray:
    # Level 0 stands for pixels outside the mask, and is dropped.
    levels = (grey // (256 // _GREY_LEVELS) + 1) * mask
    pairs = graycomatrix(levels, [1, 3], np.arange(4) * np.pi / 4, _GREY_LEVELS + 1, symmetric=True)
    return np.concatenate([graycoprops(pairs[1:, 1:], name).mean(axis=1) for name in _TEXTURE])


def _shapes(spots: np.ndarray, leaf: np.ndarray) -> np.ndarray:
    """Return the number and size of the spots, and the logarithms of their Hu moments."""
    numbered = label(spots)
    areas, spans = np.bincount(numbered.ravel())[1:], find_objects(numbered)
    hu = np.zeros(7)
    largest = np.argsort(-areas, kind="stable")[:_MOST_SPOTS]
    for spot in largest:
        own = (numbered[spans[spot]] == spot + 1).astype(float)
        moments = moments_hu(moments_normalized(moments_central(own)))
        hu += np.log10(abs(moments) + 1e-8) * areas[spot] / areas[largest].sum()
    sizes = np.array([areas.sum(), areas.max(initial=0), areas.sum() / max(len(areas), 1)])
    return np.concatenate([[np.log1p(len(areas))], np.log(sizes / leaf.sum() + 1e-4), hu])
