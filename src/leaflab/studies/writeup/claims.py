"""Whether each of a paper's claims holds, by the study's own tests under the clean protocol."""

from dataclasses import dataclass

from leaflab.reporting.names import listed
from leaflab.reporting.tables import Table
from leaflab.settings.papers import Claim
from leaflab.studies.differences import Pair, one_family, pair_of
from leaflab.studies.outline import SMOKE
from leaflab.studies.results import Result
from leaflab.studies.writeup.beside import Beside, as_number
from leaflab.studies.writeup.tables import tests_in_words
from leaflab.studies.writeup.wording import gap

HOLDS, FAILS, UNTOLD = "holds", "does not hold", "cannot be told here"


@dataclass(frozen=True)
class Judged:
    """A verdict and what it rests on, for a claim or for one of its pairs."""

    verdict: str
    evidence: str = ""
    doubt: str = ""  # Why a test could not decide, other than by its interval.


def claims_table(beside: Beside) -> Table:
    findings = beside.findings
    pairs = one_family(findings.done, findings.headline, findings.claimed_pairs)
    rows = []
    for claim in beside.paper.claims:
        judged = judge(claim, pairs, beside)
        evidence = " ".join(filter(None, [judged.evidence, judged.doubt]))
        rows.append([claim.says, judged.verdict, evidence])
    caption = (
        "The paper's claims, under the clean protocol. One holds if each of its comparisons is "
        "significant in its favour, and does not if any is significant against it."
    )
    if beside.reproduced.shortened:
        caption += " The runs are shortened, and the verdicts are of those."
    if pairs:
        caption += f" Differences are in points of accuracy. {tests_in_words(pairs)}"
    return Table("claims", caption, ["Claim", "Verdict", "Evidence"], rows)


def judge(claim: Claim, pairs: list[Pair], beside: Beside) -> Judged:
    if claim.untested:
        return Judged(UNTOLD, doubt=claim.untested)
    done, names = beside.findings.done, beside.names
    ran = [pair for pair in claim.pairs if {*pair} <= done.keys()]
    if claim.by == "parameters":
        parts = [_by_size(first, second, beside) for first, second in ran]
    else:
        parts = [_by_accuracy(claim, first, second, pairs, beside) for first, second in ran]
    missing = dict.fromkeys(k for pair in claim.pairs for k in pair if k not in done)
    if missing:
        parts.append(Judged(UNTOLD, doubt=f"Not run: {listed([*map(names.model, missing)])}."))
    verdicts = {part.verdict for part in parts}
    evidence = "; ".join(part.evidence for part in parts if part.evidence)
    return Judged(
        FAILS if FAILS in verdicts else UNTOLD if UNTOLD in verdicts else HOLDS,
        f"{evidence}." if evidence else "",
        " ".join(dict.fromkeys(part.doubt for part in parts if part.doubt)),
    )


def _by_size(first: str, second: str, beside: Beside) -> Judged:
    own, other = (beside.findings.done[k].costs.get("parameters") for k in (first, second))
    if not (own and other):
        return Judged(UNTOLD, doubt="Only networks have parameters to count.")
    name = beside.names.model
    evidence = f"{name(first)} {own / 1e6:.1f} M against {name(second)} {other / 1e6:.1f} M"
    return Judged(HOLDS if own < other else FAILS, evidence)


def _by_accuracy(
    claim: Claim, first: str, second: str, pairs: list[Pair], beside: Beside
) -> Judged:
    pair = pair_of(pairs, first, second) or pair_of(pairs, second, first)
    if not pair:
        return Judged(UNTOLD, doubt="Its runs have different folds.")
    name, difference = beside.names.model, pair.difference
    evidence = f"{name(pair.first)} against {name(pair.second)}, {gap(pair.metric, difference)}"
    own, other = (as_number(beside.reported(k).get("accuracy")) for k in (pair.first, pair.second))
    if own and other and not beside.paper.protocol.one_vs_rest:  # Else on another scale.
        evidence += f", reported {own - other:+.1f}".replace("-", "\N{MINUS SIGN}")
    if doubt := _too_weak(claim, pair, beside):
        return Judged(UNTOLD, evidence, doubt)
    if not difference.significant:
        return Judged(UNTOLD, evidence)
    return Judged(HOLDS if pair.first_is_ahead == (pair.first == first) else FAILS, evidence)


def _too_weak(claim: Claim, pair: Pair, beside: Beside) -> str:
    """Return why these runs cannot decide, whatever their test says."""
    findings, shortened = beside.findings, beside.reproduced.shortened
    if findings.outline.mark == SMOKE:
        return "A smoke test decides nothing."
    if not pair.difference.tests_methods:
        return "One run of each gives no verdict: set folds=5."
    runs, lacking = beside.paper.runs, beside.reproduced.without_source
    if len({k in lacking for k in (pair.first, pair.second) if runs[k].source}) > 1:
        return "Only one of them started from the paper's source."
    for label in (pair.first, pair.second):
        if shortened and not _beats_guessing(findings.done[label]):
            name = beside.names.model(label)
            return f"Shortened, {name} does no better than always naming the commonest class."
    if shortened and claim.needs_full_run:
        return "Shortened runs would decide this by their shortness."
    return ""


def _beats_guessing(result: Result) -> bool:
    interval = result.estimate(result.task.metrics["accuracy"])[1]
    commonest = result.predictions["label"].value_counts(normalize=True).max()
    return bool(interval and interval[0] > commonest)
