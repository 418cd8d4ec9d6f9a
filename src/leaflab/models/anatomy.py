"""Finding the parts of any network by watching it run."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from leaflab.models.base import Classifier

WEIGHTED = (nn.Linear, nn.Conv2d)


@contextmanager
def watching(
    modules: Iterable[nn.Module], seen: Callable[[Any, tuple[Tensor, ...], Tensor], None]
) -> Iterator[None]:
    with ExitStack() as hooks:
        for module in modules:
            hooks.enter_context(module.register_forward_hook(seen))
        yield


def example_images(size: int, device: torch.device | str = "cpu", count: int = 2) -> Tensor:
    generator = torch.Generator().manual_seed(0)
    return torch.randn(count, 3, size, size, generator=generator, device="cpu").to(device)


@dataclass(frozen=True)
class Anatomy:
    """`head` is what trains when the trunk is frozen; `last` is the layer that gives the logits.

    If the network is `separable`, its output is `head` applied to `trunk_output`, and nothing else.
    """

    net: nn.Module
    head: nn.Module
    last: nn.Module
    separable: bool

    def trunk_output(self, images: Tensor) -> Tensor:
        if self.head is getattr(self.net, "head", None) and isinstance(self.net, Classifier):
            return self.net.condense(self.net.features(images))
        inputs: list[Tensor] = []
        with watching([self.head], lambda _, given, __: inputs.append(given[0])):
            self.net(images)
        return inputs[-1]

    def trunk_layers(self) -> list[nn.Module]:
        """Return the modules outside the head that hold weights or statistics, input first."""
        in_head = set(self.head.modules())
        return [
            module
            for module in self.net.modules()
            if module not in in_head and [*module.parameters(False), *module.buffers(False)]
        ]


def dissect(net: nn.Module, images: Tensor) -> Anatomy:
    """Run `net` once, and leave it in evaluation mode."""
    calls: list[tuple[nn.Module, Tensor]] = []
    owners = [module for module in net.modules() if [*module.parameters(recurse=False)]]
    with torch.no_grad(), watching(owners, lambda layer, _, output: calls.append((layer, output))):
        logits = net.eval()(images)
    weighted = [call for call in calls if isinstance(call[0], WEIGHTED)]
    last, output = (weighted or calls or [(net, logits)])[-1]
    plain = type(net).forward is Classifier.forward
    if isinstance(net, Classifier) and plain and [*net.head.parameters()]:
        return Anatomy(net, net.head, last, separable=True)
    once = [layer for layer, _ in calls].count(last) == 1
    return Anatomy(
        net, last, last, bool(weighted) and once and torch.equal(output.flatten(1), logits)
    )


def count_parameters(net: nn.Module) -> int:
    return sum(parameter.numel() for parameter in net.parameters())


def count_macs(net: nn.Module, size: int) -> int:
    """Count the multiply-adds of convolutions and linear layers for one image."""
    macs: list[int] = []

    def count(layer: nn.Linear | nn.Conv2d, _: tuple[Tensor, ...], output: Tensor) -> None:
        macs.append(output.numel() * layer.weight[0].numel())

    layers = (module for module in net.modules() if isinstance(module, WEIGHTED))
    with torch.no_grad(), watching(layers, count):
        net.eval()(example_images(size, next(net.parameters()).device, count=1))
    return sum(macs)
