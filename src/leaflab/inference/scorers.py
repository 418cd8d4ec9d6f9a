"""The last step of a predictor: from batches of photos, as bytes, to class probabilities."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from leaflab.data.augment import Normalise
from leaflab.data.batches import padded
from leaflab.errors import LeaflabError, first_line
from leaflab.inference.folding import fold_batch_norms, store_weights_as
from leaflab.models.anatomy import example_images
from leaflab.models.model_file import ModelFile, Preprocessing
from leaflab.models.registry import CLASSICAL, Model, published_spec, registered_spec, resolve
from leaflab.runtime import Runtime, keeping_freed_memory

if TYPE_CHECKING:
    from leaflab.classical.model import ClassicalModel


class Scorer(Protocol):
    @property
    def model(self) -> "nn.Module | ClassicalModel": ...

    def probabilities(self, batches: Iterable[np.ndarray]) -> np.ndarray:
        """No photo's answer depends on the others."""

    def weights(self) -> dict[str, Tensor]: ...


@dataclass
class NetworkScorer:
    model: nn.Module
    preprocessing: Preprocessing
    runtime: Runtime

    @cached_property
    def _fast(self) -> tuple[nn.Module, Runtime]:
        # Checked on the CPU, so that whether layers are merged does not depend on the device.
        images = example_images(self.preprocessing.size, count=1)
        net = fold_batch_norms(self.model.cpu(), images)
        runtime = self.runtime.adopt(net, images)
        store_weights_as(net, runtime.dtype)
        return net, runtime

    @torch.no_grad()
    def probabilities(self, batches: Iterable[np.ndarray]) -> np.ndarray:
        net, runtime = self._fast
        normalise = Normalise(self.preprocessing.mean, self.preprocessing.std, runtime.device)
        results = []
        with keeping_freed_memory():
            for batch in batches:
                pixels = torch.from_numpy(batch).to(runtime.device, non_blocking=True)
                for piece in pixels.split(runtime.scoring_batch):
                    logits = runtime.run(net, normalise(padded(piece, runtime.scoring_batch)))
                    results.append(logits[: len(piece)].softmax(dim=1))
        return torch.cat(results).cpu().numpy()

    def weights(self) -> dict[str, Tensor]:
        return self.model.state_dict()


@dataclass
class ClassicalScorer:
    model: "ClassicalModel"

    def probabilities(self, batches: Iterable[np.ndarray]) -> np.ndarray:
        return self.model.probabilities(batches)

    def weights(self) -> dict[str, Tensor]:
        return {name: torch.tensor(values) for name, values in self.model.arrays.items()}


def restore_scorer(file: ModelFile, runtime: Runtime, model: Model | None = None) -> Scorer:
    """Rebuild what a file describes. A user's own architecture is `model`, or is registered."""
    saved = file.description
    if saved.model in CLASSICAL and not saved.from_user:
        from leaflab.classical.model import ClassicalModel

        arrays = {name: values.numpy() for name, values in file.weights.items()}
        return ClassicalScorer(ClassicalModel(saved.model, arrays))
    by_name = registered_spec if saved.from_user else published_spec
    spec = by_name(saved.model) if model is None else resolve(model)
    if not spec:
        raise LeaflabError(
            f'The run holds weights for "{saved.model}", whose code is not in its file. Pass '
            f"model=my_nets.py:{saved.model} (in Python, the factory), or register it first."
        )
    net = spec.build(len(saved.classes), saved.preprocessing.size, options=saved.options)
    try:
        net.load_state_dict(file.weights)
    except RuntimeError as error:
        cause = " ".join(str(error).split()[5:])[:200] or first_line(error)
        raise LeaflabError(f"The run's weights do not fit {spec.name}: {cause}") from None
    return NetworkScorer(net.eval(), saved.preprocessing, runtime)
