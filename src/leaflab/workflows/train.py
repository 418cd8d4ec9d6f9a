"""`leaflab train`: from photos to a saved model, its scores and a report."""

import logging
import zlib
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from leaflab.data.cache import digest
from leaflab.data.images import RESIZE_RULE
from leaflab.data.reading import existing
from leaflab.data.tables import write_table
from leaflab.errors import Interrupted, LeaflabError, some
from leaflab.files import whole_file
from leaflab.inference.predictor import Predictor
from leaflab.models.model_file import FILE_NAME, Description, Preprocessing
from leaflab.reporting.sections import Section
from leaflab.runtime import Runtime, choose_runtime, keeping_freed_memory
from leaflab.settings.compose import compose, from_yaml, to_yaml
from leaflab.settings.schema import TrainSettings
from leaflab.training.distributed import join_team
from leaflab.workflows.learners import Candidate, History, Job, Learner, learner_for
from leaflab.workflows.lesion_stages import LesionStages
from leaflab.workflows.outputs import check_out, claimed, default_out, prediction_table, slug
from leaflab.workflows.photos import (
    Account,
    data_name,
    read_photos,
    with_absolute_paths,
    without_seen,
)
from leaflab.workflows.preparing import PAPER_PROTOCOL, Prepared, classes_of, prepare
from leaflab.workflows.run import Run
from leaflab.workflows.scoring import provenance, score_and_finish, score_rows

log = logging.getLogger(__name__)
_CHECKPOINT = "checkpoint.pt"


def name_of(model: object) -> str:
    return model if isinstance(model, str) else getattr(model, "__name__", type(model).__name__)


def configure(given: Mapping[str, Any], model: Any = None) -> tuple[TrainSettings, Learner]:
    """Return the settings, under the recipe that suits the model's first weights.

    `model` is a factory, a module or a spec. A model that has a name comes in `given`.
    """
    given = given if model is None else {"model": name_of(model), **given}
    settings = compose(TrainSettings, given)
    learner = learner_for(settings.model.name if model is None else model)
    pretrained = settings.model.pretrained
    if pretrained is None:
        pretrained = learner.has_weights and not hasattr(model, "state_dict")
    if not pretrained:
        settings = compose(TrainSettings, given, pretrained=False)
    settings.model.pretrained = pretrained
    return settings, learner


def train(settings: TrainSettings, learner: Learner) -> Run:
    runtime = choose_runtime(settings.device, settings.precision)
    team = join_team(runtime.device)
    if not team.leads:
        logging.getLogger("leaflab").setLevel(logging.ERROR)
    settings = settled(settings, learner)
    words = [data_name(settings.data), learner.name, f"seed{settings.seed}"]
    out = Path(settings.out or default_out(words, experiment_of(settings))).expanduser()
    check_out(out, [settings.data.path, settings.data.images])

    account = Account()
    data, test, seen = _gather(settings, learner, runtime, account)

    def write_history(history: History) -> None:
        if team.leads:
            write_table(pd.DataFrame(history), out / "history.csv")

    with ExitStack() as held, keeping_freed_memory():
        with team.leader_first():
            if team.leads:
                held.enter_context(claimed(out))
                _record(out, settings, data, runtime)
        stages = LesionStages(settings, data, runtime.device, account)
        staged, description = replace(data, store=stages.fit()), _describe(settings, learner, data)
        job = Job(
            settings,
            staged,
            description.preprocessing,
            runtime,
            team,
            out / _CHECKPOINT,
            write_history,
        )
        try:
            learned = learner.fit(job)
        except Interrupted as stop:
            raise Interrupted(f"{stop} Repeat the same command to resume {out}.") from None
        candidates = learned.candidates
        kept = max(candidates, key=lambda name: candidates[name].merit(data.labels("val")))
        predictor = Predictor(description, stages.pipeline, candidates[kept].scorer, seen, runtime)
        with team.leader_first():
            if team.leads:
                predictor.save(out / FILE_NAME)
                facts = {"data": settings.data.path or data_name(settings.data), **learned.facts}
                score_and_finish(
                    out,
                    predictor,
                    test,
                    data.store,
                    account,
                    {"val": score_rows(data.part("val"), candidates[kept].val, data.classes)},
                    [*stages.sections, *_compared(out, candidates, kept, staged, test)],
                    title=f"{learner.name} on {data_name(settings.data)}",
                    facts=facts | {"seed": str(settings.seed)} | provenance(runtime),
                    findings=data.findings,
                    split=data.table,
                    history=pd.DataFrame(learned.curves) if learned.curves else None,
                    best_step=learned.best_step,
                    mark=PAPER_PROTOCOL * data.leaky,
                )
                (out / _CHECKPOINT).unlink(missing_ok=True)
    return Run(out, predictor)


def settled(settings: TrainSettings, learner: Learner) -> TrainSettings:
    """Fill in the model's size, and make paths absolute, so that config.yaml works anywhere."""
    data, model, boxes = settings.data, settings.model, settings.detector.boxes

    def absolute(path: Any, setting: str) -> Any:
        return str(existing(path, setting)) if path and isinstance(path, str) else path

    file, colon, factory = model.name.rpartition(".py:")
    name = f"{absolute(file + '.py', 'model')}:{factory}" if colon else model.name
    boxes = boxes if boxes in ("auto", "pseudo") else absolute(boxes, "detector.boxes")
    return replace(
        settings,
        model=replace(model, name=name, pretrained=absolute(model.pretrained, "model.pretrained")),
        detector=replace(settings.detector, boxes=boxes),
        data=replace(with_absolute_paths(data), size=data.size or learner.size),
    )


def experiment_of(settings: TrainSettings) -> dict[str, Any]:
    """Return the settings that mean the same on every machine."""
    return {k: v for k, v in asdict(settings).items() if k not in ("out", "device")}


def _gather(
    settings: TrainSettings, learner: Learner, runtime: Runtime, account: Account
) -> tuple[Prepared, pd.DataFrame, np.ndarray]:
    """Return the split data, the photos to test on, and fingerprints of all that the run sees."""
    source = settings.data
    table = read_photos(source, account)
    classes = classes_of(table, source)
    start = learner.begin(settings, classes)
    data = prepare(table, source, settings.seed, account)
    if data.classes != classes:  # A class had no readable photo.
        start = learner.begin(settings, data.classes)
    test, seen = (
        data.part("test"),
        data.fingerprints[data.table.index[data.table["split"] != "test"]],
    )
    if start.fingerprints is not None:
        test = without_seen(test, data.fingerprints, start.fingerprints, account)
        seen = np.concatenate([start.fingerprints, seen])
    sizes = ", ".join(f"{len(data.part(part))} {part}" for part in ("train", "val", "test"))
    log.info("%d classes; %s photos. %s", len(data.classes), sizes, data.findings[0])
    log.info(
        "%s on %s in %s. Weights: %s.",
        learner.name,
        runtime.device,
        runtime.precision,
        start.account,
    )
    return data, test, seen


def _record(out: Path, settings: TrainSettings, data: Prepared, runtime: Runtime) -> None:
    """Record what is run. An unfinished run must have had the same settings and photos."""
    photos = digest([data.table.to_numpy().tolist(), zlib.crc32(data.fingerprints.data)])
    now = experiment_of(settings) | {"provenance": provenance(runtime) | {"photos": photos}}
    if (out / _CHECKPOINT).exists():
        before = from_yaml(out / "config.yaml")
        changed = changed_settings(before, now)
        if changed or before["provenance"]["photos"] != photos:
            other = f"settings: {some(changed)}" if changed else "photos or labels"
            raise LeaflabError(
                f"{out} holds an unfinished run with other {other}. "
                "Restore them to resume it, or set another out."
            )
    with whole_file(out / "config.yaml") as scratch:
        scratch.write_text(to_yaml(now), encoding="utf-8")
    write_table(data.table, out / "split.csv")


def changed_settings(before: dict[str, Any], after: dict[str, Any]) -> list[str]:
    old, new = (pd.json_normalize(values).iloc[0] for values in (before, after))
    names = [name for name in {*old.index, *new.index} if not name.startswith("provenance.")]
    return sorted(name for name in names if old.get(name) != new.get(name))


def _describe(settings: TrainSettings, learner: Learner, data: Prepared) -> Description:
    detector = {name: getattr(settings.detector, name) for name in ("nms", "crop_to_boxes")}
    preprocessing = Preprocessing(
        data.store.pixels.shape[1],
        list(learner.mean),
        list(learner.std),
        RESIZE_RULE,
        asdict(settings.filter) if settings.filter.enabled else None,
        detector if settings.detector.enabled else None,
    )
    options = settings.model.options
    return Description(learner.name, learner.from_user, options, data.classes, preprocessing)


def _compared(
    out: Path, candidates: dict[str, Candidate], kept: str, data: Prepared, test: pd.DataFrame
) -> list[Section]:
    """Set each swarm beside the network that it started from."""
    if len(candidates) == 1:
        return []
    rows, folder = {}, out / "swarms"
    folder.mkdir(exist_ok=True)
    for name, own in candidates.items():
        on_test = own.scorer.probabilities(data.store.batches(test.index, name))
        known = {column: test[column].tolist() for column in ("path", "label")}
        write_table(prediction_table(known, on_test, data.classes), folder / f"{slug(name)}.csv")
        parts = {"val": (data.part("val"), own.val), "test": (test, on_test)}
        scores = {part: score_rows(*given, data.classes) for part, given in parts.items()}
        rows[name] = {
            f"{part}_{key}": scores[part][key]
            for part in parts
            for key in ("accuracy", "accuracy_ci")
        }
    curves = {name: own.search_curve for name, own in candidates.items() if own.search_curve}
    section = Section(
        "Swarms",
        f"Each searches near the trained last layer. The run keeps {kept}, the best on validation.",
        {"swarms": (curves,)},
        rows,
        {"val_accuracy": "Val accuracy", "test_accuracy": "Test accuracy"},
        {"swarms": rows, "kept": kept},
    )
    return [section]
