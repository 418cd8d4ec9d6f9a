"""Choosing the fastest memory layout and precision whose gradients are the plain ones'.

Some kernels are silently wrong in one layout, as CUDA's padded average pooling is in channels-last
on torch 2.11. Rounding alone would swamp a comparison of whole deep networks, so each layer is
checked by itself: its output is swapped for noise on the way up, and its gradient on the way down.
"""

import logging
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from leaflab.models.anatomy import example_images, fixed_noise, watching
from leaflab.models.copying import copy_network
from leaflab.runtime import Runtime
from leaflab.sizes import Size, sides
from leaflab.training.accelerate.convolutions import OwnGradients, wants_own_gradients

log = logging.getLogger(__name__)
_TOLERANCE = 0.06  # Of a gradient's length. bf16 comes within a tenth of that.
_FEW = 0.04  # Of its values.
_FEWEST_VALUES = 32  # A sum over fewer can cancel to nothing by chance.
_SMALL_SIDE = 96


def checked_runtime(net: nn.Module, size: Size, runtime: Runtime) -> Runtime:
    """Return `runtime`, or the first plainer one under which `net` gets the right gradients."""
    contiguous = replace(runtime, layout=torch.contiguous_format)
    plain = replace(contiguous, precision="fp32")
    if runtime == plain:
        return plain
    net = copy_network(net).eval().requires_grad_()
    # oneDNN's bf16 gradient of a dilated convolution can be wrong at one size and right at another.
    dilated = any(isinstance(m, nn.Conv2d) and max(m.dilation) > 1 for m in net.modules())
    try:  # Small pictures run the same kernels sooner, in a network that takes them.
        tried: Size = size if dilated else min(*sides(size), _SMALL_SIDE)
        expected = _gradients(net, tried, plain)
    except Exception:
        expected = _gradients(net, tried := size, plain)
    for candidate in dict.fromkeys([runtime, contiguous]):
        try:
            wrong = _first_wrong(expected, _gradients(net, tried, candidate))
        except torch.OutOfMemoryError:
            raise
        except (RuntimeError, TypeError):  # As Tensor.view raises on channels-last maps.
            continue
        if wrong is None:
            return candidate
        layout = "plain" if candidate is contiguous else "channels-last"
        message = "The gradient at %s is wrong in %s with the %s layout here, so that is not used."
        log.warning(message, wrong, candidate.precision, layout)
    return plain


def _first_wrong(expected: dict[str, Tensor], found: dict[str, Tensor]) -> str | None:
    for name, gradient in expected.items():
        if gradient.numel() >= _FEWEST_VALUES and gradient.isfinite().all() and name in found:
            error = (found[name] - gradient).abs().nan_to_num(torch.inf) - 1e-6
            large = error.clamp(min=0).norm() > _TOLERANCE * gradient.norm()
            # Rounding alone moves a few values across an activation's kink.
            scale = gradient.abs() + gradient.abs().mean()
            if large and (error > _TOLERANCE * scale).float().mean() > _FEW:
                return name
    return None


def _gradients(net: nn.Module, size: Size, runtime: Runtime) -> dict[str, Tensor]:
    """Return the gradient at each layer's output, and at each weight."""
    found: dict[str, Tensor] = {}
    runtime.move(net).zero_grad()
    images = _noise(example_images(size).to(runtime.device), "images").requires_grad_()
    quick: AbstractContextManager[Any] = (
        OwnGradients() if wants_own_gradients(net, runtime) else nullcontext()
    )
    with torch.enable_grad(), _isolated_layers(net, found), quick:
        logits = runtime.run(net, _Swap.apply(images, "the input", found))
        if logits.requires_grad:
            logits.backward(_noise(logits, "logits"))
    # Not biases and norms, whose gradients are long sums that some kernels round as they go.
    weights = {k: p.grad for k, p in net.named_parameters() if p.grad is not None and p.ndim > 1}
    return found | {name: gradient.float().clone() for name, gradient in weights.items()}


@contextmanager
def _isolated_layers(net: nn.Module, found: dict[str, Tensor]) -> Iterator[None]:
    names = {
        layer: name
        for name, layer in net.named_modules()
        if not [*layer.children()] and not isinstance(layer, nn.Dropout | nn.Identity)
    }
    calls: list[str] = []

    def swap(layer: nn.Module, _inputs: object, output: Any) -> Any:
        if not isinstance(output, Tensor) or not output.requires_grad:
            return output
        calls.append(names[layer])
        return _Swap.apply(output, f"{names[layer]} (call {calls.count(names[layer])})", found)

    with watching(names, swap):
        yield


class _Swap(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, output: Tensor, name: str, found: dict[str, Tensor]) -> Tensor:
        ctx.name, ctx.found = name, found
        return _noise(output, name)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        ctx.found[ctx.name] = gradients[0].float().clone()
        return _noise(gradients[0], f"{ctx.name} gradient"), None, None


def _noise(like: Tensor, name: str) -> Tensor:
    """Return noise in the layout and type of `like`, in values that bf16 holds exactly."""
    values = fixed_noise(name, 10007).bfloat16().to(like.device)
    repeated = values.repeat(like.numel() // len(values) + 1)[: like.numel()]
    return torch.empty_like(like).copy_(repeated.view(like.shape))
