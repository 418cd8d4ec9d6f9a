"""What a model costs: guessed before a job, and measured after it."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import torch
from torch import nn

from leaflab.data.tables import read_written_table
from leaflab.models.anatomy import count_macs, count_parameters
from leaflab.models.registry import resolve
from leaflab.runtime import Runtime
from leaflab.studies.workspace import Entry
from leaflab.training.config import TrainConfig
from leaflab.workflows.run import Run

_OVERHEAD, _DETECTOR_SECONDS, _SECONDS_TO_DESCRIBE = 3.0, 40.0, 0.004
_EFFICIENCY = 0.5  # Of whole networks, against one large convolution.


def measure_costs(run: Run) -> dict[str, Any]:
    """Latency is for one decoded photo at a time, through the whole predictor."""
    predictor = run.predictor.on(replace(run.predictor.runtime, batch=1))
    photo = next(predictor.decoded(run.predictions["path"][:1].tolist(), []))
    costs: dict[str, Any] = {
        "latency_ms": 1e3 * _median_seconds(lambda: predictor.answers([photo]))
    }
    costs["megabytes"] = (
        sum(tensor.nbytes for tensor in predictor.scorer.weights().values()) / 2**20
    )
    if isinstance(net := run.model, nn.Module):
        costs |= {"parameters": count_parameters(net), "macs": count_macs(net, predictor.size)}
    return costs | {
        "hardware": predictor.runtime.hardware(),
        "precision": predictor.runtime.precision,
    }


def expected_seconds(entry: Entry, split: Path, runtime: Runtime) -> float:
    parts, settings = read_written_table(split, 4)["split"], entry.settings
    config, size, model = (
        TrainConfig(**settings["train"]),
        settings["data"]["size"],
        settings["model"],
    )
    fixed = _OVERHEAD + _DETECTOR_SECONDS * settings["detector"]["enabled"]
    try:
        with torch.device("meta"):
            net = resolve(entry.model or model["name"]).build(2, size, options=model["options"])
        macs = count_macs(net.to("meta"), size)
    except Exception:  # A classical model, or a network that needs real numbers to run.
        return fixed + _SECONDS_TO_DESCRIBE * len(parts)
    training = (parts == "train").sum()
    samples = config.total_steps(math.ceil(training / config.batch_size)) * config.batch_size
    cached = config.freeze == "trunk" and config.views
    passes = config.views * training if cached else 3.2 * samples
    passes += len(parts) if config.head_steps else len(parts) - training
    return fixed + passes * macs / (_EFFICIENCY * _macs_per_second(runtime))


@cache
@torch.no_grad()
def _macs_per_second(runtime: Runtime) -> float:
    layer = nn.Conv2d(128, 128, 3, padding=1).to(runtime.device)
    maps = torch.ones(runtime.scoring_batch, 128, 56, 56, device=runtime.device)
    seconds = _median_seconds(lambda: runtime.run(layer, maps)[0, 0].item())
    return maps.numel() * 128 * 9 / seconds


def _median_seconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(7):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return sorted(times[2:])[2]  # The first calls pick kernels.
