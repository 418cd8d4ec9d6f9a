"""HAFLAF-KF: homomorphic filtering with Laplacian sharpening, fused with a Kuwahara filter.

A reconstruction: the paper does not say how it separates light from reflectance, or treats colour.
Functions take and give batch x RGB x height x width levels from 0 to 255, on any device, except
`haflaf_kf` and `panels`, which work on photos as bytes.
"""

import math
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from leaflab.lesions.config import FilterConfig

_DARK = 0.05 * 255  # Keeps the logarithm of black finite.


def haflaf_kf(photos: Tensor | np.ndarray, config: FilterConfig | None = None) -> Tensor:
    """Filter one photo or a batch, as height x width x RGB bytes."""
    return panels(photos, config, ("fused",))["fused"]


def panels(
    photos: Tensor | np.ndarray,
    config: FilterConfig | None = None,
    names: tuple[str, ...] = ("original", "HAFLAF", "Kuwahara", "fused"),
) -> dict[str, Tensor]:
    """Return the photos at each step of the filter."""
    config = config or FilterConfig()
    given = photos if isinstance(photos, Tensor) else torch.from_numpy(np.array(photos))
    planes = given.reshape(-1, *given.shape[-3:]).permute(0, 3, 1, 2)
    images = planes.to(torch.float32, memory_format=torch.contiguous_format)
    lit, smooth = haflaf(images, config), kuwahara(images, config.window)
    limit = 255 * config.smoothing_limit
    detail = (images - smooth).clamp_(-limit, limit)
    fused = (detail if config.residual else images - detail).lerp_(lit, config.blend)
    steps = {"original": images, "HAFLAF": lit, "Kuwahara": smooth, "fused": fused}
    return {
        name: steps[name].round().clamp_(0, 255).byte().permute(0, 2, 3, 1).reshape(given.shape)
        for name in names
    }


def haflaf(images: Tensor, config: FilterConfig) -> Tensor:
    """Even out the light and sharpen, with one gain for a pixel's three channels."""
    height, width = images.shape[2:]
    down, across = _cosines(height, images.device), _cosines(width, images.device)
    brightness = images.amax(dim=1).add_(_DARK).log_()
    brightness -= brightness.mean((1, 2), keepdim=True)
    shape = (config.high_gain, config.low_gain, config.cutoff, config.order, config.sharpen)
    change = _response(height, width, images.device, *shape) - 1
    # Filtering a mirror-padded picture is filtering its cosine transform, on a quarter of the data.
    gain = down.T @ (down @ brightness @ across.T).mul_(change) @ across
    return (images * gain.exp_().unsqueeze(1)).clamp_(max=255)


@lru_cache(maxsize=8)
def _cosines(length: int, device: torch.device) -> Tensor:
    steps = torch.arange(length, dtype=torch.float64)
    waves = torch.cos(math.pi / length * torch.outer(steps, steps + 0.5))
    return F.normalize(waves, dim=1).to(device, torch.float32)


@lru_cache(maxsize=8)
def _response(height: int, width: int, device: torch.device, *shape: float) -> Tensor:
    """Every step between the logarithm and the exponential is linear, so they are one product."""
    high_gain, low_gain, cutoff, order, sharpen = shape
    down, across = torch.arange(height).view(-1, 1) / 2, torch.arange(width) / 2
    frequency = torch.hypot(down, across)
    light = torch.exp(-(frequency**2) / (2 * cutoff**2))
    laplacian = (
        2 * (2 * math.pi * down / height).cos() + 2 * (2 * math.pi * across / width).cos() - 4
    )
    high = low_gain + (high_gain - low_gain) * torch.exp(-((cutoff / frequency) ** order))
    return ((1 - high) * light + high * (1 - light) * (1 - sharpen * laplacian)).to(device)


def kuwahara(images: Tensor, window: int = 5) -> Tensor:
    """Give each pixel the mean of whichever of its four quadrants varies least in grey."""
    reach = window // 2
    area = (reach + 1) ** 2
    # Whole numbers near zero keep the variances exact, so that ties fall alike on every device.
    grey = images.sum(dim=1, keepdim=True).sub_(382)
    sums = F.pad(torch.cat([images, grey.square_()], dim=1), [reach] * 4, mode="replicate")
    for axis in (3, 2):
        first, second, *rest = sums.unfold(axis, reach + 1, 1).unbind(-1)
        sums = first + second
        for shifted in rest:
            sums += shifted
    colour = sums[:, :3]
    spread = sums[:, 3:] * area - colour.sum(dim=1, keepdim=True).sub_(382 * area).square_()
    for axis in (3, 2):
        length = images.shape[axis]
        (near, far), (near_spread, far_spread) = (
            [values.narrow(axis, start, length) for start in (0, reach)]
            for values in (colour, spread)
        )
        colour = near.lerp(far, (near_spread - far_spread).clamp_(0, 1))
        spread = torch.minimum(near_spread, far_spread)
    return colour.div_(area)
