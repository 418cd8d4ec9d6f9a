"""A data set on its way into a run: read, decoded, and with an account of all that is left out."""

import logging
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from leaflab.data.config import SourceConfig
from leaflab.data.copies import find_copies
from leaflab.data.reading import read_dataset
from leaflab.data.store import Store, open_store
from leaflab.errors import LeaflabError, some

log = logging.getLogger(__name__)


@dataclass
class Account:
    """What the user should know of a run, for the terminal and for the report."""

    notes: list[str] = field(default_factory=list)
    _left_out: list[tuple[str, str, str]] = field(default_factory=list)

    def note(self, text: str) -> None:
        if text not in self.notes:
            log.warning("%s", text)
            self.notes.append(text)

    def leave_out(self, rows: pd.DataFrame, why: str, reasons: list[str] | None = None) -> None:
        if len(rows):
            self.note(f"Left out, {why}: {some(rows['path'].tolist(), 2)}. See left_out.csv.")
            reasons = [f"{why}: {reason}" for reason in reasons] if reasons else [why] * len(rows)
            self._left_out += zip(rows["path"], rows["label"], reasons, strict=True)

    @property
    def left_out(self) -> pd.DataFrame:
        return pd.DataFrame(self._left_out, columns=["path", "label", "reason"])


def read_photos(source: SourceConfig, account: Account) -> pd.DataFrame:
    assert source.path
    return read_dataset(source.path, source.images, source.label_column, source.group, account.note)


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
