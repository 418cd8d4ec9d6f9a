import runpy
import shutil
from pathlib import Path

import pandas as pd
import pytest

import leaflab
from leaflab.settings.compose import choices
from leaflab.settings.papers import read_paper
from leaflab.studies.entries import Contender, layered
from leaflab.studies.findings import Findings
from leaflab.studies.writeup.beside import Beside

# Tens of millions of parameters each. Their settings are checked, but they are not trained here.
LARGE = {"AlexNet", "VGG11", "VGG16", "ZFNet", "ResNet50", "InceptionV3", "Xception"}
PAGES = runpy.run_path(str(Path(__file__).parents[2] / "scripts/paper_pages.py"))


@pytest.mark.parametrize("name", choices("paper"))
def test_a_miniature_of_each_study(name, other_leaves):
    paper = read_paper(name)
    for label in LARGE & {*paper.runs}:
        Contender.of(label, None, layered(paper.set, paper.runs[label].set))
    runs = [label for label in paper.runs if label not in LARGE]
    size = 96 if name == "alexnet_inception" else 32
    study = leaflab.reproduce(
        name, other_leaves, budget="smoke", runs=runs, pretrained=False, size=size, steps=2
    )
    failed = {k: v for k, v in study.results["clean"].items() if isinstance(v, str) and k in runs}
    assert all("It needs sources." in reason for reason in failed.values()), failed
    assert set(study.figures) == {figure.name for figure in paper.figures}
    assert {t.name for t in paper.tables if t.runs != ["VGG16"]} <= set(study.tables)
    for file in (*study.path.glob("tables/*"), study.path / "report.html"):
        assert "these numbers mean nothing" in file.read_text(encoding="utf-8")

    page = PAGES["PAGES"][paper.title]
    text = PAGES["results"](Beside.of(Findings.read(study.path)), page)
    assert page.figure in study.figures
    assert all(f"| {claim.says} | " in text for claim in paper.claims)


OWN = """
title: Mine
data: my photos
headline: Net
per_crop: true
protocol: {times: 3, one_vs_rest: true}
set: {model: "%s:tiny_net", data.size: 16, train.epochs: 1}
runs:
  Net: {reported: {apple: 91.5, corn: 80}}
  Chained: {source: lab}
tables: [{kind: accuracy, name: both, caption: Both., runs: [Net, Chained]}]
figures: [{kind: confusion, name: confusion, caption: Confusion.}]
"""


def test_a_users_own_paper_by_crop_under_both_protocols(
    leaves, other_leaves, nets_file, no_reports
):
    Path("mine.yaml").write_text(OWN % nets_file)
    for crop, names in {"Apple": ("rust", "blight"), "Corn_(maize)": ("mildew", "healthy")}.items():
        for name in names:
            shutil.copytree(leaves / name, f"data/{crop}___{name}")
    study = leaflab.reproduce(
        "mine.yaml", "data", protocol="both", sources={"lab": other_leaves}, out="a"
    )
    assert study.tables["crops"]["Reported"].tolist() == ["91.5", "80"]
    assert pd.read_csv("a/Apple/tables/both.csv")[["Paper protocol", "Clean"]].gt(0).all(axis=None)
    (pool,) = Path("a/Apple/folds").glob("paper-protocol-*")
    assert pd.read_csv(pool)["split"].value_counts().to_dict() == {"train": 115, "test": 29}
    assert Path("a/Apple/figures/confusion_paper_protocol.pdf").is_file()
    assert leaflab.load("a").tables["crops"].equals(study.tables["crops"])
    methods = " ".join(leaflab.load("a/Apple").methods)
    assert "gave one split of 115 training and 29 test pictures" in methods
    assert "The weights with the best test accuracy" in methods
    assert "these scores leak" in Path("a/Apple/report.html").read_text(encoding="utf-8")


def test_one_study_has_one_budget(other_leaves, no_figures):
    shared = {"runs": ["SVM"], "size": 32, "folds": 1, "out": "study"}
    leaflab.reproduce("vgnet", other_leaves, budget="smoke", **shared)
    with pytest.raises(leaflab.LeaflabError, match="was run with budget=smoke"):
        leaflab.reproduce("vgnet", other_leaves, **shared | {"runs": ["BP network"]})
