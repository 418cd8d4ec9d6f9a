"""`leaflab evaluate`: a finished run's scores on photos that it has not seen."""

from dataclasses import asdict, replace
from pathlib import Path

import pandas as pd

from leaflab.data.class_map import match_classes, read_class_map
from leaflab.data.grouping import group_photos
from leaflab.data.reading import existing
from leaflab.errors import LeaflabError, suggestion
from leaflab.settings.schema import EvaluateSettings
from leaflab.workflows.outputs import check_out, claimed, default_out
from leaflab.workflows.photos import (
    Account,
    data_name,
    decode_photos,
    read_photos,
    with_absolute_paths,
    without_seen,
)
from leaflab.workflows.run import Run
from leaflab.workflows.scoring import provenance, score_and_finish


def evaluate(settings: EvaluateSettings, run: Run) -> Run:
    predictor, account = run.predictor, Account()
    own_split = run.path / "split.csv"
    given = settings.data.path or settings.data.name
    if not given and not own_split.is_file():
        raise LeaflabError("Set data.path to the labelled photos to score.")
    source = with_absolute_paths(
        settings.data if given else replace(settings.data, path=str(own_split))
    )
    words = [run.path.name, "on", data_name(source)]
    out = (
        Path(settings.out).expanduser()
        if settings.out
        else default_out(words, [run.path, asdict(source)])
    )
    check_out(out, [source.path, source.images])

    table = _chosen_part(read_photos(source, account), source.part, account)
    renames = (
        read_class_map(existing(source.class_map, "data.class_map")) if source.class_map else []
    )
    table = _with_trained_classes(table, predictor.classes, renames, account)
    table, store = decode_photos(table, predictor.size, account)
    grouping = group_photos(table, store.thumbnails)
    table = table.assign(group=grouping.groups)
    test = without_seen(table, grouping.fingerprints, predictor.fingerprints, account)

    facts = {
        "run": str(run.path),
        "model": predictor.description.model,
        "data": str(source.path or source.name),
    }
    facts |= provenance(predictor.runtime)
    with claimed(out):
        title = " ".join(words)
        score_and_finish(out, predictor, test, store, account, {}, title=title, facts=facts)
    return Run(out, predictor)


def _chosen_part(table: pd.DataFrame, part: str, account: Account) -> pd.DataFrame:
    present = set(table.get("split", ()))
    if part == "auto" and "test" in present and len(present) > 1:
        account.note("Only the data's test part is scored. data.part=all scores every photo.")
        part = "test"
    if part in ("auto", "all"):
        return table
    if part not in present:
        raise LeaflabError(f"The data has no {part} part. Set data.part=all to score every photo.")
    return table[table["split"] == part]


def _with_trained_classes(
    table: pd.DataFrame, classes: list[str], renames: list[tuple[str, str]], account: Account
) -> pd.DataFrame:
    matches = match_classes(sorted(set(table["label"])), classes, renames)
    unmatched = [
        f'The model has no class "{name}".{suggestion(name, classes)}'
        for name in sorted(set(table["label"]) - set(matches))
    ]
    remedy = "data.class_map takes a CSV file of two columns: the data's name, then the model's."
    if not matches:
        known = f"Its classes are {', '.join(classes)}."
        raise LeaflabError(" ".join([*unmatched[:3], known, remedy]))
    if unmatched:
        account.note(" ".join([*unmatched, remedy]))
    labels = table["label"].map(matches)
    account.leave_out(table[labels.isna()], "of a class that the model does not have")
    return table.assign(label=labels)[labels.notna()]
