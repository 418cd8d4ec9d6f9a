"""A data set on its way into a run: read, decoded, and with an account of all that is left out."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from leaflab.data.class_map import match_classes, read_class_map
from leaflab.data.config import DataConfig, SourceConfig
from leaflab.data.copies import find_copies
from leaflab.data.generated import generated_leaves
from leaflab.data.names import bare, class_names
from leaflab.data.reading import PathLike, existing, read_dataset
from leaflab.data.store import Store, open_store
from leaflab.errors import LeaflabError, some

log = logging.getLogger(__name__)
Source = TypeVar("Source", bound=SourceConfig)


@dataclass
class Account:
    """What the user should know of a run, for the terminal and for the report."""

    notes: list[str] = field(default_factory=list)
    quiet: bool = False
    _left_out: list[tuple[str, str, str]] = field(default_factory=list)

    def note(self, text: str) -> None:
        if text not in self.notes:
            log.log(logging.DEBUG if self.quiet else logging.WARNING, "%s", text)
            self.notes.append(text)

    def leave_out(self, rows: pd.DataFrame, why: str, reasons: list[str] | None = None) -> None:
        if len(rows):
            self.note(f"Left out, {why}: {some(rows['path'].tolist(), 2)}. See left_out.csv.")
            reasons = [f"{why}: {reason}" for reason in reasons] if reasons else [why] * len(rows)
            self._left_out += zip(rows["path"], rows["label"], reasons, strict=True)

    @property
    def left_out(self) -> pd.DataFrame:
        return pd.DataFrame(self._left_out, columns=["path", "label", "reason"])


def class_numbers(rows: pd.DataFrame, classes: Sequence[str]) -> np.ndarray:
    return pd.Index(classes).get_indexer(rows["label"])


def data_name(source: SourceConfig) -> str:
    return Path(source.path or " ".join([source.name or "generated leaves", *source.crops])).name


def with_absolute_paths(source: Source) -> Source:
    given = {name: getattr(source, name) for name in ("path", "images", "class_map")}
    found: dict[str, Any] = {k: v and str(existing(v, f"data.{k}")) for k, v in given.items()}
    return replace(source, **found)


def read_photos(source: SourceConfig, account: Account) -> pd.DataFrame:
    path: PathLike | None = source.path
    if not path and source.name:
        from leaflab.data.named import fetch

        path = fetch(source.name)
    elif not path:
        assert isinstance(source, DataConfig)
        path = generated_leaves(source.generated)
        account.note(
            "These are generated leaves, not photos. Scores on them say nothing of real crops."
        )
    table = read_dataset(path, source.images, source.label_column, source.group, account.note)
    if not source.crops:
        return table
    names = table["label"].map(bare)
    for crop in source.crops:
        if not names.str.startswith(bare(crop)).any():
            classes = some(class_names(table["label"]), 5)
            raise LeaflabError(f'data.crops: no class starts with "{crop}". They are {classes}.')
    return table[names.str.startswith(tuple(map(bare, source.crops)))].reset_index(drop=True)


def matched_classes(
    table: pd.DataFrame, classes: Sequence[str], source: SourceConfig
) -> dict[str, str]:
    """Return the trained class of each of the data's classes that has one."""
    pairs = read_class_map(existing(source.class_map, "data.class_map")) if source.class_map else []
    return match_classes(class_names(table["label"]), classes, pairs)


def decode_photos(table: pd.DataFrame, size: int, account: Account) -> tuple[pd.DataFrame, Store]:
    """Return the readable photos, numbered as the store's rows are."""
    table = table.reset_index(drop=True)
    store = open_store(table["path"].tolist(), size)
    if len(store.unreadable) == len(table):
        raise LeaflabError(f"No photo can be read. {table['path'][0]}: {store.unreadable[0]}.")
    account.leave_out(table.loc[list(store.unreadable)], "unreadable", [*store.unreadable.values()])
    return table.drop(index=list(store.unreadable)).reset_index(drop=True), store


def without_seen(
    rows: pd.DataFrame, fingerprints: np.ndarray, seen: np.ndarray, account: Account
) -> pd.DataFrame:
    """Drop test photos that are copies of ones which the weights learned from or were chosen on."""
    copies = rows.index[np.unique(find_copies(fingerprints[rows.index], among=seen)[:, 0])]
    if len(copies) == len(rows):
        raise LeaflabError(
            f"The model has already seen all {len(rows)} test photos, or copies of them, so a "
            "score would mean nothing. Use other photos, or that run's split.csv as data.path."
        )
    account.leave_out(rows.loc[copies], "already seen by the model")
    return rows.drop(index=copies)
