"""Building a run's network and giving it its first weights."""

from collections.abc import Sequence

import torch
from torch import nn

from leaflab.data.reading import existing
from leaflab.models.anatomy import Anatomy, dissect, example_images
from leaflab.models.check import check_output
from leaflab.models.spec import ModelSpec
from leaflab.settings.schema import TrainSettings
from leaflab.transfer.weights import Start, load_weights


def start_network(
    spec: ModelSpec, settings: TrainSettings, classes: Sequence[str]
) -> tuple[Anatomy, Start]:
    model, size = settings.model, settings.data.size or spec.size
    torch.manual_seed(settings.seed)
    net = spec.build(len(classes), size, model.pretrained is True, model.options).cpu()
    if spec.from_user or size != spec.size or model.options:  # Published ones are known to work.
        check_output(spec, net, len(classes), size, model.options)
    anatomy = dissect(net, example_images(size, count=1))
    if isinstance(model.pretrained, str):
        start = load_weights(anatomy, existing(model.pretrained, "model.pretrained"), classes)
    elif model.pretrained:
        start = Start(
            f"the trunk from {spec.weights}; the last layer is new", knows_classes=spec.from_user
        )
    else:
        start = Start("as the model's code makes them" if spec.from_user else "random")
    if (
        model.pretrained
        and settings.train.head_steps
        and not start.knows_classes
        and anatomy.separable
    ):
        # A random last layer would send noise back into the pretrained layers.
        for parameter in anatomy.last.parameters():
            nn.init.zeros_(parameter)
    return anatomy, start
