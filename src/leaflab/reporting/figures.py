"""Charts of scores and of training."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from leaflab.metrics import roc_curve
from leaflab.reporting.canvas import COLOURS, drawing
from leaflab.reporting.names import wrapped

_LARGEST_SIDE, _MOST_NUMBERED = 12, 45  # Inches; classes whose cells have room for a number.
_LONGEST_SLANTED, _MOST_WRAPPED = 16, 10  # Letters of a name; classes with room for two lines.


def draw_curves(path: Path, history: pd.DataFrame, best_step: int) -> None:
    """Draw the loss and each score of the history, among which is the one that chose the step."""
    measures = [name.removeprefix("val_") for name in history if name.startswith("val_")]
    # Stages differ greatly in length and cost, so each gets panels of its own.
    stages = dict(list(history.groupby("stage", sort=False)))
    lines, shares = math.ceil(len(measures) / 2), [1] * (len(stages) - 1) + [2]
    with drawing(path, 7.5, 2.8 * lines - 0.4) as figure:
        places = figure.add_gridspec(lines, 2, wspace=0.22, hspace=0.45)
        for place, measure in enumerate(measures):
            panels = places[place].subgridspec(1, len(stages), wspace=0.08, width_ratios=shares)
            row = panels.subplots(sharey="all", squeeze=False)[0]
            row[0].set_ylabel(measure.replace("_", " "))
            for axes, (stage, rows) in zip(row, stages.items(), strict=True):
                _draw_stage(axes, rows, measure, best_step)
                axes.set(xlabel="step", title=stage if len(stages) > 1 else "")
                axes.locator_params(
                    "x", nbins=4 if axes is row[-1] else 2, integer=True, min_n_ticks=1
                )
            if place == 1:
                row[-1].legend()


def _draw_stage(axes: Any, rows: pd.DataFrame, measure: str, best_step: int) -> None:
    marker = "." if len(rows) < 30 else ""
    for part, colour, line in (("train", COLOURS[0], "--"), ("val", COLOURS[1], "-")):
        if (column := f"{part}_{measure}") in rows:
            axes.plot(rows["step"], rows[column], line, color=colour, marker=marker, label=part)
    if best_step in rows["step"].to_numpy():
        axes.axvline(best_step, color="0.6", linewidth=0.8, linestyle=":", label="kept")


def draw_confusion(path: Path, counts: np.ndarray, classes: Sequence[str], shares: bool) -> None:
    """Draw counts, or with `shares` the percentages of each true class."""
    side = min(max(2.6, 0.27 * len(classes)), _LARGEST_SIDE)
    size = min(8, 72 * 0.55 * side / len(classes))  # Of names, in points.
    # Long names would dwarf the cells, so numbers stand for them below, and the rows are the key.
    numbered, names = max(map(len, classes)) > _LONGEST_SLANTED, [*classes]
    if len(classes) <= _MOST_WRAPPED:
        size = min(size, 7)
        names = [wrapped(name, 1.5, size) for name in classes]
    fractions = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    with drawing(path, side, side) as figure:
        axes = figure.add_subplot()
        axes.imshow(fractions, cmap="Blues", vmin=0, vmax=1, interpolation="none")
        if numbered:
            names = [f"{name} ({number})" for number, name in enumerate(names, 1)]
            axes.set_xticks(range(len(classes)), map(str, range(1, len(classes) + 1)), size=size)
        else:
            slanted: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
            axes.set_xticks(range(len(classes)), classes, size=size, **slanted)
        axes.set_yticks(range(len(classes)), names, size=size)
        axes.set(xlabel="Predicted (% of the true class)" if shares else "Predicted", ylabel="True")
        axes.spines[:].set_visible(True)
        for row in np.flatnonzero(~counts.any(axis=1)).tolist():
            axes.text((len(classes) - 1) / 2, row, "no photos", ha="center", va="center", size=6)
        for row, column in np.argwhere(counts) if len(classes) <= _MOST_NUMBERED else ():
            fraction = fractions[row, column]
            percent = "<1" if fraction <= 0.005 else f"{100 * fraction:.0f}"
            text = percent if shares else str(counts[row, column])
            colour, small = "white" if fraction > 0.5 else "black", 8 if len(classes) < 6 else 6
            axes.text(column, row, text, ha="center", va="center", color=colour, size=small)


def draw_roc(
    path: Path, labels: np.ndarray, probabilities: np.ndarray, aucs: Mapping[str, float | None]
) -> None:
    """Draw each class against the rest. Past seven classes, only the weakest seven are named."""
    scored = [(auc, k, name) for k, (name, auc) in enumerate(aucs.items()) if auc is not None]
    with drawing(path, 2.8, 2.8) as figure:
        axes = figure.add_subplot()
        axes.plot([0, 1], [0, 1], ":", color="0.6", linewidth=0.8)
        lines, names = [], []
        for rank, (auc, k, name) in enumerate(sorted(scored)):
            curve = roc_curve(labels == k, probabilities[:, k])
            if rank < len(COLOURS):
                lines += axes.plot(*curve, ("-", "--", "-.")[rank % 3], color=COLOURS[rank], lw=1.2)
                names.append(f"{name} ({auc:.3f})")
            else:
                axes.plot(*curve, color="0.8", linewidth=0.6, zorder=1)
        axes.set(xlabel="false positive rate", ylabel="true positive rate", aspect="equal")
        if lines:
            title = "AUC" if len(lines) == len(scored) else f"The {len(lines)} lowest AUCs"
            axes.legend(lines, names, title=title, loc="center left", bbox_to_anchor=(1, 0.5))


def draw_confidence(path: Path, reliability: np.ndarray, coverage: np.ndarray) -> None:
    """Draw accuracy against confidence, each dot as large as its photos, and against coverage."""
    counts, sure, accurate = reliability
    with drawing(path, 6.0, 2.5) as figure:
        left, right = figure.subplots(1, 2, gridspec_kw={"wspace": 0.3})
        left.plot([0, 1], [0, 1], ":", color="0.6", linewidth=0.8)
        left.scatter(sure, accurate, 6 + 200 * counts / counts.sum(), alpha=0.8, clip_on=False)
        left.set(xlabel="confidence", ylabel="accuracy", xlim=(0, 1.03), ylim=(0, 1.03))
        right.plot(*coverage)
        right.set(xlabel="share of photos answered", ylabel="accuracy on those", xlim=(0, 1))
        right.set_ylim(min(right.get_ylim()[0], 0.9), 1.01)


def draw_searches(path: Path, curves: Mapping[str, Sequence[tuple[int, float]]]) -> None:
    with drawing(path, 3.3, 2.4) as figure:
        axes = figure.add_subplot()
        for rank, (name, curve) in enumerate(curves.items()):
            line = ("-", "--", "-.")[rank % 3]
            axes.plot(*np.transpose(curve), line, color=COLOURS[rank], label=name)
        axes.set(xlabel="evaluations", ylabel="least training loss")
        axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))
