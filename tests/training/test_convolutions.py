import copy

import pytest
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

from leaflab.runtime import choose_runtime
from leaflab.training.accelerate.convolutions import OwnGradients, wants_own_gradients


@pytest.mark.parametrize("layout", [torch.channels_last, torch.contiguous_format])
@pytest.mark.parametrize(
    ("options", "taken_over"),
    [
        ({"kernel_size": 7, "padding": 3}, True),
        ({"kernel_size": 5, "stride": 2, "padding": 2, "bias": False}, True),
        ({"kernel_size": 3, "stride": 2}, True),
        ({"kernel_size": (1, 5), "stride": (3, 2), "dilation": 2, "padding": (0, 1)}, True),
        ({"kernel_size": 5, "padding": 2, "padding_mode": "reflect"}, True),
        ({"kernel_size": 5, "padding": "same"}, False),
        ({"kernel_size": 5, "groups": 3}, False),
        ({"kernel_size": 3, "dilation": 2, "stride": 2, "groups": 1}, True),
    ],
)
def test_gradients_are_those_of_torch(options, taken_over, layout):
    torch.manual_seed(0)
    plain = nn.Conv2d(6, 6, **{"groups": 6} | options)
    ours, maps = copy.deepcopy(plain), torch.randn(3, 6, 13, 16).contiguous(memory_format=layout)
    maps.requires_grad_()
    with torch.autocast("cpu", torch.bfloat16), OwnGradients():
        output = ours(maps)
    assert ("_Convolution" in output.grad_fn.name()) == taken_over
    gradient = torch.randn(output.shape)
    found = torch.autograd.grad(output, [maps, *ours.parameters()], gradient.bfloat16())
    expected = torch.autograd.grad(plain(maps), [maps, *plain.parameters()], gradient)
    for own, right in zip(found, expected, strict=True):
        assert (own - right).norm() < 0.01 * right.norm()


def test_atr_lenets_dilated_layer_gets_the_right_gradient_in_channels_last():
    layer = nn.Conv2d(40, 40, 3, padding=2, dilation=2).to(memory_format=torch.channels_last)
    maps, gradient = torch.randn(2, 4, 64, 64, 40).permute(0, 1, 4, 2, 3)
    with torch.autocast("cpu", torch.bfloat16), OwnGradients():
        output = layer(maps)
    (found,) = torch.autograd.grad(output, layer.weight, gradient.bfloat16())
    (expected,) = torch.autograd.grad(layer(maps), layer.weight, gradient)
    assert (found - expected).norm() < 0.01 * expected.norm()


def test_only_a_network_with_such_a_layer_is_watched():
    assert wants_own_gradients(
        nn.Sequential(nn.Conv2d(4, 4, 3, groups=4)), choose_runtime("cpu", "bf16")
    )
    assert not wants_own_gradients(
        nn.Sequential(nn.Conv2d(4, 1, 3), nn.Conv2d(4, 4, 3, groups=2)),
        choose_runtime("cpu", "bf16"),
    )


def test_a_layer_that_is_recomputed_in_the_backward_pass_still_trains():
    layer, maps = nn.Conv2d(4, 4, 5, 2, groups=4), torch.randn(2, 4, 9, 9, requires_grad=True)
    with torch.autocast("cpu", torch.bfloat16), OwnGradients():
        outputs = layer(maps), checkpoint(layer, maps, use_reentrant=False)
    kept, recomputed = (torch.autograd.grad(each.sum(), [maps, layer.weight]) for each in outputs)
    torch.testing.assert_close(kept, recomputed)
