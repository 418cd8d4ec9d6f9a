"""Telling a picture that is unlike the training photos, by its distance to the nearest of them."""

from dataclasses import dataclass, field

import numpy as np

_FAMILIAR_SHARE = 0.97  # Of the validation photos.


@dataclass(frozen=True)
class Familiarity:
    """Until it is fitted, every picture is familiar."""

    examples: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    limit: float = np.inf

    @classmethod
    def fit(cls, train: np.ndarray, val: np.ndarray) -> "Familiarity":
        examples = _polar(train).astype(np.float16)
        distances = cls(examples).distances(val)
        return cls(examples, float(np.quantile(distances, _FAMILIAR_SHARE, method="higher")))

    def distances(self, features: np.ndarray) -> np.ndarray:
        if not len(self.examples):
            return np.zeros(len(features))
        own, examples = _polar(features), self.examples.astype(np.float32)
        # Not @, whose threads would compete with the network's.
        products = np.einsum("pk,ek->pe", own, examples)
        return (own**2).sum(axis=1) + ((examples**2).sum(axis=1) - 2 * products).min(axis=1)


def _polar(features: np.ndarray) -> np.ndarray:
    """Return directions and log lengths. Plain distances would call any faint answer familiar."""
    length = np.linalg.norm(features, axis=1, keepdims=True) + 1e-6
    return np.hstack([features / length, np.log(length)], dtype=np.float32)
