"""One self-contained page about a run or an evaluation."""

import base64
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from leaflab.data.images import read_image
from leaflab.errors import UnreadableImageError
from leaflab.files import whole_file
from leaflab.reporting.figures import draw_confusion, draw_curves, draw_roc

_MISTAKES_SHOWN = 24
_PICTURE_SIDE = 240


@dataclass(frozen=True)
class Report:
    title: str
    classes: Sequence[str]
    scores: Mapping[str, Mapping[str, Any]]  # By part; "test" is the one that is shown in full.
    predictions: pd.DataFrame
    labels: np.ndarray
    probabilities: np.ndarray
    facts: Mapping[str, str]
    notes: Sequence[str]
    left_out: pd.DataFrame
    findings: Sequence[str] = field(default_factory=list)
    split: pd.DataFrame | None = None
    history: pd.DataFrame | None = None
    best_step: int = 0

    def write(self, folder: Path) -> None:
        figures = folder / "figures"
        figures.mkdir(exist_ok=True)
        test = self.scores["test"]
        confusion = np.array(test["confusion"])
        draw_confusion(figures / "confusion", confusion, self.classes, shares=False)
        draw_confusion(figures / "confusion_percent", confusion, self.classes, shares=True)
        aucs = {name: scores["auc"] for name, scores in test["per_class"].items()}
        draw_roc(figures / "roc", self.labels, self.probabilities, aucs)
        if self.history is not None:
            draw_curves(figures / "curves", self.history, self.best_step)

        wrong = self.predictions[self.predictions["label"] != self.predictions["predicted"]]
        counts = (
            None if self.split is None else pd.crosstab(self.split["label"], self.split["split"])
        )
        pages = Environment(
            loader=PackageLoader("leaflab.reporting", ""),
            autoescape=True,
            undefined=StrictUndefined,
        )
        page = pages.get_template("report.html").render(
            vars(self),
            figure=lambda name: _embedded("png", (figures / f"{name}.png").read_bytes()),
            picture=_picture,
            file_name=lambda path: Path(path).name,
            mistakes=wrong.nlargest(_MISTAKES_SHOWN, "confidence").iloc[:, :4].to_dict("records"),
            mistake_count=len(wrong),
            counts=None if counts is None else counts.to_dict("index"),
        )
        with whole_file(folder / "report.html") as scratch:
            scratch.write_text(page, encoding="utf-8", errors="replace")


def _embedded(kind: str, data: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"


def _picture(path: str) -> str:
    try:
        photo = read_image(path, at_least=_PICTURE_SIDE)
    except UnreadableImageError:  # Moved during training; that must not cost the run its report.
        return ""
    photo.thumbnail((_PICTURE_SIDE, _PICTURE_SIDE))
    photo.save(data := io.BytesIO(), "JPEG", quality=85)
    return _embedded("jpeg", data.getvalue())
