"""The saved model: one safetensors file, with all else that a prediction needs in its metadata."""

import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from leaflab.errors import LeaflabError, first_line
from leaflab.files import whole_file

FORMAT_VERSION = 1
FILE_NAME = "model.safetensors"
_FINGERPRINTS, _DETECTOR = "leaflab.fingerprints", "leaflab.detector."
_EXAMPLES, _LIMIT = "leaflab.familiar.examples", "leaflab.familiar.limit"


@dataclass(frozen=True)
class Preprocessing:
    size: int
    mean: list[float]
    std: list[float]
    resize: str
    filter: dict[str, Any] | None = None
    detector: dict[str, Any] | None = None


@dataclass(frozen=True)
class Description:
    model: str
    from_user: bool
    options: dict[str, Any]
    classes: list[str]
    preprocessing: Preprocessing
    temperature: float = 1.0


@dataclass(frozen=True)
class ModelFile:
    description: Description
    weights: dict[str, Tensor]
    fingerprints: np.ndarray  # Of every photo that these weights learned from or were chosen on.
    detector: dict[str, np.ndarray]
    familiar: tuple[np.ndarray, float]  # Features of training photos, and the limit of distance.

    def write(self, path: Path) -> None:
        facts = {"format_version": FORMAT_VERSION, **asdict(self.description)}
        metadata = {k: v if k == "model" else json.dumps(v) for k, v in facts.items()}
        tensors = {
            name: tensor.to("cpu", memory_format=torch.contiguous_format, copy=True)
            for name, tensor in self.weights.items()
        }
        tensors[_FINGERPRINTS] = torch.from_numpy(self.fingerprints.view(np.uint8))
        tensors[_EXAMPLES], tensors[_LIMIT] = map(torch.tensor, self.familiar)
        tensors |= {_DETECTOR + k: torch.tensor(v).contiguous() for k, v in self.detector.items()}
        with whole_file(path) as scratch:
            scratch.write_bytes(save(tensors, metadata | {"checksum": _checksum(tensors)}))


def model_path(run: Path) -> Path:
    """Return the model file of a run's folder, or the path itself if it is a file."""
    if run.is_dir() and not (run / FILE_NAME).is_file():
        raise LeaflabError(
            f"{run} has no {FILE_NAME}. Give the folder of a finished run; "
            "an unfinished one carries on when its train command is repeated."
        )
    return run / FILE_NAME if run.is_dir() else run


def read_safetensors(path: Path, weights: bool = True) -> tuple[dict[str, Tensor], dict[str, str]]:
    try:
        with safe_open(path, "pt") as file:
            names = file.keys() if weights else []
            return {name: file.get_tensor(name) for name in names}, file.metadata() or {}
    except SafetensorError as error:
        raise LeaflabError(f"{path} is damaged, or not a safetensors file ({error}).") from None


def read_description(path: Path) -> Description | None:
    """Return what a model file says of itself, or None for plain weights."""
    metadata = read_safetensors(path, weights=False)[1]
    if not {"format_version", "model"} <= metadata.keys():
        return None
    with _whole(path):
        if int(metadata["format_version"]) > FORMAT_VERSION:
            raise LeaflabError(
                f"{path} has format {metadata['format_version']}, newer than this leaflab's "
                f"{FORMAT_VERSION}. Upgrade leaflab."
            )
        names = (field.name for field in fields(Description))
        facts: dict[str, Any] = {
            k: metadata[k] if k == "model" else json.loads(metadata[k]) for k in names
        }
        facts["preprocessing"] = Preprocessing(**facts["preprocessing"])
        return Description(**facts)


def read_model_file(path: Path) -> ModelFile:
    if not (description := read_description(path)):
        raise LeaflabError(f"{path} was not saved by leaflab. Use it as model.pretrained instead.")
    tensors, metadata = read_safetensors(path)
    with _whole(path):
        if _checksum(tensors) != metadata["checksum"]:
            raise LeaflabError(f"{path} is damaged: its weights fail their checksum.")
        fingerprints = tensors.pop(_FINGERPRINTS).numpy()
        familiar = tensors.pop(_EXAMPLES).numpy(), tensors.pop(_LIMIT).item()
    of_detector = [name for name in tensors if name.startswith(_DETECTOR)]
    detector = {name.removeprefix(_DETECTOR): tensors.pop(name).numpy() for name in of_detector}
    return ModelFile(description, tensors, fingerprints, detector, familiar)


def _checksum(tensors: dict[str, Tensor]) -> str:
    total = 0
    for name in sorted(tensors):
        total = zlib.crc32(tensors[name].flatten().view(torch.uint8).numpy().data, total)
    return str(total)


@contextmanager
def _whole(path: Path) -> Iterator[None]:
    try:
        yield
    except (KeyError, TypeError, ValueError) as error:
        raise LeaflabError(f"{path} is damaged: {first_line(error)} in its metadata.") from None
