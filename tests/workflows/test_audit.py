import shutil

import pandas as pd
import pytest
from PIL import Image, ImageOps

import leaflab
from leaflab.data.generated import write_leaves
from leaflab.errors import LeaflabError


@pytest.fixture
def clean(tmp_path):
    write_leaves(tmp_path / "data" / "train", per_class=30)
    write_leaves(tmp_path / "data" / "test", per_class=5, seed=1)
    return tmp_path / "data"


def names(table):
    return {path.rpartition("/")[2] for path in table["path"]}


def test_a_clean_set_has_no_findings(clean):
    audit = leaflab.audit(clean, features="handmade", out="audit")
    assert audit.findings == {}
    assert pd.read_csv("audit/classes.csv")[["train", "test"]].values.tolist() == [[30, 5]] * 4
    assert "Nothing to put right" in audit._repr_html_()
    with pytest.raises(LeaflabError, match="never overwritten"):
        leaflab.audit(clean, features="handmade", out="audit")


def test_planted_faults_are_found(clean):
    rust, healthy = clean / "train/rust", clean / "train/healthy"
    (rust / "cut.jpg").write_bytes((rust / "rust_000.jpg").read_bytes()[:900])
    Image.new("RGB", (99, 99), "grey").save(healthy / "<b>blank.png")
    Image.open(rust / "rust_001.jpg").rotate(33, Image.BILINEAR).save(clean / "test/rust/leak.jpg")
    shutil.copy(clean / "train/mildew/mildew_002.jpg", clean / "train/blight/twice.jpg")
    (rust / "rust_003.jpg").rename(healthy / "mislabelled.jpg")

    tables = (audit := leaflab.audit(clean, features="handmade")).tables
    assert names(tables["unreadable"]) == {"cut.jpg"}
    assert names(tables["odd_files"]) == {"<b>blank.png"}
    assert names(tables["copies_across_split"]) == {"rust_001.jpg", "leak.jpg"}
    assert names(tables["copies_with_two_labels"]) == {"mildew_002.jpg", "twice.jpg"}
    assert "mislabelled.jpg" in names(tables["suspect_labels"][:2].query("likely_wrong"))
    assert audit.findings.keys() == tables.keys() - {"classes", "background"}
    assert "<b>blank" not in (audit.path / "report.html").read_text()


def test_a_background_that_tells_the_class_is_found_even_offline(clean, monkeypatch):
    def offline(_):
        raise LeaflabError("The weights could not be fetched. Connect.")

    monkeypatch.setattr("leaflab.models.hub.hub_file", offline)
    for path in clean.glob("*/[rm]*/*.jpg"):
        frame = "navy" if path.parent.name == "rust" else "white"
        ImageOps.expand(Image.open(path), 8, frame).save(path)
    audit = leaflab.audit(clean)
    assert audit.metrics["background"]["balanced_accuracy"] > 0.65
    assert "experiment=field" in audit.findings["background"]
    assert "hand-made features, which see less" in audit._repr_html_()
