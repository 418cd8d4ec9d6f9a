"""What a run produces: a model that goes from files to probabilities, and saves and loads."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from torch import nn
from tqdm.auto import tqdm

from leaflab.data.augment import Normalise
from leaflab.data.batches import padded
from leaflab.data.images import in_threads, read_for_size, stretch
from leaflab.errors import LeaflabError, UnreadableImageError, first_line
from leaflab.inference.folding import fold_batch_norms, store_weights_as
from leaflab.models.anatomy import example_images
from leaflab.models.model_file import Description, ModelFile, read_model_file
from leaflab.models.registry import Model, published_spec, registered_spec, resolve
from leaflab.runtime import Runtime, keeping_freed_memory

log = logging.getLogger(__name__)


class Predictor:
    def __init__(
        self, net: nn.Module, description: Description, fingerprints: np.ndarray, runtime: Runtime
    ) -> None:
        self.net, self.description, self.fingerprints = net.eval(), description, fingerprints
        self.classes, self.size = description.classes, description.preprocessing.size
        self.runtime = runtime

    @classmethod
    def load(cls, path: Path, runtime: Runtime, model: Model | None = None) -> "Predictor":
        """Read a model file. A user's own architecture is `model`, or must be registered."""
        file = read_model_file(path)
        saved = file.description
        by_name = registered_spec if saved.from_user else published_spec
        spec = by_name(saved.model) if model is None else resolve(model)
        if not spec:
            raise LeaflabError(
                f'{path} holds weights for "{saved.model}", whose code is not in the file. Pass '
                f"model=my_nets.py:{saved.model} (in Python, the factory), or register it first."
            )
        net = spec.build(len(saved.classes), saved.preprocessing.size, options=saved.options)
        try:
            net.load_state_dict(file.weights)
        except RuntimeError as error:
            cause = " ".join(str(error).split()[5:])[:200] or first_line(error)
            raise LeaflabError(f"{path} does not fit {spec.name}: {cause}") from None
        return cls(net, saved, file.fingerprints, runtime)

    def save(self, path: Path) -> None:
        ModelFile(self.description, self.net.state_dict(), self.fingerprints).write(path)

    @cached_property
    def _fast(self) -> tuple[nn.Module, Runtime]:
        # Checked on the CPU, so that whether layers are merged does not depend on the device.
        images = example_images(self.size, count=1)
        net = fold_batch_norms(self.net.cpu(), images)
        runtime = self.runtime.adopt(net, images)
        store_weights_as(net, runtime.dtype)
        return net, runtime

    @torch.no_grad()
    def probabilities(self, photos: Iterable[np.ndarray]) -> np.ndarray:
        """Score photos that are already at `size`. None's answer depends on the others."""
        net, runtime = self._fast
        settings = self.description.preprocessing
        normalise = Normalise(settings.mean, settings.std, runtime.device)
        remaining = iter(photos)
        results = [torch.empty(0, len(self.classes), device=runtime.device)]
        with keeping_freed_memory():
            while batch := list(islice(remaining, runtime.scoring_batch)):
                pixels = torch.from_numpy(np.stack(batch)).to(runtime.device, non_blocking=True)
                logits = runtime.run(net, normalise(padded(pixels, runtime.scoring_batch)))
                results.append(logits[: len(batch)].softmax(dim=1))
        return torch.cat(results).cpu().numpy()

    def predict_files(self, paths: Sequence[str]) -> tuple[list[str], np.ndarray]:
        """Return the readable paths and their probabilities. Decoding runs ahead of the network."""
        readable: list[str] = []

        def photos() -> Iterator[np.ndarray]:
            decoded = in_threads(
                lambda path: stretch(read_for_size(path, self.size), self.size), paths
            )
            for path, photo in zip(
                tqdm(paths, "predicting", leave=False, disable=None), decoded, strict=True
            ):
                if isinstance(photo, UnreadableImageError):
                    log.warning("Skipped %s.", photo)
                else:
                    readable.append(path)
                    yield photo

        return readable, self.probabilities(photos())
