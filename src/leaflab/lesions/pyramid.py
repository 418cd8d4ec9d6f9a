"""A photo at every scale on one canvas, so that one integral image serves all windows.

A cell is two pixels of a 24-pixel window. The lesion fills its middle; the rest is context.
"""

from functools import lru_cache

import numpy as np
from PIL import Image

from leaflab.data.tissue import to_lab

WINDOW, CHANNELS = 12, 4  # Cells on a side; L*, a*, b* and edge strength.
_LESION, _STRIDE, _SCALE_STEP = 8, 2, 1.25
_LARGEST_SIDE = 256
_BORDER = 4  # Lets a window look past the photo's edge.
_TO_BYTES = np.array([[2.55, 2, 2], [0, 128, 96]], np.float32)[..., None, None]


class Pyramid:
    """`origins` is each window's place in a flat integral image, and `boxes` its lesion's box."""

    def __init__(self, side: int) -> None:
        count = int(np.log(side / _LESION) / np.log(_SCALE_STEP)) + 1
        sides = [round(side / _SCALE_STEP**level) for level in range(count)]
        width = sum(own + 2 * _BORDER for own in sides[:2])
        self._levels: list[tuple[int, int, int]] = []
        top = left = bottom = 0
        for own in sides:  # In rows, as on shelves.
            if left + own + 2 * _BORDER > width:
                top, left = bottom, 0
            self._levels.append((own, top, left))
            bottom, left = max(bottom, top + own + 2 * _BORDER), left + own + 2 * _BORDER
        self.shape = CHANNELS, bottom + 1, width + 1

        origins, boxes = [], []
        for own, top, left in self._levels:
            starts = np.arange(0, own + 2 * _BORDER - WINDOW + 1, _STRIDE)
            y, x = (grid.ravel() for grid in np.meshgrid(starts, starts, indexing="ij"))
            origins.append((top + y) * self.shape[2] + left + x)
            corner = np.stack([x, y], axis=1) - _BORDER + (WINDOW - _LESION) / 2
            boxes.append(np.hstack([corner, corner + _LESION]) / own)
        self.origins, self.boxes = np.concatenate(origins), np.concatenate(boxes, dtype=np.float32)

    def cells(self, photo: np.ndarray) -> np.ndarray:
        """Return the canvas as bytes. Its first row and column are zero, for the integral."""
        lab = to_lab(photo) * _TO_BYTES[0] + _TO_BYTES[1]
        planes = lab.clip(0, 255).astype(np.uint8)
        image = Image.merge("RGB", [Image.fromarray(plane) for plane in planes])
        canvas = np.zeros(self.shape, np.uint8)
        for own, top, left in self._levels:
            level = np.asarray(image.resize((own, own), Image.Resampling.BILINEAR, reducing_gap=2))
            spread = np.arange(-_BORDER - 1, own + _BORDER + 1).clip(0, own - 1)
            level = level.transpose(2, 0, 1).take(spread, axis=1).take(spread, axis=2)
            side, light = own + 2 * _BORDER, level[0].astype(np.int16)
            place = canvas[:, top + 1 : top + 1 + side, left + 1 : left + 1 + side]
            edges = abs(light[2:, 1:-1] - light[:-2, 1:-1]) + abs(
                light[1:-1, 2:] - light[1:-1, :-2]
            )
            place[:3], place[3] = level[:, 1:-1, 1:-1], edges.clip(0, 255)
        return canvas

    def patches(self, cells: np.ndarray, windows: np.ndarray) -> np.ndarray:
        """Return the cells of some windows."""
        y, x = np.divmod(self.origins[windows], self.shape[2])
        views = np.lib.stride_tricks.sliding_window_view(cells, (WINDOW, WINDOW), axis=(1, 2))
        return views[:, y + 1, x + 1].swapaxes(0, 1)


def integral(cells: np.ndarray) -> np.ndarray:
    return cells.cumsum(axis=-1, dtype=np.int32).cumsum(axis=-2, dtype=np.int32)


def pyramid_for(photo: np.ndarray) -> Pyramid:
    return _pyramid(min(max(*photo.shape[:2], _LESION), _LARGEST_SIDE))


_pyramid = lru_cache(maxsize=4)(Pyramid)
