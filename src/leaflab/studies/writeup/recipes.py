"""Each model and how it was trained: a paragraph for the methods, and a row for a table."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from leaflab.reporting.names import in_sentence, listed
from leaflab.reporting.tables import Table
from leaflab.runs.identity import deciding_settings
from leaflab.settings.schema import TrainSettings
from leaflab.sizes import size_in_words
from leaflab.studies.entries import SHARED, in_words
from leaflab.studies.results import Result, Results, finished
from leaflab.studies.writeup.citations import backbone_in_words, cite
from leaflab.studies.writeup.ran import Ran, jobs_of
from leaflab.studies.writeup.training import (
    OF_CLASSICAL,
    OF_NETWORKS,
    Absent,
    Aspect,
    Jobs,
    component,
    in_some,
    other_settings,
)
from leaflab.studies.writeup.wording import Names, layer_in_words, setting_title, span

_CLASSICAL = {
    "svm": "a support vector machine",
    "knn": "a k-nearest-neighbours classifier",
    "random_forest": "a random forest",
    "mlp": "a multilayer perceptron",
}
_LENGTHS = ("steps", "epochs", "batch_size")
_IN_THE_LINE = {
    *("data.size", "model.name", "model.pretrained", "model.insert", "train.optimizer"),
    *("train.epochs", "train.steps", "train.min_epochs", "train.batch_size", "train.lr"),
    *("train.head_steps", "train.head_lr"),
}
_OUTSIDE = "was trained outside leaflab, and only its predictions on the test photos were scored."


@dataclass(frozen=True)
class _Account:
    """One model's sentences. `start` says what it is, and only one `kind` are set side by side."""

    label: str
    result: Result
    kind: str
    start: str
    aspects: list[str]


def model_paragraphs(results: Mapping[str, Result], names: Names) -> list[str]:
    """Describe one model in full, and each further one by how it differs from the nearest."""
    paragraphs, told = [], list[_Account]()
    for label, result in results.items():
        if not result.runs:
            paragraphs.append(f"{names.model(label)} {_OUTSIDE}")
            continue
        own = _account(label, result)
        sentences = [text for text in own.aspects if not isinstance(text, Absent)]
        peers = [other for other in told if other.kind == own.kind]
        if peers:
            nearest = min(peers, key=lambda other: len(_contrasts(own, other)))
            contrasts, name = _contrasts(own, nearest), names.model(nearest.label)
            if len(contrasts) <= len(sentences) / 2 or not contrasts:
                apart = ", except as follows." if contrasts else "."
                sentences = [f"Its training was the same as that of {name}{apart}", *contrasts]
        twins = [k for k in peers if k.start == own.start and not _contrasts(own, k)]
        sentences += [_remaining_difference(own, twin, names) for twin in twins]
        paragraphs.append(" ".join([_opening(own, names), *filter(None, sentences)]))
        told.append(own)
    return paragraphs


def _opening(own: _Account, names: Names) -> str:
    name, ablation = names.model(own.label), names.outline.ablation
    if own.start.startswith(f"{name} [@"):
        return f"We used {own.start}."
    variant = "The variant " if ablation and ablation.variants.get(own.label) else ""
    return f"{variant}{name} is {own.start}."


def _contrasts(own: _Account, other: _Account) -> list[str]:
    return [a for a, b in zip(own.aspects, other.aspects, strict=True) if a != b]


def _remaining_difference(own: _Account, twin: _Account, names: Names) -> str:
    """Two models that differ never read the same, even where no sentence covers how."""
    first, second = own.result.entry.identity, twin.result.entry.identity
    if not first or not second:
        return ""
    differences = []
    for name in first.differences(second):
        if name in first.settings | second.settings:
            value = first.settings.get(name)
            differences.append(f"{name} ({'its default' if value is None else in_words(value)})")
        else:
            differences.append(f"the code of {name}" if name.startswith("train.") else name)
    if not differences:
        return ""
    return f"It was set up differently from {names.model(twin.label)} in {listed(differences)}."


def _account(label: str, result: Result) -> _Account:
    jobs = jobs_of(result)
    chosen = [own["chosen"] for own in result.tunings] or [0] * len(jobs)
    groups = [[job for job, k in zip(jobs, chosen, strict=True) if k == own] for own in {*chosen}]
    aspects = [*(OF_NETWORKS if jobs[0].is_network else OF_CLASSICAL), other_settings]
    starts = Counter(_start(job) for job in jobs)
    start = ". Otherwise it is ".join(
        text if len(starts) == 1 else f"{text}, in {n} of {len(jobs)} runs"
        for text, n in starts.items()
    )
    sentences = [_over_candidates(aspect, groups, jobs) for aspect in aspects]
    kind = "network" if jobs[0].is_network else jobs[0].facts["name"]
    return _Account(label, result, kind, start, [*sentences, _tuned(result)])


def _over_candidates(aspect: Aspect, groups: list[list[Ran]], jobs: Jobs) -> str:
    """Where the jobs of a tuned model chose settings that change a sentence, give each."""
    if not groups[1:] or len({_on_one_fold(aspect, group, jobs[0]) for group in groups}) == 1:
        return aspect(jobs)
    texts: Counter[str] = Counter()
    for group in groups:
        texts[aspect(group)] += len(group)
    return " ".join(in_some(text, runs, len(jobs)) for text, runs in texts.most_common())


def _on_one_fold(aspect: Aspect, group: Jobs, first: Ran) -> str:
    """Return what these settings would say with the lengths and the outcome of the first job."""
    job = group[0]
    facts = job.facts | {k: first.facts[k] for k in ("variant_kept", "methods")}
    if job.is_network and job.stages.keys() == first.stages.keys():
        lengths = {k: {n: first.stages[k][n] for n in _LENGTHS} for k in job.stages}
        facts["stages"] = [stage | lengths[name] for name, stage in job.stages.items()]
        facts["kept"] = job.facts["kept"] | {"stage": first.facts["kept"]["stage"]}
    return aspect([Ran(job.settings, facts)])


def _tuned(result: Result) -> str:
    if not result.tunings:
        return Absent("It was not tuned.")
    values = [trial["values"] for trial in result.tunings[0]["trials"]]
    lists = {name: [*dict.fromkeys(own[name] for own in values)] for name in values[0]}
    tried = [
        f"the {in_sentence(setting_title(k))} ({listed(own, 'or')})" for k, own in lists.items()
    ]
    return f"Tuning chose {listed(tried)} in each run."


def _start(job: Ran) -> str:
    facts = job.facts
    if not job.is_network:
        features = f"{facts['features']} hand-made" if "features" in facts else "hand-made"
        kind = _CLASSICAL.get(facts["name"], facts["name"])
        return f"{kind}{cite('pedregosa2011')} on {features} features of colour, texture and shape"
    text = backbone_in_words(facts["backbone"], facts.get("reference", ""))
    if facts.get("from_user"):
        base = backbone_in_words(facts.get("reference", ""))
        text = f"the custom network {facts['backbone']}" + (f", built on {base}" if base else "")
    extras = [
        f"{component(block, 'block')} after {layer_in_words(layer)}"
        for layer, blocks in facts.get("inserts", {}).items()
        for block in blocks
    ]
    options = facts.get("options", job["model.options"])
    extras += [f"{name} = {in_words(value)}" for name, value in options.items()]
    if options and not facts.get("from_user"):
        text = f"a variant of {text}, built"
    text += f" with {listed(extras)}" if extras else ""
    size = f"has {facts['parameters']:,} parameters and " if "parameters" in facts else ""
    return f"{text}. It {size}was {_first_weights(job)}"


def _first_weights(job: Ran) -> str:
    start, weights = _start_alone(job), job.facts.get("published_weights")
    if start == "from scratch":
        return "trained from random weights"
    if start == "pretrained":
        return "started from its published weights"
    if not start.startswith("pretrained (") or not weights:
        return f"started {start}"
    if re.search(r"in(1|12|21|22)k|download\.pytorch\.org", weights):
        source = "torchvision's weights" if "pytorch.org" in weights else f"the weights {weights}"
        cited = cite("wightman2019") if weights.startswith("timm/") else ""
        return f"pretrained on ImageNet{cite('deng2009')}, with {source}{cited}"
    return f"started from the weights {weights}{cite('wightman2019') if 'timm/' in weights else ''}"


def _start_alone(job: Ran) -> str:
    return job.facts["start"].partition(", with new layers")[0]


def recipes_table(results: Results, names: Names) -> Table:
    """A line for each, with every setting in which the networks differ."""
    jobs = {label: jobs_of(result) for label, result in finished(results).items() if result.runs}
    settings = {
        label: [deciding_settings(TrainSettings, job.settings) for job in own]
        for label, own in jobs.items()
    }
    networks = [each for k, own in settings.items() for each in own if jobs[k][0].is_network]
    varying = {
        name
        for name in {name for each in networks for name in each} - SHARED - _IN_THE_LINE
        if any(each.get(name) != networks[0].get(name) for each in networks)
    }
    rows = []
    for label, result in results.items():
        if isinstance(result, str):
            text = f"Not run: {result}"
        elif not result.runs:
            text = result.entry.recipe
        else:
            own = sorted(varying) if jobs[label][0].is_network else []
            values = {name: _either(job[name] for job in jobs[label]) for name in own}
            extras = [f"{name.partition('.')[2]} {value}" for name, value in values.items()]
            text = "; ".join([*_line(jobs[label]), *filter(None, [", ".join(extras)])])
        rows.append([names.model(label), text])
    caption = "How each model was trained, with the settings in which the networks differ."
    return Table("recipes", caption, ["Model", "Recipe"], rows)


def _either(values: Iterable[object]) -> str:
    shown = ("default" if value is None else in_words(value) for value in values)
    return " or ".join(dict.fromkeys(shown))


def _line(jobs: Jobs) -> list[str]:
    name, size = (
        _either(job.facts["name"] for job in jobs),
        _either(size_in_words(job["data.size"]) for job in jobs),
    )
    if not jobs[0].is_network:
        return [f"{name} on hand-made features at {size} px"]
    words = [f"{name} at {size} px, {_either(map(_start_alone, jobs))}"]
    for stage in dict.fromkeys(name for job in jobs for name in job.stages):
        own = [job.stages[stage] for job in jobs if stage in job.stages]
        words.append(
            f"{stage} stage: {span(each['steps'] for each in own)} steps of "
            f"{span(each['batch_size'] for each in own)} at {_either(each['lr'] for each in own)}"
        )
    words.append(_either(job["train.optimizer"] for job in jobs))
    if early := sum(job.facts["kept"]["stage"] != "train" for job in jobs):
        words.append(f"weights kept from the head stage in {early} of {len(jobs)} runs")
    return words
