from itertools import product

import numpy as np
import pytest
import torch
from scipy import ndimage

from leaflab.data.generated import draw_leaf
from leaflab.lesions.config import FilterConfig
from leaflab.lesions.filtering import haflaf_kf, panels

PHOTO = np.asarray(draw_leaf("rust", np.random.default_rng(0), 40))[4:32]
OTHER = FilterConfig(high_gain=0.9, low_gain=0.3, cutoff=3, order=1, sharpen=0.25, window=7)


def naive_haflaf(photo, c):
    """Each of the paper's steps by itself, with Fourier transforms of the mirror-padded photo."""
    height, width = photo.shape[:2]
    value = photo.max(axis=2) + 0.05
    log = np.pad(np.log(value), [(0, height), (0, width)], "symmetric")
    spectrum = np.fft.fft2(log - log.mean())
    down, across = np.fft.fftfreq(2 * height) * height, np.fft.fftfreq(2 * width) * width
    distance = np.hypot(down[:, None], across)
    light = spectrum * np.exp(-(distance**2) / (2 * c.cutoff**2))
    detail = np.fft.ifft2(spectrum - light).real
    sharp = np.fft.fft2(detail - c.sharpen * ndimage.laplace(detail, mode="wrap"))
    rise = np.exp(-((c.cutoff / np.maximum(distance, 1e-9)) ** c.order))
    high = (c.high_gain - c.low_gain) * rise + c.low_gain
    result = np.exp(np.fft.ifft2((1 - high) * light + high * sharp).real + log.mean())
    return (photo * (result[:height, :width] / value)[..., None]).clip(0, 1)


def naive_kuwahara(photo, window):
    reach, result = window // 2, np.empty(photo.shape)
    wide = np.pad(photo.astype(int), [(reach, reach), (reach, reach), (0, 0)], "edge")
    for y, x in product(*map(range, photo.shape[:2])):
        quadrants = [
            wide[top : top + reach + 1, left : left + reach + 1].reshape(-1, 3)
            for top, left in product((y, y + reach), (x, x + reach))
        ]
        result[y, x] = min(quadrants, key=lambda q: round(q.sum(axis=1).var(), 6)).mean(axis=0)
    return result


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("config", [FilterConfig(), OTHER])
def test_agrees_with_a_naive_version(config, device):
    lit, smooth = 255 * naive_haflaf(PHOTO / 255, config), naive_kuwahara(PHOTO, config.window)
    fused = 0.45 * lit + 0.55 * (PHOTO - (PHOTO - smooth).clip(-25.5, 25.5))
    ours = panels(torch.tensor(np.stack([PHOTO[::-1], PHOTO]), device=device), config)
    for name, expected in {"HAFLAF": lit, "Kuwahara": smooth, "fused": fused}.items():
        np.testing.assert_allclose(ours[name][1].cpu(), expected, atol=0.51)


def test_uneven_light_is_flattened():
    ramp = (np.linspace(60, 220, 64)[:, None, None] * np.ones((64, 64, 3))).astype(np.uint8)
    assert panels(ramp)["HAFLAF"].float().std() < 0.7 * ramp.std()


@pytest.mark.parametrize(("level", "side"), [*product((0, 90, 255), (1, 16))])
def test_flat_and_tiny_photos_are_unchanged(level, side):
    assert (haflaf_kf(np.full((side, side, 3), level, np.uint8)) == level).all()
