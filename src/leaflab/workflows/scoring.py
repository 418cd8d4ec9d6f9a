"""Scoring test photos, and the files that `train` and `evaluate` both leave."""

import logging
import platform
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

import leaflab
from leaflab.data.store import Store
from leaflab.data.tables import write_table
from leaflab.inference.predictor import Predictor
from leaflab.metrics import score
from leaflab.runtime import Runtime
from leaflab.workflows.outputs import finish, prediction_table
from leaflab.workflows.photos import Account

log = logging.getLogger(__name__)


def class_numbers(rows: pd.DataFrame, classes: Sequence[str]) -> np.ndarray:
    return pd.Index(classes).get_indexer(rows["label"])


def provenance(runtime: Runtime) -> dict[str, str]:
    libraries = {
        name: version(name) for name in ("torch", "torchvision", "timm", "numpy", "pillow")
    }
    return {
        "leaflab": leaflab.__version__,
        "python": platform.python_version(),
        **libraries,
        "device": str(runtime.device),
        "hardware": runtime.hardware(),
        "precision": runtime.precision,
    }


def score_and_finish(
    out: Path,
    predictor: Predictor,
    test: pd.DataFrame,
    store: Store,
    account: Account,
    scores: dict[str, Any],
    **report: Any,
) -> None:
    """Score `test`, whose index is its rows of `store`, and write all that is left to write."""
    classes = predictor.classes
    rows = tqdm(test.index, "testing", leave=False, disable=None)
    probabilities = predictor.probabilities(store.pixels[row] for row in rows)
    labels = class_numbers(test, classes)
    result = score(labels, probabilities, classes, test["group"].to_numpy())
    log.info(
        "Test accuracy %.1f%% (95%% interval %.1f to %.1f), macro F1 %.1f%%, on %d photos.",
        *(100 * x for x in (result["accuracy"], *result["accuracy_ci"], result["macro_f1"])),
        len(test),
        extra={"test_accuracy": result["accuracy"]},
    )
    known = {name: test[name].tolist() for name in ("path", "label")}
    predictions = prediction_table(known, probabilities, classes)
    write_table(predictions, out / "predictions.csv")
    write_table(account.left_out, out / "left_out.csv")
    scores = scores | {"test": result}

    from leaflab.reporting.report import Report  # matplotlib is slow to import.

    Report(
        classes=classes,
        scores=scores,
        predictions=predictions,
        labels=labels,
        probabilities=probabilities,
        notes=account.notes,
        left_out=account.left_out,
        **report,
    ).write(out)
    finish(out, scores)
    log.info("Report: %s", out / "report.html")
