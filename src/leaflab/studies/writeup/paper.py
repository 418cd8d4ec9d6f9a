"""Writing up a paper's study, with reported, paper-protocol and clean figures side by side."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from leaflab.data.prepared import PAPER_PROTOCOL
from leaflab.errors import require_choice
from leaflab.reporting.names import listed
from leaflab.reporting.tables import Table
from leaflab.settings.papers import Exhibit, Paper
from leaflab.sizes import as_size, size_in_words
from leaflab.studies.findings import Findings
from leaflab.studies.results import Result, Results, finished
from leaflab.studies.writeup import tables
from leaflab.studies.writeup.beside import SIDES, Beside
from leaflab.studies.writeup.by_task import SingleLabelExhibits
from leaflab.studies.writeup.claims import claims_table
from leaflab.studies.writeup.document import Chapter, Document, Figure
from leaflab.studies.writeup.figures import DRAWINGS, Subject
from leaflab.studies.writeup.recipes import recipes_table

_TABLES = ("accuracy", "scores", "costs", "classes", "counts")


def check_exhibits(paper: Paper) -> None:
    for exhibit in paper.tables:
        require_choice("a table's kind", exhibit.kind, _TABLES)
    for exhibit in paper.figures:
        require_choice("a figure's kind", exhibit.kind, [*DRAWINGS, "beside"])


def paper_document(findings: Findings) -> Document:
    beside = Beside.of(findings)
    paper, names, claims = beside.paper, beside.names, claims_table(beside)
    ran = {protocol: own for protocol, own in findings.results.items() if finished(own)}
    side_by_side = Chapter(
        "Beside the paper",
        [*filter(None, map(beside.table, paper.tables))],
        [beside.figure(exhibit) for exhibit in paper.figures if exhibit.kind == "beside"],
        paper.protocol.words,
    )
    chapters = [side_by_side, Chapter("The paper's claims", [claims])]
    chapters += [_exhibits(beside, protocol) for protocol in ran]
    own_runs = {k: own for k, own in next(iter(ran.values())).items() if not paper.runs[k].swarm_of}
    chapters.append(Chapter("Tests", [tables.pairs_table(findings.pairs, names)]))
    chapters.append(Chapter("Recipes", [recipes_table(own_runs, names)], in_appendix=True))
    headline = zip(SIDES, beside.sides(paper.headline), strict=True)
    figures = " ".join(f"{side}: {cell}." for side, cell in headline if cell)
    subject = names.other(beside.reproduced.crop) or names.source(findings.outline.source)
    notes = [PAPER_PROTOCOL] if "paper" in ran else []
    if beside.reproduced.shortened and not findings.outline.mark:
        notes.append(f"This study is shortened. {lengths(findings)}")
    return Document(
        title=f"{paper.title} on {subject}",
        summary=[f"{names.model(paper.headline)}. {figures} {beside.counting()}".strip()]
        + [f"{says}: {verdict}." for says, verdict, _ in claims.rows],
        notes=notes,
        chapters=chapters,
    )


def lengths(findings: Findings) -> str:
    """Say at what size and for how long the networks really trained."""
    names, labels = Beside.of(findings).names, dict[str, list[str]]()
    results = finished(findings.results["paper"]) | findings.done
    for label, result in results.items():
        if result.is_network and result.entry.label == label and (facts := result.records[0]):
            stage = facts["stages"][-1]
            size = size_in_words(as_size(facts["size"]))
            words = f"{stage['steps']:,} steps of {stage['batch_size']} at {size} px"
            labels.setdefault(words, []).append(names.model(label))
    if not labels:
        return ""
    usual, *others = sorted(labels, key=lambda words: -len(labels[words]))
    exceptions = [f"{listed(labels[words])} for {words}" for words in others]
    text = "; ".join([f"The networks trained for {usual}", *exceptions]) + "."
    protocol = Beside.of(findings).paper.protocol
    every = protocol.times * len(findings.folder.photos.table)
    if finished(findings.results["paper"]) and protocol.pictures and protocol.pictures < every:
        text += (
            f" The paper protocol drew {protocol.pictures:,} of its {every:,} pictures, so it "
            "leaks less than in full."
        )
    return text


def crops_document(findings: Findings, paper: Paper, crops: Mapping[str, str]) -> Document:
    studies = {k: Beside.of(Findings.read(findings.folder.out / own)) for k, own in crops.items()}
    rows = [[crop, *own.sides(paper.headline)] for crop, own in studies.items()]
    caption = f"{paper.headline}, by crop. {Beside.of(findings).legend(accuracy=True)}"
    return Document(
        title=paper.title,
        summary=[f"A model for each of {len(crops)} crops."],
        chapters=[Chapter("Crops", [Table("crops", caption, ["Crop", *SIDES], rows)])],
        links={crop: f"{own}/report.html" for crop, own in crops.items()},
    )


def _exhibits(beside: Beside, protocol: str) -> Chapter:
    findings, paper = beside.findings, beside.paper
    results, leaks = findings.results[protocol], protocol == "paper"
    exhibits = SingleLabelExhibits(findings.folder.task, beside.names)
    chapter = Chapter(
        "Under the paper's protocol" if leaks else "Under the clean protocol",
        mark=PAPER_PROTOCOL if leaks else "",
    )

    def parts_of(exhibit: Exhibit) -> tuple[str, str, Results]:
        chosen = {label: results[label] for label in exhibit.runs or [paper.headline]}
        name = f"{exhibit.name}_paper_protocol" if leaks else exhibit.name
        shown = _what_is_shown(exhibit, finished(chosen), beside)
        return name, f"{beside.caption(exhibit)} {shown}".strip(), chosen

    for exhibit in paper.tables:
        name, caption, chosen = parts_of(exhibit)
        if exhibit.kind == "scores":
            chapter.tables.append(exhibits.macro_table(finished(chosen), name, caption))
        elif exhibit.kind == "costs":
            chapter.tables.append(tables.costs_table(chosen, exhibits.names, name, caption))
        elif exhibit.kind == "classes" and finished(chosen):
            first = next(iter(finished(chosen).values()))
            chapter.tables.append(exhibits.classes_table(first, name, caption, leaks))
    for exhibit in paper.figures:
        name, caption, chosen = parts_of(exhibit)
        if finished(chosen) and exhibit.kind in DRAWINGS:
            subject = Subject(findings, exhibits, finished(chosen), leaks)
            draw = partial(_draw, exhibit.kind, subject)
            chapter.figures.append(Figure(name, caption, draw, reused=False))
    return chapter


def _what_is_shown(exhibit: Exhibit, results: Mapping[str, Result], beside: Beside) -> str:
    """Return what a paper's file cannot say in a caption, since it depends on what ran."""
    label, first = next(iter(results.items()), ("", None))
    if not first:
        return ""
    several_runs = len(first.runs) > 1
    if exhibit.kind == "histories":
        return "Lines are means over the runs, and bands their range." if several_runs else ""
    if exhibit.kind == "curves":
        return "This is the first of the runs." if several_runs else ""
    is_of_one = exhibit.kind in ("classes", "confusion", "confusion_percent", "roc")
    return f"It is of {beside.names.model(label)}." if is_of_one and len(exhibit.runs) > 1 else ""


def _draw(kind: str, subject: Subject, path: Path) -> None:
    DRAWINGS[kind](path, subject)
