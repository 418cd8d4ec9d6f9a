"""The one training loop."""

import logging
import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from threading import Event
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from tqdm.auto import tqdm

from leaflab.data.batches import Feed
from leaflab.errors import Interrupted, LeaflabError
from leaflab.runtime import Runtime
from leaflab.training.checkpoints import Checkpoints, stop_requests
from leaflab.training.config import TrainConfig
from leaflab.training.distributed import Team
from leaflab.training.optimisers import Optimiser, rate_at
from leaflab.training.step import Objective, Step

log = logging.getLogger(__name__)
_STEPS_BETWEEN_CHECKS = 100
_IMAGES_THAT_REPAY_COMPILING = 500_000


@dataclass(frozen=True)
class Stage:
    """A stretch of training with one optimiser. `module` is the network, or its head alone."""

    name: str
    config: TrainConfig
    module: nn.Module
    parameters: Sequence[nn.Parameter]
    frozen: Sequence[nn.Module]
    feeds: Callable[
        [], tuple[Feed, Feed]
    ]  # Train and val; made only if the stage still has to run.
    depths: Mapping[nn.Parameter, float] = field(default_factory=dict)


@dataclass
class Progress:
    """All that a checkpoint holds besides the weights and the optimiser."""

    stage: int = 0
    step: int = 0  # Within the stage.
    evaluated_at: int = 0
    steps_before: int = 0
    stale: int = 0  # Evaluations since the best one.
    seconds: float = 0.0
    history: list[dict[str, Any]] = field(default_factory=list)
    best: dict[str, Any] = field(default_factory=dict)
    best_weights: dict[str, Tensor] = field(default_factory=dict)
    best_logits: Tensor = field(default_factory=lambda: torch.empty(0))


@dataclass
class Trainer:
    net: nn.Module
    objective: Objective
    runtime: Runtime
    seed: int
    checkpoints: Checkpoints
    team: Team = field(default_factory=Team)
    on_evaluation: Callable[[list[dict[str, Any]]], None] = lambda history: None
    progress: Progress = field(default_factory=Progress)

    def fit(self, stages: Sequence[Stage]) -> Progress:
        """Train, carrying on from any checkpoint, and leave the best weights in the network."""
        saved = self.checkpoints.load()
        if saved:
            self.net.load_state_dict(saved["weights"])
            self.progress = Progress(**saved["progress"])
            log.info("Resuming from step %d.", self.progress.steps_before + self.progress.step)
        progress = self.progress
        self._started = time.monotonic() - progress.seconds
        for stage in stages[progress.stage :]:
            train, val = stage.feeds()
            with _training_only(self.net, stage.parameters), stop_requests() as stop:
                self._run_stage(stage, train, val, saved, stop)
            saved = None
            progress.stage, progress.steps_before = progress.stage + 1, progress.history[-1]["step"]
            progress.step = progress.evaluated_at = progress.stale = 0
        self.checkpoints.wait()
        self.net.eval().load_state_dict(progress.best_weights)
        return progress

    def _run_stage(
        self, stage: Stage, train: Feed, val: Feed, saved: dict[str, Any] | None, stop: Event
    ) -> None:
        config, progress = stage.config, self.progress
        batch_size = min(config.batch_size, len(train)) // self.team.size * self.team.size
        per_epoch = math.ceil(len(train) / batch_size)
        steps, between = config.total_steps(per_epoch), config.steps_between_evaluations(per_epoch)
        step = self._prepare(stage, train, batch_size, steps, saved)
        bar = tqdm(
            None,
            stage.name,
            steps,
            False,
            initial=progress.step,
            disable=None if self.team.leads else True,
        )
        self._lap = time.monotonic(), progress.step
        with bar:
            while not self._stage_is_over(config, steps):
                epoch, start = divmod(progress.step, per_epoch)
                for batch in train.epoch(self.seed, epoch, batch_size, start, self.team.share):
                    rate = rate_at(config, progress.step, steps)
                    step.optimiser.set_rate(rate)
                    self._seed_dropout()
                    step.run(*batch)
                    progress.step += 1
                    bar.update()
                    evaluated = progress.step % between == 0 or progress.step == steps
                    if evaluated:
                        row = self._evaluate(
                            stage, step, val, progress.step / per_epoch, rate, batch_size
                        )
                        bar.set_postfix_str(
                            f"val accuracy {row['val_accuracy']:.1%}", refresh=False
                        )
                    elif step.totals.is_cpu or progress.step % _STEPS_BETWEEN_CHECKS == 0:
                        self._require_finite(step.totals[0].item(), config)
                    self._save_if_due(step, evaluated, stop)
                    if self._stage_is_over(config, steps):
                        break

    def _stage_is_over(self, config: TrainConfig, steps: int) -> bool:
        return self.progress.step >= steps or self.progress.stale >= (config.patience or math.inf)

    def _prepare(
        self, stage: Stage, train: Feed, batch_size: int, steps: int, saved: dict[str, Any] | None
    ) -> Step:
        optimiser = Optimiser(stage.config, stage.parameters, stage.depths)
        step = Step(
            self.team.wrap(stage.module), train.inputs, self.objective, optimiser, self.runtime
        )
        if saved:
            optimiser.restore(saved["optimiser"])
            step.totals.copy_(saved["totals"])
            step.scaler.load_state_dict(saved["scaler"])
        _set_training_mode(stage)
        on_cuda = self.runtime.device.type == "cuda"
        long = on_cuda and steps * batch_size >= _IMAGES_THAT_REPAY_COMPILING
        wanted = long if stage.config.compile is None else stage.config.compile
        if wanted and stage.module is self.net and self.team.size == 1:
            step.compile(*next(train.epoch(self.seed, 0, batch_size)))
        if on_cuda and self.team.size == 1:
            step.capture()
        return step

    def _seed_dropout(self) -> None:
        # Seeding each step means that no generator's state has to be saved.
        seed = hash((self.seed, self.progress.stage, self.progress.step, self.team.rank)) % 2**63
        torch.default_generator.manual_seed(seed)
        if self.runtime.device.type == "cuda":
            torch.cuda.default_generators[self.runtime.device.index].manual_seed(seed)

    def _evaluate(
        self, stage: Stage, step: Step, val: Feed, epoch: float, rate: float, batch_size: int
    ) -> dict[str, Any]:
        progress = self.progress
        steps = progress.step - progress.evaluated_at
        loss, accuracy = (self.team.total(step.totals) / (self.team.size * steps)).tolist()
        since, first_step = self._lap
        speed = (progress.step - first_step) * batch_size / (time.monotonic() - since)
        logits, labels = self._validation_logits(stage, val), torch.as_tensor(val.labels)
        row: dict[str, Any] = {
            "stage": stage.name,
            "step": progress.steps_before + progress.step,
            "epoch": epoch,
            "train_loss": loss,
            "train_accuracy": accuracy,
            "val_loss": F.cross_entropy(logits, labels).item(),
            "val_accuracy": (logits.argmax(dim=1) == labels).double().mean().item(),
            "lr": rate,
            "seconds": time.monotonic() - self._started,
            "images_per_second": speed,
        }
        self._require_finite(loss + row["val_loss"], stage.config)
        step.totals.zero_()
        progress.history.append(row)
        progress.evaluated_at, progress.stale = progress.step, progress.stale + 1
        if stage.config.keep == "last" or not progress.best or _merit(row) > _merit(progress.best):
            progress.best, progress.best_logits, progress.stale = row, logits, 0
            self._keep_best_weights(stage)
        log.debug("Evaluated: %s", row, extra={"evaluation": row})
        self.on_evaluation(progress.history)
        self._lap = time.monotonic(), progress.step
        return row

    @torch.no_grad()
    def _validation_logits(self, stage: Stage, val: Feed) -> Tensor:
        self.team.follow_leader(stage.module.buffers())
        stage.module.eval()
        # Every process scores whole batches, so that each sample gets the same answer as alone.
        size = self.runtime.scoring_batch if val.normalise else len(val)
        scored = []
        for index, (inputs, count) in enumerate(val.in_order(size)):
            if index % self.team.size == self.team.rank or not index:
                output = self.runtime.run(stage.module, inputs)
            scored.append(output[:count] * (index % self.team.size == self.team.rank))
        _set_training_mode(stage)
        return self.team.total(torch.cat(scored)).cpu()

    def _keep_best_weights(self, stage: Stage) -> None:
        best = self.progress.best_weights
        if not best or stage.module is self.net:
            best.update({name: tensor.clone() for name, tensor in self.net.state_dict().items()})
            return
        prefix = next(name for name, module in self.net.named_modules() if module is stage.module)
        best.update({k: v.clone() for k, v in stage.module.state_dict(prefix=f"{prefix}.").items()})

    def _require_finite(self, loss: float, config: TrainConfig) -> None:
        if not math.isfinite(loss):
            raise LeaflabError(
                f"The loss became {loss} by step {self.progress.step}. Lower train.lr from "
                f"{config.lr:g}, add train.warmup=0.1, or set precision=fp32, with a new out."
            )

    def _save_if_due(self, step: Step, evaluated: bool, stop: Event) -> None:
        stopping = stop.is_set()
        if self.team.size > 1:
            stopping = bool(self.team.total(step.totals.new_tensor(stopping)))
        if not stopping and not self.checkpoints.due(evaluated):
            return
        self.progress.seconds = time.monotonic() - self._started
        self.checkpoints.save(
            {
                "progress": vars(self.progress),
                "weights": self.net.state_dict(),
                "optimiser": step.optimiser.state(),
                "scaler": step.scaler.state_dict(),
                "totals": step.totals,
            }
        )
        if stopping:
            self.checkpoints.wait()
            raise Interrupted(f"Stopped and saved at step {self.progress.step}.")


def _merit(row: dict[str, Any]) -> tuple[float, float]:
    return row["val_accuracy"], -row["val_loss"]


def _set_training_mode(stage: Stage) -> None:
    stage.module.train()
    for layer in stage.frozen:
        layer.training = False  # Not eval(), which would reach its unfrozen children.


@contextmanager
def _training_only(net: nn.Module, parameters: Sequence[nn.Parameter]) -> Iterator[None]:
    resting = {parameter for parameter in net.parameters() if parameter.requires_grad} - {
        *parameters
    }
    for parameter in resting:
        parameter.requires_grad_(False)
    try:
        yield
    finally:
        net.zero_grad()
        for parameter in resting:
            parameter.requires_grad_(True)
