"""95% intervals for ratios, by resampling whole groups.

Groups get random weights (the Bayesian bootstrap). Beside them stand half a group that is all
right and half a group that is all wrong, so that a perfect score still has an honest interval.
For accuracy on ungrouped photos this is exactly the Jeffreys interval.
"""

import numpy as np

REPLICATES = 4000
_BLOCK = 250


class Resampler:
    def __init__(self, groups: np.ndarray, seed: int = 0) -> None:
        self._group_of = np.unique(groups, return_inverse=True)[1]
        self.groups = int(self._group_of.max()) + 1
        self._seed = seed
        self._rng = np.random.default_rng([seed, 1])

    def by_group(self, values: np.ndarray) -> np.ndarray:
        """Sum photos x columns to groups x columns."""
        sums = [np.bincount(self._group_of, column, self.groups) for column in values.T]
        return np.stack(sums, axis=1)

    def totals(self, sums: np.ndarray) -> np.ndarray:
        """Return replicates x columns of reweighted totals. Every call uses the same weights."""
        rng, values = np.random.default_rng(self._seed), sums.astype(np.float32)
        blocks = (
            rng.standard_exponential((_BLOCK, self.groups), np.float32) @ values
            for _ in range(REPLICATES // _BLOCK)
        )
        return np.concatenate(list(blocks)).astype(np.float64)

    def ratios(
        self, good: np.ndarray, out_of: np.ndarray, typical: np.ndarray, doubt: float = 1
    ) -> np.ndarray:
        """Divide replicated totals, adding `doubt` groups of `typical` size, half of them right."""
        right, wrong = self._rng.gamma(doubt / 2, size=(2, *good.shape)) * typical
        return divide(good + right, out_of + right + wrong)


def typical_size(sums: np.ndarray) -> np.ndarray:
    """Return, for each column, the size of the group that an average photo is in."""
    return divide((sums**2).sum(axis=0), sums.sum(axis=0))


def divide(good: np.ndarray, out_of: np.ndarray) -> np.ndarray:
    return np.divide(good, out_of, out=np.zeros(np.shape(good)), where=out_of > 0)


def interval(replicates: np.ndarray, estimate: float) -> list[float]:
    low, high = np.quantile(replicates, [0.025, 0.975]).clip(0, 1)
    return [min(float(low), estimate), max(float(high), estimate)]
