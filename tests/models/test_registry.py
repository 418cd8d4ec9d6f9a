import pytest
import torch
from torch import nn
from torch.nn import functional as F

import leaflab
from leaflab import LeaflabError, check_model, create_model, list_models, register_model
from leaflab.models import registry
from leaflab.models.check import smallest_size


@pytest.fixture(autouse=True)
def own_registry(monkeypatch):
    monkeypatch.setattr(registry, "_REGISTERED", {})


@pytest.mark.parametrize("name", list_models())
def test_every_model_maps_its_input_to_logits(name):
    size = registry.resolve(name).size
    with torch.device("meta"):
        net = create_model(name, num_classes=7).train()
        assert net(torch.empty(2, 3, size, size)).shape == (2, 7)


@pytest.mark.parametrize("name", list_models())
def test_every_model_keeps_the_contract_at_its_smallest_size(name):
    if name in ("vgg11", "vgg16"):
        pytest.skip("130 million parameters take too long to draw")
    size = smallest_size(registry.resolve(name), 3, {}, above=31)
    assert size <= (64 if name in ("atr_lenet", "se_alexnet") else 128)
    check_model(name, 3, size)


def test_a_size_that_is_too_small_names_the_minimum():
    with pytest.raises(LeaflabError, match=r"data\.size to at least 81"):
        check_model("alexnet_inception", size=64)


def test_a_shortened_dinov2_keeps_the_first_blocks():
    with torch.device("meta"):
        whole, short = (
            create_model(name).state_dict() for name in ("dinov2_small", "dinov2_short")
        )
    assert {name.split(".")[3] for name in whole.keys() - short.keys()} == {"9", "10", "11"}
    with pytest.raises(LeaflabError, match="from 1 to 12"):
        create_model("dinov2_small", depth=0)


def test_every_way_to_name_a_model(tiny_net, nets_file):
    register_model(name="mine", size=32)(tiny_net)
    assert "mine" in list_models()
    for model in ("mine", f"{nets_file}:tiny_net", tiny_net, tiny_net(5), "resnet10t"):
        assert create_model(model, 5).eval()(torch.zeros(1, 3, 32, 32)).shape == (1, 5)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("vgnett", "Did you mean vgnet"),
        ("missing.py:net", "no file"),
        ("{file}:tiny_nett", "Did you mean tiny_net"),
        ("resnet18.no_such_tag", "no_such_tag"),
    ],
)
def test_a_wrong_name_is_explained(model, message, nets_file):
    with pytest.raises(LeaflabError, match=message):
        create_model(model.format(file=nets_file))


def test_a_built_in_name_cannot_be_taken(tiny_net):
    with pytest.raises(LeaflabError, match="built-in"):
        leaflab.register_model(name="vgnet")(tiny_net)


@pytest.mark.parametrize("name", ["vgnet", "resnet18"])
def test_weights_that_cannot_be_had_are_an_error(name, monkeypatch):
    def offline(*_, **__):
        raise FileNotFoundError("no network")

    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)
    with pytest.raises(LeaflabError, match=r"could not be fetched.*model\.pretrained=false"):
        create_model(name, pretrained=True)


class Faulty(nn.Module):
    def __init__(self, num_classes, fault):
        super().__init__()
        self.fault, self.last = fault, nn.Linear(3, 2 if fault == "width" else num_classes)
        self.hidden = [nn.Linear(3, 3) if fault == "list" else nn.Identity()]

    def forward(self, images):
        logits = self.last(self.hidden[0](images.mean((2, 3))))
        return {
            "softmax": logits.softmax(1),
            "tuple": (logits, logits),
            "dropout": F.dropout(logits),
            "detached": logits.detach(),
        }.get(self.fault, logits)


@pytest.mark.parametrize(
    ("fault", "advice"),
    [
        ("width", "num_classes outputs"),
        ("softmax", "Remove its softmax"),
        ("tuple", "not tuple"),
        ("dropout", "training=self.training"),
        ("detached", "gradients flow"),
        ("list", "nn.ModuleList"),
    ],
)
def test_check_model_names_the_fault(fault, advice):
    with pytest.raises(LeaflabError, match=advice):
        check_model(Faulty, size=8, fault=fault)
