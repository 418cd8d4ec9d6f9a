"""Settings for training. `configs/train/` holds the recipes."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from leaflab.errors import require, require_choice


@dataclass
class TrainConfig:
    epochs: int | None = None
    steps: int | None = None
    min_epochs: int = 0
    batch_size: int = 32
    optimizer: str = "adam"
    lr: float = 1e-3
    momentum: float = 0.9
    weight_decay: float = 0.0
    schedule: str = "constant"
    warmup: float = 0.0
    decay_rate: float = 0.8
    decay_steps: int = 1000
    layer_decay: float = 1.0
    l2: float = 0.0
    l2_samples: int | None = None
    label_smoothing: float = 0.0
    class_weights: Any = None
    freeze: Any = "none"
    views: int = 1
    head_steps: int = 0
    head_lr: float = 3e-3
    eval_every: int | float | None = None
    patience: int | None = None
    keep: str = "best"
    compile: bool | None = None
    tensorboard: bool = False

    def __post_init__(self) -> None:
        require_choice("train.optimizer", self.optimizer, ("adam", "adamw", "sgd", "rmsprop"))
        require_choice("train.schedule", self.schedule, ("constant", "exponential", "cosine"))
        require_choice("train.keep", self.keep, ("best", "last"))
        self._require(
            "epochs steps batch_size lr head_lr decay_rate decay_steps layer_decay l2_samples "
            "eval_every patience",
            lambda value: 0 < value < float("inf"),
            "above 0",
        )
        self._require("min_epochs weight_decay l2 views head_steps", lambda v: v >= 0, "0 or more")
        self._require("momentum warmup label_smoothing", lambda v: 0 <= v < 1, "from 0 to below 1")
        if isinstance(self.freeze, int | float):
            require(0 <= self.freeze <= 1, "train.freeze", self.freeze, "a share from 0 to 1")
        weights = self.class_weights
        by_name = isinstance(weights, dict) and all(
            isinstance(weight, int | float) and weight > 0 for weight in weights.values()
        )
        known = weights in (None, "balanced") or by_name
        require(known, "train.class_weights", weights, "balanced, or {class: positive weight}")

    def _require(self, names: str, holds: Callable[[float], bool], expected: str) -> None:
        for name in names.split():
            value = getattr(self, name)
            require(value is None or holds(value), f"train.{name}", value, expected)

    def steps_between_evaluations(self, steps_per_epoch: int) -> int:
        """Below 1, `eval_every` is a share of an epoch."""
        every = self.eval_every or steps_per_epoch
        return math.ceil(every if every >= 1 else every * steps_per_epoch)

    def total_steps(self, steps_per_epoch: int) -> int:
        """With both `epochs` and `steps`, the shorter holds, but `min_epochs` at least."""
        budgets = (self.epochs and self.epochs * steps_per_epoch, self.steps)
        return max(
            min(filter(None, budgets), default=steps_per_epoch), self.min_epochs * steps_per_epoch
        )


@dataclass
class SwarmConfig:
    """Swarms that search near the trained last layer. Validation picks among them and none."""

    methods: list[str] = field(default_factory=list)
    population: int = 30
    evaluations: int = 3000
    radius: float = 1.0  # In standard deviations of the layer's weights.

    def __post_init__(self) -> None:
        for method in self.methods:
            require_choice("swarm.methods", method, ("pso", "afso", "eafso", "cso", "wsso"))
        require(self.population > 1, "swarm.population", self.population, "2 or more")
        require(self.evaluations > 0, "swarm.evaluations", self.evaluations, "above 0")
        require(self.radius > 0, "swarm.radius", self.radius, "above 0")
