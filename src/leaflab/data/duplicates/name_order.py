"""Finding repeated shots of one leaf among photos that follow each other in name order.

Two shots of a leaf differ in angle and light as much as two leaves do, so no one pair decides.
Each pair of near frames gets a chance, from how much more alike it is than frames further apart.
"""

import os
import re
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from leaflab.data.duplicates.appearance import Appearance, evenly, hellinger
from leaflab.data.duplicates.links import LINK, estimated, make_links
from leaflab.data.names import natural_key

# Random ids that exporters put in front of the camera's own file name.
RANDOM_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?=\d*[a-f])[0-9a-f]{16,}", re.I)
_NEAR_LAGS, _FAR_LAGS = range(1, 9), (12, 16, 20, 24)
_FAR_PAIRS = 1024
_WEIGHTS = np.array([0.8, 0.9, 0.4])  # Of markings, colour and texture, in log odds.
_LAG_COST, _SKIP_COST = 1.5, 0.3
# How often next frames are more alike than far ones: 0.5 by chance, a little more if light drifts.
_MAYBE_ORDERED, _ORDERED = 0.58, 0.68
_TRIED, _MANY_SHOTS, _SOME_SHOTS = 24, 0.25, 0.08
_CONFIRMED_COST, _UNCONFIRMED_COST = 0.7, 3.0


@dataclass(frozen=True)
class NameOrder:
    rows: np.ndarray  # The photos, in name order.
    links: np.ndarray  # Empty unless neighbours in that order look alike.


def follow_names(photos: Appearance, labels: np.ndarray, strata: np.ndarray) -> NameOrder:
    """Order the photos by name, and link near frames of one class if that order means anything."""
    folders, files = zip(*map(os.path.split, photos.paths), strict=True)
    names = [natural_key(RANDOM_ID.sub("", file)) for file in files]
    # One camera's frames may have been spread over several folders, such as train and test.
    orders = [sorted(range(len(photos)), key=lambda row: (folders[row], names[row], files[row]))]
    if len(set(folders)) > 1:
        orders.append(sorted(orders[0], key=names.__getitem__))
    series = max((_Series(photos, labels, np.array(order)) for order in orders), key=_Series.order)
    strength, links = series.order(), np.empty(0, LINK)
    if strength >= _MAYBE_ORDERED:
        counts = [_skip(names[own], names[other]) for own, other in pairwise(series.rows)]
        skips = np.cumsum([0.0, *counts])
        confirmed = series.confirmed_share()
        if confirmed >= _MANY_SHOTS:
            links = series.links(skips, cost=_CONFIRMED_COST)
        elif confirmed >= _SOME_SHOTS or strength >= _ORDERED:
            # These may be sections of one long leaf, or only photos in the same light.
            links = series.links(skips, cost=_UNCONFIRMED_COST)
            links = links[strata[links["first"]] == strata[links["second"]]]
    return NameOrder(series.rows, links)


class _Series:
    """Photos in one order, and how alike its frames are."""

    def __init__(self, photos: Appearance, labels: np.ndarray, rows: np.ndarray) -> None:
        self.photos, self.rows, self.labels = photos, rows, labels[rows]
        shrink = min(len(rows) / (2 * max(_FAR_LAGS)), 1)
        lags = {max(round(lag * shrink), 2) for lag in _FAR_LAGS}
        far = np.concatenate([self._measures(lag, _FAR_PAIRS)[1] for lag in sorted(lags)])
        self.usual = np.median(far, axis=0) if len(far) else np.zeros(len(_WEIGHTS))
        self.spread = far.std(axis=0) + 1e-3 if len(far) else np.ones(len(_WEIGHTS))
        self.far = np.sort(self._log_odds(far))
        self.starts, measures = self._measures(1, _FAR_PAIRS)
        self.next = self._log_odds(measures)

    def order(self) -> float:
        """Return how often next frames are more alike than far ones, less what luck could give.

        This is the Mann-Whitney statistic, less one standard error.
        """
        if not len(self.next) or not len(self.far):
            return 0
        wins = self.far.searchsorted(self.next).mean() / len(self.far)
        return wins - np.sqrt((1 / len(self.next) + 1 / len(self.far)) / 12)

    def confirmed_share(self) -> float:
        """Return how often the more alike of next frames prove to show one leaf."""
        alike = self.starts[self.next >= np.median(self.next)]
        tried = alike[evenly(len(alike), _TRIED)]
        agreement = self.photos.agreement(self.rows[tried], self.rows[tried + 1])
        return self.photos.confirms(agreement).mean()

    def links(self, skips: np.ndarray, cost: float) -> np.ndarray:
        found = []
        for lag in _NEAR_LAGS:
            starts, measures = self._measures(lag, len(self.rows))
            # Missing frame numbers suggest that time passed.
            apart = _LAG_COST * np.log(lag) + _SKIP_COST * (skips[starts + lag] - skips[starts])
            chances = estimated(self._log_odds(measures) - apart - cost)
            found.append(make_links(self.rows[starts], self.rows[starts + lag], chances))
        return np.concatenate(found)

    def _measures(self, lag: int, most: int) -> tuple[np.ndarray, np.ndarray]:
        """Return where pairs of one class start that are `lag` apart, and how alike they are."""
        starts = np.flatnonzero(self.labels[:-lag] == self.labels[lag:])
        starts = starts[evenly(len(starts), most)]
        measures = []
        for block in np.array_split(starts, len(starts) // 128 + 1):
            first, second = self.rows[block], self.rows[block + lag]
            histograms = (self.photos.colour, self.photos.texture)
            distances = [hellinger(np.vecdot(roots[first], roots[second])) for roots in histograms]
            markings = self.photos.rings.correlation(first, second)
            measures.append(np.column_stack([markings, -distances[0], -distances[1]]))
        return starts, np.concatenate(measures)

    def _log_odds(self, measures: np.ndarray) -> np.ndarray:
        return (measures - self.usual) / self.spread @ _WEIGHTS


def _skip(before: list[str | int], after: list[str | int]) -> float:
    """Return the log of how far the frame counter moves between two names."""
    for old, new in zip(before, after, strict=False):
        if old != new and isinstance(old, int) and isinstance(new, int):
            return float(np.log(min(abs(new - old), 10_000)))
    return 0.0
