"""Write the results on the papers' pages, and the README's rows, from finished studies.

python scripts/paper_pages.py runs/vgnet runs/evgg16
"""

import argparse
import re
from dataclasses import dataclass, replace
from pathlib import Path

from PIL import Image

from leaflab.reporting.tables import Table
from leaflab.studies.findings import Findings
from leaflab.studies.writeup.beside import Beside
from leaflab.studies.writeup.claims import claims_table
from leaflab.studies.writeup.composing import compose_document
from leaflab.studies.writeup.paper import lengths

ROOT = Path(__file__).parents[1]
MARK = "<!-- scripts/paper_pages.py writes all that follows. -->"
_MOST_PIXELS_ACROSS = 800


@dataclass(frozen=True)
class Page:
    name: str
    tables: list[str]
    figure: str
    caption: str


_BESIDE = "Our accuracies, with 95% intervals, beside those that the paper reports on its data."
_CURVES = "Our validation curves under the clean protocol: the mean and range of five folds."
PAGES = {
    "VGNet": Page("vgnet", ["optimisers", "pretraining", "baselines"], "baselines", _BESIDE),
    "SE-AlexNet": Page("se_alexnet", ["ablation", "baselines"], "baselines", _CURVES),
    "AlexNet-Inception-V4": Page(
        "alexnet_inception",
        ["augmentation", "optimisers", "baselines", "classes_beside"],
        "optimisers",
        f"{_CURVES} AlexNet-Inception-V4 is Adam.",
    ),
    "EVGG16": Page("evgg16", ["accuracy", "classes_beside"], "accuracy", _BESIDE),
    "ATRLeNet": Page("atr_lenet", ["raw", "filtered", "swarms"], "filtered", _BESIDE),
}


def shortened(table: Table) -> Table:
    """Drop the legend, which a page gives once, and any column that is empty."""
    kept = [k for k in range(len(table.header)) if any(row[k] for row in table.rows)]
    header, *rows = ([row[k] for k in kept] for row in (table.header, *table.rows))
    caption = table.caption.partition(" Scores are in percent")[0]
    return replace(table, caption=caption, header=header, rows=rows)


def results(beside: Beside, page: Page) -> str:
    document = compose_document(beside.findings)
    tables = {table.name: table for table in document.tables}
    legend = beside.legend(loss=any("loss" in table.scores for table in beside.paper.tables))
    return "\n".join(
        [
            f"{lengths(beside.findings)} {legend} {beside.counting()}".strip() + "\n",
            *(shortened(tables[name]).markdown() for name in page.tables),
            f"![]({page.name}.png)\n\n{page.caption}\n",
            "## Its claims\n",
            claims_table(beside).markdown(),
        ]
    )


def write_ablation(study: Path) -> None:
    document = compose_document(Findings.read(study))
    table = next(each for each in document.tables if each.name == "ablation")
    rewrite(ROOT / "docs/lesions.md", table.markdown())


def rewrite(page: Path, text: str) -> None:
    above = page.read_text(encoding="utf-8").partition(MARK)[0]
    page.write_text(f"{above}{MARK}\n\n{text}", encoding="utf-8")


def write_paper(study: Path) -> None:
    beside = Beside.of(Findings.read(study))
    page = PAGES[beside.paper.title]
    file, readme = ROOT / f"docs/papers/{page.name}.md", ROOT / "README.md"
    rewrite(file, results(beside, page))

    figure = Image.open(study / f"figures/{page.figure}.png").convert("RGB")
    figure.thumbnail((_MOST_PIXELS_ACROSS, figure.height), Image.Resampling.LANCZOS)
    figure.save(file.with_suffix(".png"), optimize=True)

    # A row's first two cells, which name the paper and the data, stay as they are.
    row = rf"^(\| \[[^]]+\]\(docs/papers/{page.name}\.md\) \|[^|]+\|).*$"
    cells = " | ".join(map(str, beside.sides(beside.paper.headline)))
    text = re.sub(row, rf"\1 {cells} |", readme.read_text(encoding="utf-8"), flags=re.MULTILINE)
    readme.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", type=Path, nargs="*")
    parser.add_argument("--ablation", type=Path, help="that of the rice pipeline")
    options = parser.parse_args()
    for folder in options.studies:
        write_paper(folder)
    if options.ablation:
        write_ablation(options.ablation)
