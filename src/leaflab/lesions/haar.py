"""Haar features as weighted corners of an integral image, and the stumps that vote on them."""

from dataclasses import dataclass

import numpy as np

from leaflab.lesions.pyramid import CHANNELS, WINDOW

_READS_AT_ONCE = 2**17  # Keeps the work in the processor's cache.


@dataclass(frozen=True)
class Stumps:
    """A stump votes for a lesion where its eight `corners` times `factors` exceed its cut."""

    corners: np.ndarray  # Stumps x 8 x (channel, row, column).
    factors: np.ndarray
    cuts: np.ndarray

    def __getitem__(self, chosen: slice | np.ndarray) -> "Stumps":
        return Stumps(self.corners[chosen], self.factors[chosen], self.cuts[chosen])

    def votes(self, sums: np.ndarray, origins: np.ndarray) -> np.ndarray:
        """Return stumps x windows, for the windows at `origins` of an integral image."""
        offsets = np.ravel_multi_index(tuple(self.corners.T), sums.shape)[:, :, None]
        outer, inner = self.factors.T[[0, 4], :, None]
        votes = np.empty((len(self.cuts), len(origins)), bool)
        block = max(_READS_AT_ONCE // max(offsets.size, 1), 1)
        for start in range(0, len(origins), block):
            a, b, c, d, e, f, g, h = sums.take(offsets + origins[start : start + block])
            values = outer * (a - b - c + d) + inner * (e - f - g + h)
            np.greater(values, self.cuts[:, None], out=votes[:, start : start + block])
        return votes

    def values(self, patches: np.ndarray) -> np.ndarray:
        """Return stumps x patches of feature values. Quicker than corners for many features."""
        marks = np.zeros((len(self.cuts), CHANNELS, WINDOW + 1, WINDOW + 1), np.float32)
        np.add.at(marks, (np.arange(len(marks)), *self.corners.T), self.factors.T)
        kernels = marks.cumsum(axis=2).cumsum(axis=3)[:, :, :-1, :-1].reshape(len(marks), -1)
        return kernels @ patches.reshape(-1, kernels.shape[1]).T.astype(np.float32)


def draw_features(count: int, rng: np.random.Generator) -> Stumps:
    """Draw edges, lines, centre-surround contrasts and plain means, with their cuts still at 0.

    Each contrast is a rectangle's mean less that of a part of it.
    """

    def spans(low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        start = rng.integers(low, high)
        return start, rng.integers(start, high) + 1

    size = rng.integers(2, WINDOW + 1, (count, 2))
    centred = rng.random((count, 1)) < 0.5
    start = np.where(centred, (WINDOW - size) // 2, rng.integers(0, WINDOW - size + 1))
    outer = start, start + size
    whole = rng.integers(4, size=(count, 1)) == [0, 1]  # Along this axis: an edge or a line.
    inset = rng.integers(0, (size + 1) // 2)
    symmetric = rng.random((count, 1)) < 0.5
    inner = [
        np.where(whole, edge, np.where(symmetric, middle, anywhere))
        for edge, middle, anywhere in zip(
            outer, (start + inset, start + size - inset), spans(*outer), strict=True
        )
    ]
    outer_area, inner_area = size.prod(axis=1), (inner[1] - inner[0]).prod(axis=1)
    plain = (inner_area == outer_area) | (rng.random(count) < 0.1)
    weights = np.stack([inner_area, np.where(plain, 0, -outer_area)], axis=1)
    channel = rng.integers(CHANNELS, size=count)
    corners = [
        [channel, rows[:, 0], columns[:, 1]]
        for rectangle in (outer, inner)
        for rows in rectangle
        for columns in rectangle
    ]
    factors = np.kron(weights, [1, -1, -1, 1]).astype(np.int32)
    return Stumps(np.transpose(corners, (2, 0, 1)), factors, np.zeros(count, np.int32))
