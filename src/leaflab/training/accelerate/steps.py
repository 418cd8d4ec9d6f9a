"""Making a stage's step quicker, in every way that is safe for it."""

import logging
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from leaflab.data.batches import Batch
from leaflab.errors import first_line
from leaflab.training.accelerate.capture import CapturedStep
from leaflab.training.accelerate.convolutions import OwnGradients, wants_own_gradients
from leaflab.training.step import Step

log = logging.getLogger(__name__)
IMAGES_THAT_REPAY_COMPILING = 500_000


def accelerated(step: Step, compile_on: Batch | None, may_record: bool) -> Callable[..., None]:
    """Return what to call in place of `step`.

    Args:
        step: The plain step. Its `forward` may be replaced.
        compile_on: A batch, if the step is to be compiled.
        may_record: False where Python decides anything in the step, which a graph would freeze.
    """
    compiled = may_record and compile_on is not None and _compile(step, compile_on)
    if not compiled and wants_own_gradients(step.net, step.runtime):
        step.forward = partial(_with_own_gradients, step.forward)
    on_cuda = step.runtime.device.type == "cuda"
    return CapturedStep(step, step.net) if may_record and on_cuda else step


def _with_own_gradients(forward: Callable[..., Any], *batch: Tensor) -> Any:
    with OwnGradients():
        return forward(*batch)


def _compile(step: Step, batch: Batch) -> bool:
    """Switch to compiled kernels, unless this network or this machine cannot make them."""
    compiled = torch.compile(step.forward, dynamic=False)
    statistics = [(buffer, buffer.clone()) for buffer in step.net.buffers()]
    try:
        compiled(*batch)[0].backward()
    except Exception as error:
        log.info("Training without torch.compile: %s", first_line(error))
        return False
    finally:
        for buffer, before in statistics:
            buffer.copy_(before)
    step.forward = compiled
    return True
