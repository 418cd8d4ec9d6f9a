"""`leaflab train`: from photos to a saved model, its scores and a report."""

import logging
import zlib
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from torch.nn.modules.batchnorm import _BatchNorm as BatchNorm

from leaflab.data.augment import Augment, Normalise
from leaflab.data.batches import Feed, place
from leaflab.data.cache import digest
from leaflab.data.generated import generated_leaves
from leaflab.data.images import RESIZE_RULE
from leaflab.data.reading import existing
from leaflab.data.tables import write_table
from leaflab.errors import Interrupted, LeaflabError, require, some
from leaflab.files import whole_file
from leaflab.inference.predictor import Predictor
from leaflab.metrics import score
from leaflab.models.anatomy import Anatomy, count_parameters, example_images
from leaflab.models.model_file import FILE_NAME, Description, Preprocessing
from leaflab.models.spec import ModelSpec
from leaflab.runtime import Runtime, choose_runtime, keeping_freed_memory
from leaflab.settings.compose import from_yaml, to_yaml
from leaflab.settings.schema import TrainSettings
from leaflab.training.checkpoints import Checkpoints
from leaflab.training.distributed import Team, join_team
from leaflab.training.loop import Progress, Trainer
from leaflab.transfer.weights import Start
from leaflab.workflows.outputs import check_out, claimed, default_out
from leaflab.workflows.photos import Account, read_photos, without_seen
from leaflab.workflows.preparing import Prepared, classes_of, prepare
from leaflab.workflows.run import Run
from leaflab.workflows.scoring import class_numbers, provenance, score_and_finish
from leaflab.workflows.stages import objective_for, plan_stages
from leaflab.workflows.starting import start_network

log = logging.getLogger(__name__)
_CHECKPOINT = "checkpoint.pt"


def train(settings: TrainSettings, spec: ModelSpec) -> Run:
    runtime = choose_runtime(settings.device, settings.precision)
    team = join_team(runtime.device)
    if not team.leads:
        logging.getLogger("leaflab").setLevel(logging.ERROR)
    settings = _settled(settings, spec)
    out = Path(settings.out).expanduser() if settings.out else _default_out(settings, spec)
    check_out(out, [settings.data.path, settings.data.images])

    account, source = Account(), settings.data
    if not source.path:
        source = replace(source, path=str(generated_leaves(source.generated)))
        account.note(
            "These are generated leaves, not photos. Scores on them say nothing of real crops."
        )
    table = read_photos(source, account)
    classes = classes_of(table, source)
    anatomy, start = start_network(spec, settings, classes)
    data = prepare(table, source, settings.seed, account)
    if data.classes != classes:  # A class had no readable photo.
        anatomy, start = start_network(spec, settings, data.classes)
    test = data.part("test")
    if start.fingerprints is not None:
        test = without_seen(test, data.fingerprints, start.fingerprints, account)
    sizes = ", ".join(f"{len(data.part(part))} {part}" for part in ("train", "val", "test"))
    log.info("%d classes; %s photos. %s", len(data.classes), sizes, data.findings[0])
    log.info(
        "%s on %s in %s. Weights: %s.", spec.name, runtime.device, runtime.precision, start.account
    )

    with ExitStack() as held, keeping_freed_memory():
        with team.leader_first():
            if team.leads:
                held.enter_context(claimed(out))
                _begin(out, settings, data, runtime)
        try:
            progress = _fit(out, settings, spec, anatomy, data, runtime, team)
        except Interrupted as stop:
            raise Interrupted(f"{stop} Repeat the same command to resume {out}.") from None
        predictor = _predictor(settings, spec, anatomy, data, start, runtime)
        with team.leader_first():
            if team.leads:
                predictor.save(out / FILE_NAME)
                val = data.part("val")
                chances = progress.best_logits.softmax(dim=1).numpy()
                val_scores = score(
                    class_numbers(val, data.classes), chances, data.classes, val["group"].to_numpy()
                )
                score_and_finish(
                    out,
                    predictor,
                    test,
                    data.store,
                    account,
                    {"val": val_scores},
                    title=f"{spec.name} on {_data_name(settings)}",
                    facts=_facts(settings, anatomy, start, progress) | provenance(runtime),
                    findings=data.findings,
                    split=data.table,
                    history=pd.DataFrame(progress.history),
                    best_step=progress.best["step"],
                )
                (out / _CHECKPOINT).unlink(missing_ok=True)
    return Run(out, predictor)


def _settled(settings: TrainSettings, spec: ModelSpec) -> TrainSettings:
    """Fill in the model's size, and make paths absolute, so that config.yaml works anywhere."""
    data, model = settings.data, settings.model

    def absolute(path: Any, setting: str) -> Any:
        return str(existing(path, setting)) if path and isinstance(path, str) else path

    file, colon, factory = model.name.rpartition(".py:")
    name = f"{absolute(file + '.py', 'model')}:{factory}" if colon else model.name
    return replace(
        settings,
        model=replace(model, name=name, pretrained=absolute(model.pretrained, "model.pretrained")),
        data=replace(
            data,
            path=absolute(data.path, "data.path"),
            images=absolute(data.images, "data.images"),
            size=data.size or spec.size,
        ),
    )


def _experiment(settings: TrainSettings) -> dict[str, Any]:
    """Return the settings that mean the same on every machine."""
    return {k: v for k, v in asdict(settings).items() if k not in ("out", "device")}


def _data_name(settings: TrainSettings) -> str:
    return Path(settings.data.path or "generated leaves").name


def _default_out(settings: TrainSettings, spec: ModelSpec) -> Path:
    words = [_data_name(settings), spec.name, f"seed{settings.seed}"]
    return default_out(words, _experiment(settings))


def _begin(out: Path, settings: TrainSettings, data: Prepared, runtime: Runtime) -> None:
    """Record what is run. An unfinished run must have had the same settings and photos."""
    photos = digest([data.table.to_numpy().tolist(), zlib.crc32(data.fingerprints.data)])
    now = _experiment(settings) | {"provenance": provenance(runtime) | {"photos": photos}}
    if (out / _CHECKPOINT).exists():
        before, after = (
            pd.json_normalize(c).iloc[0] for c in (from_yaml(out / "config.yaml"), now)
        )
        names = [n for n in {*before.index, *after.index} if not n.startswith("provenance.")]
        changed = sorted(n for n in names if before.get(n) != after.get(n))
        if changed or before["provenance.photos"] != photos:
            other = f"settings: {some(changed)}" if changed else "photos or labels"
            raise LeaflabError(
                f"{out} holds an unfinished run with other {other}. "
                "Restore them to resume it, or set another out."
            )
    with whole_file(out / "config.yaml") as scratch:
        scratch.write_text(to_yaml(now), encoding="utf-8")
    write_table(data.table, out / "split.csv")


def _fit(
    out: Path,
    settings: TrainSettings,
    spec: ModelSpec,
    anatomy: Anatomy,
    data: Prepared,
    runtime: Runtime,
    team: Team,
) -> Progress:
    config, size = settings.train, data.store.pixels.shape[1]
    runtime = runtime.adopt(anatomy.net, example_images(size, count=1))
    pixels = place(data.store.pixels, runtime.device)
    normalise = Normalise(spec.mean, spec.std, runtime.device)

    def feed(part: str, augment: Augment | None = None) -> Feed:
        rows = data.part(part)
        labels = class_numbers(rows, data.classes)
        return Feed(pixels, rows.index.to_numpy(), labels, runtime.device, normalise, augment)

    training = feed("train", Augment(settings.augment, size, normalise, runtime.device))
    normalised = any(isinstance(layer, BatchNorm) for layer in anatomy.net.modules())
    least = team.size * (2 if normalised else 1)
    enough = min(config.batch_size, len(training)) >= least
    require(enough, "train.batch_size", config.batch_size, f"at least {least} for this model")

    def write_history(history: list[dict[str, Any]]) -> None:
        if team.leads:
            write_table(pd.DataFrame(history), out / "history.csv")

    objective = objective_for(anatomy, config, training, data.classes)
    checkpoints = Checkpoints(out / _CHECKPOINT, writes=team.leads)
    trainer = Trainer(
        anatomy.net, objective, runtime, settings.seed, checkpoints, team, write_history
    )
    return trainer.fit(plan_stages(anatomy, config, training, feed("val"), runtime, settings.seed))


def _predictor(
    settings: TrainSettings,
    spec: ModelSpec,
    anatomy: Anatomy,
    data: Prepared,
    start: Start,
    runtime: Runtime,
) -> Predictor:
    seen = data.fingerprints[data.table.index[data.table["split"] != "test"]]
    if start.fingerprints is not None:
        seen = np.concatenate([start.fingerprints, seen])
    size = data.store.pixels.shape[1]
    preprocessing = Preprocessing(size, list(spec.mean), list(spec.std), RESIZE_RULE)
    description = Description(
        spec.name, spec.from_user, settings.model.options, data.classes, preprocessing
    )
    return Predictor(anatomy.net, description, seen, runtime)


def _facts(
    settings: TrainSettings, anatomy: Anatomy, start: Start, progress: Progress
) -> dict[str, str]:
    config, last = settings.train, progress.history[-1]
    return {
        "data": settings.data.path or "generated leaves",
        "model": f"{settings.model.name}, {count_parameters(anatomy.net):,} parameters, "
        f"{settings.data.size} px input",
        "first weights": start.account,
        "training": f"{last['step']} steps of {config.batch_size} photos; "
        f"{last['seconds']:.0f} s; {config.optimizer} at {config.lr:g}, "
        f"{config.schedule}; frozen: {config.freeze}",
        "weights kept": f"step {progress.best['step']}, the best on validation",
        "seed": str(settings.seed),
    }
