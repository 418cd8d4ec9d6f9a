import shutil
import subprocess
from pathlib import Path

import pytest

from leaflab.data.tables import read_rows
from leaflab.reporting.tables import Estimate, Table

NAMES = ["Corn_(maize)___rust", "[50%] & $5 #1 {x} ~^\\", "*a|b<c>", "=1+1", "Mildiou é 番茄"]
TABLE = Table(
    "t", "100% of a_b", ["Class", "F1"], [[name, Estimate(90, 80.04, 95)] for name in NAMES]
)


def test_csv_and_markdown_keep_names_and_numbers():
    TABLE.write(Path("tables"))
    header, *rows = (cells for _, cells in read_rows(Path("tables/t.csv")))
    assert header == ["Class", "F1", "F1, low", "F1, high"]
    assert rows == [[name, "90", "80.04", "95"] for name in NAMES]
    assert r"| \*a\|b\<c\> | 90.0 (80.0" in TABLE.markdown()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="no pdflatex")
def test_latex_compiles():
    page = r"\documentclass{article}\usepackage{booktabs}\begin{document}%s\end{document}"
    Path("page.tex").write_text(page % TABLE.latex(), encoding="utf-8")
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "page.tex"], capture_output=True, input=b""
    )
    assert done.returncode == 0, done.stdout[-1000:]
