"""Finding exact, resized, recompressed, mirrored and quarter-turned copies by their content.

A fingerprint is the start of a thumbnail's cosine transform, weighted towards fine detail. In
that form a mirror only changes signs and a turn also transposes, so the eight orientations are
cheap to compare.
"""

from collections.abc import Iterator

import numpy as np

TERMS = 24
_IDENTICAL = 0.995  # Correlation that always means a copy.
_SIMILAR = 0.88  # Correlation that means a copy when the pair stands out from its surroundings.
_STANDS_OUT = 0.3  # Its distance must be under this share of the distance to ordinary neighbours.
_ORDINARY_RANK = 24
_CELL = 500  # Photos in a cell of the index.
_PROBES = 3  # Cells searched for each photo.
_BLOCK = 1024


def fingerprint(thumbnails: np.ndarray) -> np.ndarray:
    """Return TERMS x TERMS signed bytes for each thumbnail."""
    side, frequency = thumbnails.shape[1], np.arange(TERMS)
    cosines = np.cos(np.pi / side * np.outer(frequency, np.arange(side) + 0.5)).astype(np.float32)
    emphasis = np.hypot(frequency[:, None], frequency).astype(np.float32) ** 1.5
    prints = np.empty((len(thumbnails), TERMS, TERMS), np.int8)
    for start in range(0, len(thumbnails), _BLOCK):
        block = thumbnails[start : start + _BLOCK]
        grey = block.astype(np.float32) @ np.ones(3, np.float32)
        terms = cosines @ (grey - grey[:, :1, :1]) @ cosines.T * emphasis
        for flat in np.flatnonzero(~terms.any(axis=(1, 2))):  # These match by colour alone.
            terms[flat] = np.random.default_rng(block[flat, 0, 0].tolist()).normal(
                size=(TERMS,) * 2
            )
        peak = np.abs(terms).max(axis=(1, 2), keepdims=True)
        prints[start : start + _BLOCK] = np.rint(terms * (127 / peak))
    return prints


def find_copies(prints: np.ndarray, among: np.ndarray | None = None) -> np.ndarray:
    """Return pairs (i, j) in which prints[i] is a copy of among[j], or of prints[j] with i < j."""
    reference = prints if among is None else among
    found = [np.empty((0, 2), np.int64)]
    for queries, members in _neighbourhoods(prints, reference):
        targets = _unit(reference[members])
        for rows in np.array_split(queries, -(-len(queries) // _BLOCK)):
            row, column = np.nonzero(_are_copies(_correlation(_unit(prints[rows]), targets)))
            found.append(np.stack([rows[row], members[column]], axis=1))
    pairs = np.concatenate(found)
    if among is None:
        pairs = np.sort(pairs[pairs[:, 0] != pairs[:, 1]], axis=1)
    return np.unique(pairs, axis=0)


def _unit(prints: np.ndarray) -> np.ndarray:
    values = prints.astype(np.float32)
    return values / np.linalg.norm(values, axis=(1, 2), keepdims=True)


def _correlation(queries: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return the best correlation over the eight orientations, for the cost of two."""

    def by_parity(terms: np.ndarray) -> list[np.ndarray]:
        return [terms[:, y::2, x::2].reshape(len(terms), -1) for y in (0, 1) for x in (0, 1)]

    best = []
    for turned in (queries, queries.transpose(0, 2, 1)):
        even, odd_x, odd_y, odd = (
            query @ target.T
            for query, target in zip(by_parity(turned), by_parity(targets), strict=True)
        )
        # A mirror flips the terms that are odd along its axis; abs() takes the better of two.
        best.append(even + np.maximum(odd + abs(odd_x + odd_y), abs(odd_x - odd_y) - odd))
    return np.maximum(*best)


def _are_copies(correlation: np.ndarray) -> np.ndarray:
    # Photos staged alike all correlate; a copy is far closer than those neighbours are.
    copies = correlation >= _IDENTICAL
    rows = np.flatnonzero((correlation >= _SIMILAR).any(axis=1))
    distance = np.where(copies[rows], 1, 1 - correlation[rows])
    rank = min(_ORDINARY_RANK, distance.shape[1] // 2)
    ordinary = np.partition(distance, rank, axis=1)[:, rank, None] if rank else 1
    copies[rows] |= distance <= np.minimum(1 - _SIMILAR, _STANDS_OUT * ordinary)
    return copies


def _neighbourhoods(
    prints: np.ndarray, reference: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield which photos to compare with which: all with all if they are few, else by cell."""
    if not len(prints) or not len(reference):
        return
    cells = len(reference) // _CELL
    if cells <= 2 * _PROBES:
        yield np.arange(len(prints)), np.arange(len(reference))
        return
    keys = _without_orientation(reference)
    query_keys = keys if prints is reference else _without_orientation(prints)
    middle = keys.mean(axis=0)
    keys, query_keys = keys - middle, query_keys - middle
    centres = keys[np.random.default_rng(0).choice(len(keys), cells, replace=False)]
    for _ in range(4):  # Spherical k-means.
        home = (keys @ centres.T).argmax(axis=1)
        centres = np.stack([keys[home == cell].sum(axis=0) for cell in range(cells)])
        centres /= np.linalg.norm(centres, axis=1, keepdims=True) + 1e-12
    home = (keys @ centres.T).argmax(axis=1)
    probed = np.argpartition(-(query_keys @ centres.T), _PROBES, axis=1)[:, :_PROBES]
    for cell in range(cells):
        queries, members = (
            np.flatnonzero((probed == cell).any(axis=1)),
            np.flatnonzero(home == cell),
        )
        if len(queries) and len(members):
            yield queries, members


def _without_orientation(prints: np.ndarray) -> np.ndarray:
    sizes = np.abs(_unit(prints))
    rows, columns = np.triu_indices(TERMS)
    return sizes[:, rows, columns] + sizes[:, columns, rows]
