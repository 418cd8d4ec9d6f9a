"""What `--help` says of each command."""

import textwrap
from collections import defaultdict
from dataclasses import dataclass

from leaflab.settings.schema import (
    EvaluateSettings,
    PredictSettings,
    Settings,
    TrainSettings,
    setting_names,
)


@dataclass(frozen=True)
class Command:
    summary: str
    schema: type[Settings] | None = None
    guide: str = ""

    def details(self) -> str:
        if not self.schema:
            return self.guide
        sections = defaultdict(list)
        for name in setting_names(self.schema):
            sections[name.rpartition(".")[0]].append(name)
        listed = (
            textwrap.fill(" ".join(names), 90, initial_indent="  ", subsequent_indent="    ")
            for names in sections.values()
        )
        return "\n".join([self.guide, "all settings (see docs/configuration.md):", *listed])


_TRAIN = """\
examples:
  leaflab train experiment=demo
  leaflab train data.path=~/leaves out=runs/a
  leaflab train data.path=labels.csv data.group=plot model=se_alexnet train.epochs=20
  leaflab train experiment=vgnet data.path=~/corn
  leaflab train -m model=vgnet,my_nets.py:tiny_net seed=0,1,2 data.path=~/leaves

main settings:
  data.path    a folder of class folders, a zip of one, or a CSV or xlsx label file
  data.group   photos to keep together: a column, a folder level, or a file-name pattern
  model        a name from `leaflab models`, any timm name, or my_nets.py:factory
  experiment   demo, best, a paper's model name for its recipe, or a YAML file
  out          the run's folder; an unfinished run there resumes
"""
_EVALUATE = """\
examples:
  leaflab evaluate run=runs/a data.path=~/other_site out=runs/a-site2
  leaflab evaluate run=runs/a data.path=~/other_site data.class_map=names.csv

Photos that the run learned from or was chosen on, and their copies, are left out.
"""
_PREDICT = """\
examples:
  leaflab predict run=runs/a images=~/new_photos out=predictions.csv
  leaflab predict run=runs/a model=my_nets.py:tiny_net images=[a.jpg,b.jpg]
"""
COMMANDS = {
    "train": Command("Train a model, score it and write a report.", TrainSettings, _TRAIN),
    "evaluate": Command("Score a finished run on labelled photos.", EvaluateSettings, _EVALUATE),
    "predict": Command("Classify photos with a finished run.", PredictSettings, _PREDICT),
    "models": Command("List the models with their size, cost and paper."),
}
