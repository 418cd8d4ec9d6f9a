"""A study's figures of scores and of training, and those that a paper's file names by kind."""

import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from leaflab.data.photos import Photo
from leaflab.inference.explainer import Explainer
from leaflab.metrics import Metric
from leaflab.reporting import figures, pictures
from leaflab.reporting.charts import DISTINCT_COLOURS, Curve, Panel, draw_estimates, draw_panels
from leaflab.reporting.grids import Tile, draw_grid, heat_picture, heat_title
from leaflab.reporting.tables import Estimate, heading
from leaflab.runs.history import read_history
from leaflab.studies.findings import Findings
from leaflab.studies.results import Result
from leaflab.studies.trained import Trained
from leaflab.studies.writeup.by_task import SingleLabelExhibits, samples_figure
from leaflab.studies.writeup.document import Figure
from leaflab.studies.writeup.wording import Names, score


def estimates(results: Mapping[str, Result], names: Names, metric: Metric) -> dict[str, Estimate]:
    cells = {names.model(label): score(result, metric) for label, result in results.items()}
    return {name: cell for name, cell in cells.items() if isinstance(cell, Estimate)}


def scores_figure(
    results: Mapping[str, Result], names: Names, metric: Metric, name: str, caption: str
) -> list[Figure]:
    found, axis = estimates(results, names, metric), f"Test {heading(metric, in_sentence=True)}"
    return (
        [Figure.of(name, caption, draw_estimates, series={"": found}, axis=axis)] if found else []
    )


def curves_figure(
    results: Mapping[str, Result],
    names: Names,
    metric: Metric,
    name: str,
    caption: str,
    by: str = "epoch",
    part: str = "Validation",
) -> list[Figure]:
    """Validation by epoch or step: each network's mean over all its runs, and their range."""
    networks = {label: result for label, result in results.items() if result.is_network}
    measures = {
        "val_loss": (f"{part} loss", 1),
        f"val_{metric.name}": (
            f"{part} {heading(metric, in_sentence=True)}",
            100 if metric.percent else 1,
        ),
    }
    ranks = {label: names.rank(label) for label in networks}
    if max(ranks.values(), default=0) >= DISTINCT_COLOURS:  # The study's own would repeat.
        ranks = {label: place for place, label in enumerate(networks)}
    panels = [
        Panel(
            x=by.capitalize(),
            y=title,
            curves=[
                _curve(result, (by, column), scale, names.model(label), ranks[label])
                for label, result in networks.items()
            ],
        )
        for column, (title, scale) in measures.items()
    ]
    return [Figure.of(name, caption, draw_panels, panels=panels, bands=True)] if networks else []


def _curve(result: Result, columns: tuple[str, str], scale: float, name: str, rank: int) -> Curve:
    """The end of a first stage is epoch 0. A run that stopped sooner keeps its last value."""
    (by, column), runs = columns, []
    for history in result.histories:
        first, last = history[history["stage"] != "train"], history[history["stage"] == "train"]
        runs.append(pd.concat([first[-1:].assign(epoch=0.0), last]))
    places = max(runs, key=lambda run: run[by].iloc[-1])[by].to_numpy()
    values = scale * np.array([np.interp(places, run[by], run[column]) for run in runs])
    return Curve(
        name=name,
        rank=rank,
        x=places.tolist(),
        y=values.mean(axis=0).tolist(),
        low=values.min(axis=0).tolist(),
        high=values.max(axis=0).tolist(),
    )


@dataclass(frozen=True)
class Subject:
    """What a figure in a paper's file is of. Most kinds show only the first result."""

    findings: Findings
    exhibits: SingleLabelExhibits
    results: Mapping[str, Result]
    validates_on_test: bool

    @property
    def first(self) -> Result:
        return next(iter(self.results.values()))


Drawing = Callable[[Path, Subject], None]


def _accuracies(path: Path, subject: Subject) -> None:
    names, metric = subject.exhibits.names, subject.findings.headline
    for figure in scores_figure(subject.results, names, metric, "", ""):
        figure.draw(path)


def _histories(path: Path, subject: Subject) -> None:
    names, metric = subject.exhibits.names, subject.findings.headline
    part = "Test" if subject.validates_on_test else "Validation"
    # By step, since copies lengthen an epoch.
    for figure in curves_figure(subject.results, names, metric, "", "", by="step", part=part):
        figure.draw(path)


def _confusion(shares: bool) -> Drawing:
    return lambda path, subject: subject.exhibits.confusion(subject.first, shares)(path)


def _roc(path: Path, subject: Subject) -> None:
    result, names = subject.first, subject.exhibits.names
    aucs = {names.label(name): own["auc"] for name, own in result.scores["per_class"].items()}
    figures.draw_roc(path, result.task.targets(result.predictions), result.probabilities, aucs)


def _examples(result: Result) -> tuple[list[Photo], list[str]]:
    """Return a few test photos of each class, from the first job, and their classes."""
    own = result.predictions
    first = own[(own["seed"] == own["seed"][0]) & (own["fold"] == 0)]
    chosen = first.groupby("label").head(max(8 // len(result.classes), 1)).sort_values("label")[:24]
    return [*map(Photo, chosen["path"])], chosen["label"].tolist()


def _explainer(subject: Subject) -> Explainer:
    trained, result = Trained.of(subject.findings, {}, "auto", "auto"), subject.first
    return Explainer(trained.run(result.entry.label, result.runs[0]).predictor)


def _samples(path: Path, subject: Subject) -> None:
    samples_figure("", "", subject.first.predictions, subject.exhibits).draw(path)


def _heat_maps(path: Path, subject: Subject) -> None:
    photos, labels = _examples(subject.first)
    tiles = [
        Tile(heat_picture(each.picture, each.heat), subject.exhibits.names.label(label))
        for each, label in zip(_explainer(subject).explained(photos, labels), labels, strict=True)
    ]
    columns = 4 if len(tiles) < 13 else 6
    rows = [tiles[start : start + columns] for start in range(0, len(tiles), columns)]
    draw_grid(path, rows, scale=heat_title("the true class"))


def _feature_maps(colours: str) -> Drawing:
    def draw(path: Path, subject: Subject) -> None:
        maps = _explainer(subject).feature_maps(_examples(subject.first)[0][0])
        pictures.draw_feature_maps(path, maps, colours)

    return draw


def _curves(path: Path, subject: Subject) -> None:
    result = subject.first
    if result.is_network:
        kept = result.records[0].get("kept", {}).get("step", 0)
        figures.draw_curves(path, read_history(result.runs[0]), kept)


def _from_first_job(name: str) -> Drawing:
    def copy(path: Path, subject: Subject) -> None:
        path.parent.mkdir(exist_ok=True)
        for file in (subject.first.runs[0] / "figures").glob(f"{name}.*"):
            shutil.copyfile(file, path.with_suffix(file.suffix))

    return copy


DRAWINGS: dict[str, Drawing] = {
    "accuracies": _accuracies,
    "histories": _histories,
    "confusion": _confusion(shares=False),
    "confusion_percent": _confusion(shares=True),
    "roc": _roc,
    "samples": _samples,
    "heat_maps": _heat_maps,
    "feature_maps": _feature_maps("viridis"),
    "feature_maps_grey": _feature_maps("gray"),
    "curves": _curves,
    **{name: _from_first_job(name) for name in ("filter", "detector", "swarms")},
}
