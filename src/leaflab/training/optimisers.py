"""Optimisers and rate schedules, with the rates in a tensor that a captured step can read."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

import torch
from torch import nn, optim

from leaflab.training.config import TrainConfig


def rate_at(config: TrainConfig, step: int, steps: int) -> float:
    """Return the learning rate for `step`, counted from 0, of `steps`."""
    warmup = int(config.warmup * steps)
    if step < warmup:
        return config.lr * (step + 1) / warmup
    if config.schedule == "exponential":
        return config.lr * config.decay_rate ** ((step - warmup) / config.decay_steps)
    if config.schedule == "cosine":
        return config.lr * (1 + math.cos(math.pi * (step - warmup) / (steps - warmup))) / 2
    return config.lr


class Optimiser:
    """A fused torch optimiser in which deeper layers take smaller steps."""

    def __init__(
        self,
        config: TrainConfig,
        parameters: Sequence[nn.Parameter],
        depths: Mapping[nn.Parameter, float],
    ) -> None:
        members = defaultdict(list)
        for parameter in parameters:
            # AdamW's usual practice spares biases and norms. The papers' coupled decay does not.
            spared = config.optimizer == "adamw" and parameter.ndim < 2
            scale = config.layer_decay ** depths.get(parameter, 0)
            members[scale, 0 if spared else config.weight_decay].append(parameter)
        device = parameters[0].device
        self._scales = torch.tensor([scale for scale, _ in members], device=device)
        self._rates = self._scales * config.lr
        groups = [
            {"params": group, "weight_decay": decay, "lr": rate}
            for ((_, decay), group), rate in zip(members.items(), self._rates, strict=True)
        ]
        on_cuda = device.type == "cuda"
        fused = on_cuda or device.type == "cpu"
        self.inner: optim.Optimizer
        if config.optimizer == "sgd":
            self.inner = optim.SGD(groups, momentum=config.momentum, fused=fused)
        elif config.optimizer == "rmsprop":
            self.inner = optim.RMSprop(groups, foreach=on_cuda, capturable=on_cuda)
        else:
            kind = optim.AdamW if config.optimizer == "adamw" else optim.Adam
            self.inner = kind(
                groups, betas=(config.momentum, 0.999), fused=fused, capturable=on_cuda
            )

    def set_rate(self, rate: float) -> None:
        torch.mul(self._scales, rate, out=self._rates)

    def state(self) -> dict[int, dict[str, torch.Tensor]]:
        return self.inner.state_dict()["state"]

    def restore(self, state: dict[int, dict[str, torch.Tensor]]) -> None:
        groups = self.inner.state_dict()["param_groups"]
        self.inner.load_state_dict({"state": state, "param_groups": groups})
        for group, rate in zip(self.inner.param_groups, self._rates, strict=True):
            group["lr"] = rate  # Loading made copies of the rates.
        for parameter, moments in self.inner.state.items():
            for name, value in moments.items():
                if value.shape == parameter.shape:  # Fused kernels need one layout throughout.
                    moments[name] = torch.empty_like(parameter).copy_(value)
