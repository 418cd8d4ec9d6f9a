"""The contract: a trunk of features, then a head that gives logits."""

from torch import Tensor, nn


class Classifier(nn.Module):
    """A network in two parts, so that the trunk can be loaded, frozen and cached alone."""

    def __init__(self, features: nn.Module, head: nn.Module) -> None:
        super().__init__()
        self.features = features
        self.head = head

    def forward(self, images: Tensor) -> Tensor:
        return self.head(self.features(images))

    def condense(self, maps: Tensor) -> Tensor:
        """Return the smallest stand-in for the trunk's output that the head cannot tell from it."""
        return maps.mean((2, 3), keepdim=True) if isinstance(self.head, PooledHead) else maps


class GlobalAveragePool(nn.Module):
    def forward(self, maps: Tensor) -> Tensor:
        return maps.mean((2, 3))


class PooledHead(nn.Sequential):
    """Global average pooling, any `between` layers, and a linear layer."""

    def __init__(self, channels: int, num_classes: int, *between: nn.Module) -> None:
        super().__init__(GlobalAveragePool(), *between, nn.Linear(channels, num_classes))
