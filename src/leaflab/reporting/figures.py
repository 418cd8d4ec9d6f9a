"""Figures for the report and for papers: column-sized, colour-blind safe, as PNG and PDF."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from leaflab.metrics import roc_curve

# Okabe and Ito's palette, without its yellow.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_STYLE = {
    "font.size": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # Publishers refuse the default, Type 3.
    "text.parse_math": False,  # A "$" in a class name is text.
    "text.usetex": False,
}


@contextmanager
def _drawing(path: Path, width: float, height: float) -> Iterator[Figure]:
    """Yield a figure, then save it under both suffixes. Whatever sticks out enlarges the page."""
    with mpl.rc_context(), warnings.catch_warnings():
        mpl.rcParams.update(_STYLE)  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(width, height), dpi=200)
        yield figure
        page = figure.get_tightbbox().padded(0.05)
        for suffix in (".png", ".pdf"):
            figure.savefig(path.with_suffix(suffix), bbox_inches=page)


def draw_curves(path: Path, history: pd.DataFrame, best_step: int) -> None:
    # Stages differ greatly in length and cost, so each gets panels of its own.
    stages = dict(list(history.groupby("stage", sort=False)))
    with _drawing(path, 7.5, 2.4) as figure:
        halves = figure.add_gridspec(1, 2, wspace=0.22)
        for half, measure in enumerate(("loss", "accuracy")):
            shares = [1] * (len(stages) - 1) + [2]
            panels = halves[half].subgridspec(1, len(stages), wspace=0.08, width_ratios=shares)
            row = panels.subplots(sharey="all", squeeze=False)[0]
            row[0].set_ylabel(measure)
            for axes, (stage, rows) in zip(row, stages.items(), strict=True):
                marker = "." if len(rows) < 30 else ""
                for part, colour, line in (("train", COLOURS[0], "--"), ("val", COLOURS[1], "-")):
                    values = rows[f"{part}_{measure}"]
                    axes.plot(rows["step"], values, line, color=colour, marker=marker, label=part)
                if best_step in rows["step"].to_numpy():
                    axes.axvline(best_step, color="0.6", linewidth=0.8, linestyle=":", label="kept")
                axes.set(xlabel="step", title=stage if len(stages) > 1 else "")
                axes.locator_params("x", nbins=4 if axes is row[-1] else 2, integer=True)
        row[-1].legend()


def draw_confusion(path: Path, counts: np.ndarray, classes: Sequence[str], shares: bool) -> None:
    """Draw counts, or with `shares` the percentages of each true class."""
    side = max(2.6, 0.27 * len(classes))
    fractions = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    with _drawing(path, side, side) as figure:
        axes = figure.add_subplot()
        axes.imshow(fractions, cmap="Blues", vmin=0, vmax=1, interpolation="none")
        axes.set_xticks(
            range(len(classes)), classes, rotation=40, ha="right", rotation_mode="anchor"
        )
        axes.set_yticks(range(len(classes)), classes)
        axes.set(xlabel="predicted (% of the true class)" if shares else "predicted", ylabel="true")
        axes.spines[:].set_visible(True)
        for row, column in np.argwhere(counts):
            fraction = fractions[row, column]
            text = f"{100 * fraction:.0f}" if shares else str(counts[row, column])
            colour, size = "white" if fraction > 0.5 else "black", 8 if len(classes) < 9 else 6
            axes.text(column, row, text, ha="center", va="center", color=colour, size=size)


def draw_roc(
    path: Path, labels: np.ndarray, probabilities: np.ndarray, aucs: Mapping[str, float | None]
) -> None:
    """Draw each class against the rest. Past seven classes, only the weakest seven are named."""
    scored = [(auc, k, name) for k, (name, auc) in enumerate(aucs.items()) if auc is not None]
    with _drawing(path, 2.8, 2.8) as figure:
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
