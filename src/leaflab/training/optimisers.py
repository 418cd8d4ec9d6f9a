"""Optimisers and rate schedules, with the rates in a tensor that a captured step can read."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adam import adam
from torch.optim.rmsprop import rmsprop
from torch.optim.sgd import sgd

from leaflab.training.config import TrainConfig

_MOMENTS = {
    "adam": ("exp_avg", "exp_avg_sq"),
    "adamw": ("exp_avg", "exp_avg_sq"),
    "sgd": ("momentum_buffer",),
    "rmsprop": ("square_avg",),
}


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
    """torch's fused updates, in which deeper layers take smaller steps.

    It calls their functions, since making any `torch.optim` object imports the compiler, for as
    long as torch itself takes to import. `param_groups` and `step` are what GradScaler asks for.
    """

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
        self._config, self._device = config, parameters[0].device
        self._scales = torch.tensor([scale for scale, _ in members], device=self._device)
        self._rates = self._scales * config.lr
        self.param_groups: list[dict[str, Any]] = [
            {"params": group, "weight_decay": decay, "lr": rate}
            for ((_, decay), group), rate in zip(members.items(), self._rates, strict=True)
        ]
        self._fused = self._device.type in ("cuda", "cpu")
        self._step_supports_amp_scaling = self._fused and config.optimizer != "rmsprop"
        self._state = {
            parameter: {name: torch.zeros_like(parameter) for name in _MOMENTS[config.optimizer]}
            | {"step": torch.zeros((), device=self._device if self._fused else "cpu")}
            for group in members.values()
            for parameter in group
        }

    def set_rate(self, rate: float) -> None:
        torch.mul(self._scales, rate, out=self._rates)

    def zero_grad(self) -> None:
        for parameter in self._state:
            parameter.grad = None

    @torch.no_grad()
    def step(self) -> None:
        for group in self.param_groups:
            if used := [parameter for parameter in group["params"] if parameter.grad is not None]:
                self._update(used, lr=group["lr"], weight_decay=group["weight_decay"])

    def _update(self, used: list[Any], **options: Any) -> None:
        kind, momentum = self._config.optimizer, self._config.momentum
        *moments, steps = ([self._state[p][name] for p in used] for name in self._state[used[0]])
        tensors: list[Any] = [used, [parameter.grad for parameter in used], *moments]
        on_cuda = self._device.type == "cuda"
        options["maximize"] = False
        if self._step_supports_amp_scaling:
            options |= {name: getattr(self, name, None) for name in ("grad_scale", "found_inf")}
            options["fused"] = True
        if kind == "sgd":
            options |= {"momentum": momentum, "dampening": 0, "nesterov": False}
            sgd(*tensors, **options)
        elif kind == "rmsprop":
            options |= {"alpha": 0.99, "momentum": 0, "centered": False, "eps": 1e-8}
            options |= {"foreach": on_cuda, "capturable": on_cuda}
            tensors += [[], [], steps]
            rmsprop(*tensors, **options)
        else:
            options |= {"beta1": momentum, "beta2": 0.999, "amsgrad": False, "eps": 1e-8}
            options |= {"decoupled_weight_decay": kind == "adamw", "capturable": on_cuda}
            tensors += [[], steps]
            adam(*tensors, **options)

    def state(self) -> dict[int, dict[str, Tensor]]:
        return dict(enumerate(self._state.values()))

    def restore(self, state: dict[int, dict[str, Tensor]]) -> None:
        own = self.state()
        for index, saved in state.items():
            for name, value in saved.items():
                own[index][name].copy_(value)
