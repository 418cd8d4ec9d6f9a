"""Files whose names say that they were made from one photo, as `leaf 12 copy 2.jpg` does.

Such files are often other crops of that photo, which share a leaf and no pixel.
"""

import re
from pathlib import PurePath

import numpy as np
import pandas as pd

from leaflab.data.duplicates.links import CONFIRMED, make_links
from leaflab.data.duplicates.name_order import RANDOM_ID

# As macOS and Photoshop, Windows, GNOME and Google Drive name a copy.
_COPY_MARK = re.compile(r"^copy of |([ _]-?[ _]?copy([ _]\d+| \(\d+\))?| \(copy( \d+)?\))+$")
_MOST_COPIES = 12  # More are unrelated pictures that were all pasted under one name.


def link_copied_names(paths: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Link the files of one class whose names are the same but for the mark of a copy."""
    names = pd.Series([PurePath(path).stem.casefold() for path in paths], dtype=object)
    unmarked = names.str.replace(_COPY_MARK, "", regex=True)
    # Exporters give each file its own id. Where that is the whole name, it must stay.
    without_id = unmarked.str.replace(RANDOM_ID, "", regex=True)
    original = without_id.where(without_id.str.contains(r"\d"), unmarked)
    files = pd.DataFrame(
        {"label": labels, "original": original, "marked": unmarked != names, "row": names.index}
    )
    sets = files.groupby(["label", "original"])
    first, count = sets["row"].transform("first"), sets["row"].transform("size")
    linked = sets["marked"].transform("any") & (count <= _MOST_COPIES) & (files["row"] != first)
    return make_links(first[linked].to_numpy(), files["row"][linked].to_numpy(), CONFIRMED)
