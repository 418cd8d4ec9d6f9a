"""`leaflab predict`: classes for new photos."""

import logging
from pathlib import Path

import pandas as pd

from leaflab.data.tables import write_table
from leaflab.errors import LeaflabError
from leaflab.settings.schema import PredictSettings
from leaflab.workflows.run import Run

log = logging.getLogger(__name__)


def predict(settings: PredictSettings, run: Run) -> pd.DataFrame:
    out = Path(settings.out).expanduser() if settings.out else None
    if out and out.exists():
        raise LeaflabError(f"{out} exists, and is never overwritten. Set out to a new CSV file.")
    table = run.predict(settings.images)
    if out:
        out.parent.mkdir(parents=True, exist_ok=True)
        write_table(table, out)
        log.info("Wrote %d predictions to %s", len(table), out)
    return table
