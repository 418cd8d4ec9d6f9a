"""What leaflab knows of a model: how to build it, its input, and where its weights are."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from torch import nn

from leaflab.errors import LeaflabError, first_line

Factory = Callable[..., nn.Module]
IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)


@dataclass(frozen=True)
class ModelSpec:
    """`factory` takes the number of classes, and `size` and `pretrained` if it names them."""

    name: str
    factory: Factory
    size: int = 224
    mean: tuple[float, ...] = IMAGENET_MEAN
    std: tuple[float, ...] = IMAGENET_STD
    weights: str | None = None  # Where `pretrained=True` takes them from.
    paper: str = ""
    paper_classes: int = 4
    from_user: bool = False

    def build(
        self,
        num_classes: int,
        size: int | None = None,
        pretrained: bool = False,
        options: Mapping[str, Any] | None = None,
    ) -> nn.Module:
        if pretrained and not self.weights:
            raise LeaflabError(
                f"{self.name} has no published weights. Set model.pretrained to false, "
                "or to a weights file or an earlier run."
            )
        offered = {"size": size or self.size, "pretrained": pretrained}
        named = inspect.signature(self.factory).parameters
        arguments = {name: value for name, value in offered.items() if name in named}
        try:
            if "num_classes" in named:
                net = self.factory(num_classes=num_classes, **arguments, **(options or {}))
            else:
                net = self.factory(num_classes, **arguments, **(options or {}))
        except LeaflabError:
            raise
        except Exception as error:
            raise LeaflabError(
                f"{self.name} cannot be built with num_classes={num_classes}"
                f"{f' and {dict(options)}' if options else ''}: {first_line(error)}"
            ) from error
        if not isinstance(net, nn.Module):
            raise LeaflabError(f"{self.name} must return an nn.Module, not {type(net).__name__}.")
        return net
