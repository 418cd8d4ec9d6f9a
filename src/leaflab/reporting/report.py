"""One self-contained page about a run or an evaluation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from leaflab.metrics.catalogue import Metric
from leaflab.reporting.canvas import marked
from leaflab.reporting.figures import draw_curves
from leaflab.reporting.pages import write_page
from leaflab.reporting.sections import Section
from leaflab.tasks import Task

_MISTAKES_SHOWN = 24


@dataclass(frozen=True)
class Report:
    title: str
    task: Task
    headline: str
    metrics: Sequence[Metric]
    scores: Mapping[str, Mapping[str, Any]]  # By part; "test" is the one that is shown in full.
    predictions: pd.DataFrame
    facts: Mapping[str, str]
    notes: Sequence[str]
    left_out: pd.DataFrame
    sections: Sequence[Section]
    findings: Sequence[str] = field(default_factory=list)
    split: pd.DataFrame | None = None
    history: pd.DataFrame | None = None
    best_step: int = 0
    mark: str = ""

    def _draw(self, figures: Path) -> None:
        if self.history is not None:
            draw_curves(figures / "curves", self.history, self.best_step)
        for section in self.sections:
            for name, draw in section.figures.items():
                draw(figures / name)

    def _counts(self) -> dict[str, dict[str, int]]:
        """Return the photos of each class in each part."""
        if self.split is None:
            return {}
        lines = self.task.counted_under(self.split)
        parts = self.split["split"][lines.index].to_numpy()
        return pd.crosstab(lines.array, parts, dropna=False).to_dict("index")

    def write(self, folder: Path) -> None:
        with marked(self.mark):
            self._draw(folder / "figures")
        wrong = self.task.mistakes(self.predictions)
        shown = wrong[:_MISTAKES_SHOWN]
        write_page(
            "report.html",
            folder,
            **vars(self),
            by_name={metric.name: metric for metric in self.metrics},
            mistakes=zip(shown["path"], shown["label"], self.task.captions(shown), strict=True),
            mistake_count=len(wrong),
            counts=self._counts(),
        )
