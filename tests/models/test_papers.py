import pytest
import torch
from torch import nn

from leaflab.models import EVGG16, AlexNetInceptionV4, ATRLeNet, SEAlexNet, VGNet, create_model
from leaflab.models.anatomy import count_macs, count_parameters
from leaflab.models.blocks import conv_relu


def shapes_only(build, **options):
    with torch.device("meta"):
        return build(**options).eval()


@pytest.mark.parametrize(
    ("network", "size", "parameters", "giga_macs"),
    [
        (VGNet, 224, 14_720_329, 15.35),
        (SEAlexNet, 224, 1_538_437, 2.534),
        (AlexNetInceptionV4, 227, 15_863_668, 3.745),
        (EVGG16, 224, 14_718_277, 15.35),
        (ATRLeNet, 256, 10_314_444, 0.98),
    ],
)
def test_size_and_cost(network, size, parameters, giga_macs):
    net = shapes_only(network)
    assert count_parameters(net) == parameters
    assert count_macs(net, size) / 1e9 == pytest.approx(giga_macs, abs=0.005)


@pytest.mark.parametrize(
    ("step", "parameters"),
    [
        ("alexnet", 58_301_829),
        ("pooled", 3_751_237),
        ("dilated", 3_412_645),
        ("multiscale", 2_791_717),
        ("shortcut", 1_496_997),
        ("attention", 1_538_437),
    ],
)
def test_each_step_of_the_ablation(step, parameters):
    net = shapes_only(SEAlexNet, step=step)
    assert count_parameters(net) == parameters
    assert net(torch.empty(2, 3, 224, 224, device="meta")).shape == (2, 5)


@pytest.mark.parametrize(
    ("network", "size", "channels", "sides"),
    [
        (SEAlexNet, 224, [48, 48, 128, 128, 128, 256, 256], [214, 106, 106, 106, 52, 26, 26]),
        (
            AlexNetInceptionV4,
            227,
            [48, 384, 384, 1024, 1024, 1536, 1536],
            [221, 25, 25, 12, 12, 5, 5],
        ),
        (ATRLeNet, 256, [40, 40, 80, 20], [128, 64, 64, 32]),
    ],
)
def test_stage_shapes(network, size, channels, sides):
    maps = torch.empty(1, 3, size, size, device="meta")
    for stage, width, side in zip(shapes_only(network).features, channels, sides, strict=True):
        maps = stage(maps)
        assert maps.shape[1:] == (width, side, side)


@pytest.mark.parametrize("network", [VGNet, EVGG16])
def test_the_vgg_trunk_computes_what_torchvisions_does(network):
    from torchvision.models.vgg import cfgs, make_layers

    ours, theirs, images = network().features, make_layers(cfgs["D"]), torch.randn(1, 3, 32, 32)
    theirs.load_state_dict(ours.state_dict())
    torch.testing.assert_close(ours(images), theirs(images))


def test_vgnet_trains_5641_parameters():
    assert count_parameters(shapes_only(VGNet).head) == 5641


def test_zfnet():
    assert count_parameters(shapes_only(lambda: create_model("zfnet", 4))) == 58_276_996


def test_pooling_before_relu_changes_no_gradient():
    conv, pool, relu = conv_relu(3, 4, 3, nn.MaxPool2d(2))
    images = torch.randn(2, 3, 8, 8)
    ours, usual = relu(pool(conv(images))), pool(relu(conv(images)))
    gradients = [torch.autograd.grad(y.square().sum(), conv.weight)[0] for y in (ours, usual)]
    torch.testing.assert_close(*gradients)


def test_vgnets_condensed_features_train_the_head_as_the_full_maps_do():
    maps = torch.rand(4, 512, 7, 7) ** 3
    net = VGNet().train()
    torch.testing.assert_close(net.head(net.condense(maps)), net.head(maps), atol=1e-5, rtol=1e-4)
