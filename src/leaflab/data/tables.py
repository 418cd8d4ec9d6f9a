"""Tables as people save them, and tables that stay text when a spreadsheet opens them."""

import csv
import io
import re
import zipfile
from pathlib import Path

import pandas as pd

from leaflab.errors import LeaflabError, first_line
from leaflab.files import whole_file

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")
Row = tuple[int, list[str]]  # The line number that the user's editor shows, and the cells.
_FORMULA = re.compile(r"'*(?![+-]\d+(?:\.\d+)?$)[=+\-@\t\r]")


def read_rows(path: Path) -> list[Row]:
    """Return the rows that hold anything, with their cells trimmed."""
    try:
        rows = _sheet_rows(path) if path.suffix.lower() == ".xlsx" else _text_rows(path)
    except UnicodeDecodeError:
        raise LeaflabError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8".') from None
    except (csv.Error, zipfile.BadZipFile, ValueError, KeyError) as error:
        raise LeaflabError(f"{path} cannot be read as a table: {first_line(error)}.") from None
    trimmed = [(line, [_unguard(cell.strip()) for cell in cells]) for line, cells in rows]
    return [(line, cells) for line, cells in trimmed if any(cells)]


def _sheet_rows(path: Path) -> list[Row]:
    sheet = pd.read_excel(path, header=None, dtype=str, keep_default_na=False, engine="openpyxl")
    return list(enumerate(sheet.to_numpy().tolist(), start=1))


def _text_rows(path: Path) -> list[Row]:
    text = path.read_text(encoding="utf-8-sig")
    sample = [line for line in text.splitlines()[:200] if line.strip()]

    def regularity(separator: str) -> int:
        widths = [len(cells) for cells in csv.reader(sample, delimiter=separator)]
        return max((widths.count(width) for width in set(widths) if width > 1), default=0)

    separator = max("\t;,|", key=regularity)
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    return [(reader.line_num, cells) for cells in reader]


def _guard(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _unguard(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Write a CSV file in which no name can run as a spreadsheet formula."""
    guarded = table.apply(lambda column: column.map(_guard) if column.dtype.kind == "O" else column)
    with whole_file(path) as scratch:
        guarded.rename(columns=_guard).to_csv(scratch, index=False, float_format="%.6g")


def read_written_table(path: Path, text_columns: int) -> pd.DataFrame:
    """Read back what `write_table` wrote: `text_columns` of text, then numbers."""
    header, *rows = (cells for _, cells in read_rows(path))
    table = pd.DataFrame(rows, columns=header)
    return table.astype(dict.fromkeys(header[text_columns:], float))
