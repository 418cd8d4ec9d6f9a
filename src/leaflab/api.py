"""The commands as Python functions. Keywords are the command line's settings.

A setting goes by its last name (`epochs=20`), or in a dict for its section (`train={"lr": 1e-4}`).
"""

from __future__ import annotations

import logging
import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from leaflab.settings.compose import compose
from leaflab.settings.schema import EvaluateSettings, PredictSettings, RunSettings, TrainSettings

if TYPE_CHECKING:
    import pandas as pd

    from leaflab.data.reading import PathLike
    from leaflab.models.registry import Model
    from leaflab.workflows.run import Run


def train(
    data: PathLike | Mapping[str, Any] | None = None, model: Model | None = None, **settings: Any
) -> Run:
    """Train on the photos at `data`, score once on the test part, and return the finished run.

    `model` is a name, a factory or an `nn.Module`, which is copied. The default is our best recipe.
    """
    return train_with(settings | _data_settings(data), model)


def train_with(settings: dict[str, Any], model: Model | None = None) -> Run:
    _show_messages()
    if model is not None:
        settings["model"] = model if isinstance(model, str | Mapping) else _name_of(model)
    config = compose(TrainSettings, settings)

    from leaflab.models.registry import resolve
    from leaflab.workflows.train import train

    spec = resolve(model if callable(model) else config.model.name)
    pretrained = config.model.pretrained
    if pretrained is None:
        pretrained = bool(spec.weights) and not hasattr(model, "state_dict")
    if not pretrained:
        config = compose(TrainSettings, settings, pretrained=False)
    config.model.pretrained = pretrained
    return train(config, spec)


def evaluate(
    run: Run | PathLike,
    data: PathLike | Mapping[str, Any] | None = None,
    model: Model | None = None,
    **settings: Any,
) -> Run:
    """Score `run` on labelled photos, leaving out those that it has seen."""
    _show_messages()
    settings |= _data_settings(data)
    config = compose(EvaluateSettings, {**settings, "run": _path_of(run)})

    from leaflab.workflows.evaluate import evaluate

    return evaluate(config, _loaded(run, model, config, settings))


def predict(
    run: Run | PathLike,
    images: PathLike | Iterable[PathLike],
    model: Model | None = None,
    **settings: Any,
) -> pd.DataFrame:
    """Return path, predicted class, confidence and each class's probability. `out` saves them."""
    _show_messages()
    listed = images if isinstance(images, str | os.PathLike | None) else list(images)
    config = compose(PredictSettings, {**settings, "run": _path_of(run), "images": listed})

    from leaflab.workflows.predict import predict

    return predict(config, _loaded(run, model, config, settings))


def load(
    run: PathLike, model: Model | None = None, device: str = "auto", precision: str = "auto"
) -> Run:
    """Open a run's folder or its model file. `model` is needed for a user's own architecture."""
    config = RunSettings(device, precision, run=os.fspath(run))

    from leaflab.workflows.run import load_run

    return load_run(config.run, model, config.device, config.precision)


def _data_settings(data: PathLike | Mapping[str, Any] | None) -> dict[str, Any]:
    return {} if data is None else {"data" if isinstance(data, Mapping) else "data.path": data}


def _path_of(run: Run | PathLike) -> PathLike:
    return run if isinstance(run, str | os.PathLike) else run.path


def _loaded(
    run: Run | PathLike, model: Model | None, config: RunSettings, given: Mapping[str, Any]
) -> Run:
    if isinstance(run, str | os.PathLike):
        return load(run, model, config.device, config.precision)
    return (
        run.on(config.device, config.precision) if given.keys() & {"device", "precision"} else run
    )


def _name_of(model: object) -> str:
    return getattr(model, "__name__", type(model).__name__)


def _show_messages() -> None:
    """Print progress and warnings, unless the user has set logging up."""
    logger = logging.getLogger("leaflab")
    if not logger.level:
        logger.setLevel(logging.INFO)
    if not logger.hasHandlers():
        logger.addHandler(logging.StreamHandler())
        logger.propagate = False
