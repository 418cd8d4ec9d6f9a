"""A finished study: writing it up, and reading it from Python."""

import json
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from leaflab.data.tables import write_table
from leaflab.files import whole_file
from leaflab.reporting.canvas import marked
from leaflab.reporting.pages import embedded_page, write_page
from leaflab.reporting.tables import Table, latex
from leaflab.studies import methods
from leaflab.studies.figures import DRAWINGS
from leaflab.studies.results import Result, Results, finished

log = logging.getLogger(__name__)
_PREAMBLE = r"""\documentclass[a4paper]{article}
\usepackage[margin=2cm]{geometry}
\usepackage{booktabs,graphicx}
\setlength{\belowcaptionskip}{4pt}
\newcommand{\fitted}[1]{\sbox0{\includegraphics{#1}}%
  \ifdim\wd0>\linewidth\resizebox{\linewidth}{!}{\usebox0}\else\usebox0\fi}
\begin{document}
"""


@dataclass
class Study:
    """What `compare` and `reproduce` return. In a notebook it shows its report."""

    path: Path
    title: str
    summary: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    figures: dict[str, str] = field(default_factory=dict)  # Captions, by file name.
    results: dict[str, Results] = field(default_factory=dict)  # By protocol, then by label.
    methods: list[str] = field(default_factory=list)
    links: dict[str, str] = field(default_factory=dict)
    _tables: list[Table] = field(default_factory=list)

    def __post_init__(self) -> None:
        # All of these are made again from the jobs, and none may outlive the results behind it.
        for stale in (*self.path.glob("tables/*.*"), *self.path.glob("figures/*.*")):
            if stale.stem in self._last_written():
                stale.unlink()

    def _last_written(self) -> list[str]:
        file = self.path / "results.json"
        return json.loads(file.read_text())["exhibits"] if file.exists() else []

    def add_table(self, table: Table, mark: str = "") -> None:
        if table.rows:
            table = Table(table.name, f"{table.caption} {mark}".strip(), table.header, table.rows)
            table.write(self.path / "tables", mark)
            self._tables.append(table)
            self.tables[table.name] = table.frame()

    def add_figure(
        self, kind: str, name: str, caption: str, results: Mapping[str, Result], mark: str = ""
    ) -> None:
        if results:
            with marked(mark):
                DRAWINGS[kind](self.path / "figures" / name, results)
        if (self.path / "figures" / f"{name}.png").exists():
            self.figures[name] = f"{caption} {mark}".strip()

    @property
    def scores(self) -> dict[str, dict[str, Any]]:
        """Scores by protocol and label, as in a run's metrics.json; or why there are none."""
        return {
            protocol: {
                label: {"not_run": r} if isinstance(r, str) else r.scores | {"costs": r.costs}
                for label, r in results.items()
            }
            for protocol, results in self.results.items()
        }

    @property
    def predictions(self) -> pd.DataFrame:
        """Every out-of-fold prediction."""
        tables = {
            (protocol, label): result.predictions
            for protocol, results in self.results.items()
            for label, result in finished(results).items()
        }
        if not tables:
            return pd.DataFrame()
        return (
            pd.concat(tables, names=["protocol", "model"])
            .reset_index([0, 1])
            .reset_index(drop=True)
        )

    def write(self) -> None:
        if self.results:
            write_table(self.predictions, self.path / "predictions.csv")
        paragraphs = [methods.as_text(paragraph) for paragraph in self.methods]
        exhibits = [*self.tables, *self.figures]
        texts = {
            "methods.txt": "\n\n".join(paragraphs) + "\n",
            "methods.tex": "\n\n".join(map(methods.as_latex, self.methods)) + "\n",
            "references.bib": methods.bibliography(self.methods),
            "study.tex": _PREAMBLE + "\n".join(self._latex()) + "\n",
            "results.json": json.dumps(self.scores | {"exhibits": exhibits}, indent=1),
        }
        for name, text in texts.items():
            with whole_file(self.path / name) as scratch:
                scratch.write_text(text, encoding="utf-8")
        shown = vars(self) | {"tables": self._tables, "methods": paragraphs}
        write_page("study.html", self.path, **shown)
        log.info("%s\nReport: %s", "\n".join(self.summary), self.path / "report.html")

    def _latex(self) -> Sequence[str]:
        lines = [rf"\section*{{{latex(self.title)}}}", r"\input{methods}"]
        lines += [r"\bibliographystyle{plain}", r"\bibliography{references}"] * bool(self.methods)
        for number, name in enumerate(self.tables, 1):
            lines += [rf"\input{{tables/{name}}}", *[r"\clearpage"] * (number % 8 == 0)]
        for number, (name, caption) in enumerate(self.figures.items()):
            lines += [*[r"\clearpage"] * (number % 8 == 0), r"\begin{figure}[htbp]\centering"]
            lines += [rf"\fitted{{figures/{name}.pdf}}"]
            lines += [rf"\caption{{{latex(caption)}}}\end{{figure}}"]
        return [*lines, r"\end{document}"]

    def __repr__(self) -> str:
        return f"Study({str(self.path)!r})"

    def _repr_html_(self) -> str | None:
        return embedded_page(self.path)
