"""Telling a picture that is unlike the training photos, by its distance to the nearest of them."""

from dataclasses import dataclass, field

import numpy as np

_FAMILIAR_SHARE = 0.97  # Of the validation photos.


@dataclass(frozen=True)
class Familiarity:
    """Until it is fitted, every picture is familiar."""

    examples: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))  # Of length 1.
    limit: float = np.inf

    @classmethod
    def fit(cls, train: np.ndarray, val: np.ndarray) -> "Familiarity":
        examples = _unit(train).astype(np.float16)
        distances = cls(examples).distances(val)
        return cls(examples, float(np.quantile(distances, _FAMILIAR_SHARE, method="higher")))

    def distances(self, features: np.ndarray) -> np.ndarray:
        if not len(self.examples):
            return np.zeros(len(features))
        # Not @, whose threads would compete with the network's.
        cosines = np.einsum("pk,ek->pe", _unit(features), self.examples.astype(np.float32))
        return 1 - cosines.max(axis=1)


def _unit(features: np.ndarray) -> np.ndarray:
    return (features / (np.linalg.norm(features, axis=1, keepdims=True) + 1e-12)).astype(np.float32)
