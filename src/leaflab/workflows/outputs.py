"""Where results go: never into the user's data, never over finished work."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from filelock import FileLock, Timeout

from leaflab.data.cache import digest
from leaflab.errors import LeaflabError
from leaflab.files import whole_file

METRICS = "metrics.json"  # Written last: a folder that has it is finished.
_MARK = ".leaflab"


def default_out(words: Iterable[str], settings: object) -> Path:
    """Return a readable name that other settings do not share."""
    name = "-".join(re.sub(r"[^\w.]+", "-", word).strip("-.")[:40] for word in words)
    return Path("runs") / f"{name}-{digest(settings)[:6]}"


def check_out(out: Path, data: Iterable[str | None]) -> None:
    for folder in (Path(path).expanduser().resolve() for path in data if path):
        if out.resolve().is_relative_to(folder):
            raise LeaflabError(
                f"out={out} is inside the data, {folder}. Set out to a place outside it."
            )
    if (out / METRICS).exists():
        raise LeaflabError(
            f"{out} holds a finished run, which is never overwritten. Set another out."
        )
    if out.exists() and not (out / _MARK).exists() and (out.is_file() or any(out.iterdir())):
        raise LeaflabError(f"{out} already holds other files. Set out to a new or empty folder.")


@contextmanager
def claimed(out: Path) -> Iterator[None]:
    """Hold `out` against other processes."""
    out.mkdir(parents=True, exist_ok=True)
    (out / _MARK).touch()
    lock = FileLock(out / ".lock", timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise LeaflabError(
            f"Another process is writing to {out}. Wait, or set another out."
        ) from None
    try:
        check_out(out, [])
        for leftover in out.glob(".*.part"):
            leftover.unlink()
        yield
    finally:
        lock.release()


def finish(out: Path, scores: Mapping[str, Any]) -> None:
    with whole_file(out / METRICS) as scratch:
        scratch.write_text(json.dumps(scores, indent=1, allow_nan=False))


def prediction_table(
    known: Mapping[str, Sequence[str]], probabilities: np.ndarray, classes: Sequence[str]
) -> pd.DataFrame:
    """Return the `known` columns, the predicted class, its probability, and every class's."""
    predicted = [classes[k] for k in probabilities.argmax(axis=1)]
    table = pd.DataFrame({**known, "predicted": predicted, "confidence": probabilities.max(axis=1)})
    taken = ("path", "label", "predicted", "confidence")
    names = [f"{name} (class)" if name in taken else name for name in classes]
    return pd.concat([table, pd.DataFrame(probabilities, columns=names)], axis=1)
