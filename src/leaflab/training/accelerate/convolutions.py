"""Gradients of two kinds of convolution, in bf16 on a processor, that go round oneDNN's kernels.

It has no fast kernel for a depthwise one past 3x3 or a stride of 1, and so those take up to half of
a MobileNet's or a ConvNeXt's step. Its channels-last kernel for the weights of a dilated one is
wrong at some sizes.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from leaflab.runtime import Runtime

Pair = tuple[int, int]
_COLOURS = 3


def wants_own_gradients(net: nn.Module, runtime: Runtime) -> bool:
    if runtime.device.type != "cpu" or runtime.precision != "bf16":
        return False
    layers = (layer for layer in net.modules() if isinstance(layer, nn.Conv2d))
    return any(_is_taken_over(m.weight, m.dilation, m.groups) for m in layers)


def _is_taken_over(weight: Tensor, dilation: tuple[int, ...], groups: int) -> bool:
    is_depthwise = groups == len(weight) > 1 and weight.shape[1] == 1
    # A layer that takes the photo's colours has a kernel of its own.
    return is_depthwise or (max(dilation) > 1 and weight.shape[1] > _COLOURS)


class OwnGradients(TorchFunctionMode):
    """Inside this, such convolutions take the gradients below. The network is not changed."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func is F.conv2d and len(args) == 7 and torch.is_autocast_enabled("cpu"):
            maps, weight, bias, *geometry, groups = args
            pairs = all(isinstance(each, tuple) and len(each) == 2 for each in geometry)
            if pairs and maps.ndim == 4 and _is_taken_over(weight, geometry[2], groups):
                rounded = (t if t is None else t.bfloat16() for t in (maps, weight, bias))
                return _Convolution.apply(*rounded, groups, *geometry)
        return func(*args, **(kwargs or {}))


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, maps: Tensor, weight: Tensor, bias: Tensor | None, groups: int, *geometry: Any
    ) -> Any:
        ctx.save_for_backward(maps, weight)
        ctx.groups, ctx.geometry = groups, geometry
        stride, padding, dilation = geometry
        return F.conv2d(maps, weight, bias, stride, padding, dilation, groups)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        (gradient,), (maps, weight) = gradients, ctx.saved_tensors
        is_depthwise, is_strided = weight.shape[1] == 1, ctx.geometry[0] != (1, 1)

        def by_torch(which: int, converted: Callable[[Tensor], Tensor] = Tensor.detach) -> Tensor:
            tensors = map(converted, (gradient, maps, weight))
            mask = [which == 0, which == 1, False]
            return torch.ops.aten.convolution_backward(
                *tensors, None, *ctx.geometry, False, (0, 0), ctx.groups, mask
            )[which]

        of_maps = of_weight = of_bias = None
        if ctx.needs_input_grad[0]:
            of_maps = by_torch(0, Tensor.float) if is_depthwise and is_strided else by_torch(0)
        if ctx.needs_input_grad[1] and not is_depthwise:
            of_weight = by_torch(1, Tensor.contiguous)
        elif ctx.needs_input_grad[1] and max(weight.shape[2:]) > 3:
            of_weight = _by_correlation(maps, gradient, weight.shape, *ctx.geometry)
        elif ctx.needs_input_grad[1]:
            of_weight = by_torch(1)
        if ctx.needs_input_grad[2]:
            of_bias = gradient.sum((0, 2, 3))
        return of_maps, of_weight, of_bias, None, None, None, None


def _by_correlation(
    maps: Tensor, gradient: Tensor, shape: torch.Size, stride: Pair, padding: Pair, dilation: Pair
) -> Tensor:
    """Return the weights' gradient as a forward pass, in which each map has its own kernel."""
    one_picture = maps.permute(2, 3, 0, 1).reshape(1, *maps.shape[2:], -1).permute(0, 3, 1, 2)
    kernels = gradient.flatten(0, 1)[:, None]
    each = F.conv2d(one_picture, kernels, None, dilation, padding, stride, len(kernels))
    return each[..., : shape[2], : shape[3]].reshape(len(maps), *shape).sum(dim=0)
