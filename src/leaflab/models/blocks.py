"""Layers that several networks share."""

import torch
from torch import Tensor, nn


class ConvBNReLU(nn.Sequential):
    """Convolution, BatchNorm and ReLU. The padding keeps the size unless it is given."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel_size: int,
        stride: int = 1,
        padding: int | None = None,
        dilation: int = 1,
        bias: bool = True,
    ) -> None:
        padding = dilation * (kernel_size // 2) if padding is None else padding
        conv = nn.Conv2d(inputs, outputs, kernel_size, stride, padding, dilation, bias=bias)
        super().__init__(conv, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class Concat(nn.ModuleList):
    """Parallel branches, joined along the channels."""

    def forward(self, maps: Tensor) -> Tensor:
        return torch.cat([branch(maps) for branch in self], dim=1)


def conv_relu(
    inputs: int,
    outputs: int,
    kernel_size: int,
    pool: nn.Module | None = None,
    stride: int = 1,
    padding: int | None = None,
    dilation: int = 1,
) -> list[nn.Module]:
    """Return a convolution, any max-pooling, and ReLU.

    Pooling before ReLU gives the same values and gradients as after it, on a quarter of the data.
    """
    padding = dilation * (kernel_size // 2) if padding is None else padding
    conv = nn.Conv2d(inputs, outputs, kernel_size, stride, padding, dilation)
    return [conv, pool, nn.ReLU()] if pool else [conv, nn.ReLU(inplace=True)]


def vgg16_trunk() -> nn.Sequential:
    """Return VGG16's 13 convolutions, numbered as in the published ImageNet weights."""
    stages = ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3))
    layers: list[nn.Module] = []
    inputs = 3
    for width, depth in stages:
        for _ in range(depth - 1):
            layers += conv_relu(inputs, width, 3)
            inputs = width
        layers += conv_relu(width, width, 3, nn.MaxPool2d(2))
    trunk = nn.Sequential(*layers)
    for layer in trunk:
        if isinstance(layer, nn.Conv2d) and layer.bias is not None:
            # With the default scale, the signal dies out in 13 layers without normalisation.
            nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
            nn.init.zeros_(layer.bias)
    return trunk


def alexnet_tail() -> list[nn.Module]:
    """Return the three 3x3 convolutions that end AlexNet and ZFNet, with a 6x6 output."""
    return [
        *conv_relu(256, 384, 3),
        *conv_relu(384, 384, 3),
        *conv_relu(384, 256, 3, nn.MaxPool2d(3, stride=2)),
        nn.AdaptiveAvgPool2d(6),
    ]


def alexnet_head(num_classes: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Flatten(),
        nn.Dropout(0.5),
        nn.Linear(256 * 6 * 6, 4096),
        nn.ReLU(inplace=True),
        nn.Dropout(0.5),
        nn.Linear(4096, 4096),
        nn.ReLU(inplace=True),
        nn.Linear(4096, num_classes),
    )
