"""One table, as CSV, Markdown and booktabs LaTeX. Names stay text in each."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from leaflab.data.tables import write_table

_LATEX = {
    **{character: "\\" + character for character in "&%$#{}"},
    **{"_": r"\_\allowbreak{}", "\\": r"\textbackslash{}", "~": r"\textasciitilde{}"},
    **{"^": r"\textasciicircum{}", "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"},
    **{"[": "{[}", "]": "{]}", "*": "{*}", "\N{EN DASH}": "--"},
}
# Letters that pdfLaTeX sets without extra packages.
_PLAIN_LATEX = re.compile(r"[ -~À-ÏÑ-ÖØ-Ýß-ïñ-öø-ýÿ]")
_WIDE_TEXT = 28


class Estimate(NamedTuple):
    """A value in percent, and its 95% interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        between = " to " if self.low < 0 else "\N{EN DASH}"
        return f"{self.value:.1f} ({self.low:.1f}{between}{self.high:.1f})"


Cell = str | Estimate


def latex(text: str) -> str:
    def escaped(character: str) -> str:
        if character in _LATEX or _PLAIN_LATEX.match(character):
            return _LATEX.get(character, character)
        # XeLaTeX and LuaLaTeX set the letter; pdfLaTeX, which would stop at it, sets its number.
        return rf"\ifdefined\Uchar {character}\else {{[U+{ord(character):04X}]}}\fi{{}}"

    return "".join(map(escaped, " ".join(text.split())))


def markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|$&~])", r"\\\1", " ".join(text.split()))


@dataclass(frozen=True)
class Table:
    name: str
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]

    def is_numeric(self, column: int) -> bool:
        cells = [row[column] for row in self.rows]
        return column > 0 and any(
            isinstance(c, Estimate) or re.fullmatch(r"[<\d.,]+", c) for c in cells
        )

    def frame(self) -> pd.DataFrame:
        """Return the cells, with each interval's ends in columns of their own."""
        columns: dict[str, list[object]] = {}
        for index, name in enumerate(self.header):
            cells = [row[index] for row in self.rows]
            columns[name] = [cell.value if isinstance(cell, Estimate) else cell for cell in cells]
            for end in ("low", "high") if any(isinstance(c, Estimate) for c in cells) else ():
                columns[f"{name}, {end}"] = [getattr(cell, end, None) for cell in cells]
        return pd.DataFrame(columns)

    def markdown(self) -> str:
        rules = ["--:" if self.is_numeric(k) else "---" for k in range(len(self.header))]
        first, *rest = ([markdown(str(cell)) for cell in row] for row in (self.header, *self.rows))
        lines = [f"| {' | '.join(cells)} |" for cells in (first, rules, *rest)]
        return "\n".join([markdown(self.caption), "", *lines, ""])

    def latex(self) -> str:
        def alignment(column: int) -> str:
            wide = any(len(str(row[column])) > _WIDE_TEXT for row in self.rows)
            share = 0.55 if len(self.header) < 3 else 0.3 if len(self.header) < 6 else 0.2
            return "r" if self.is_numeric(column) else rf"p{{{share}\linewidth}}" if wide else "l"

        first, *rest = (
            " & ".join(latex(str(cell)) for cell in row) + r" \\"
            for row in (self.header, *self.rows)
        )
        size = r"\scriptsize" if len(self.rows) > 20 or len(self.header) > 5 else r"\footnotesize"
        lines = [r"\begin{table}[htbp]", rf"\caption{{{latex(self.caption)}}}"]
        lines += [
            rf"\label{{tab:{self.name}}}",
            rf"\centering{size}\setlength{{\tabcolsep}}{{4pt}}",
        ]
        lines += [rf"\begin{{tabular}}{{{''.join(map(alignment, range(len(self.header))))}}}"]
        lines += [r"\toprule", first, r"\midrule", *rest, r"\bottomrule", r"\end{tabular}"]
        return "\n".join([*lines, r"\end{table}", ""])

    def write(self, folder: Path, mark: str = "") -> None:
        """Write all three forms. A CSV file has no caption, so it carries `mark` in a column."""
        folder.mkdir(exist_ok=True)
        write_table(
            self.frame().assign(**{"Note": mark} if mark else {}), folder / f"{self.name}.csv"
        )
        (folder / f"{self.name}.md").write_text(self.markdown(), encoding="utf-8")
        (folder / f"{self.name}.tex").write_text(self.latex(), encoding="utf-8")
