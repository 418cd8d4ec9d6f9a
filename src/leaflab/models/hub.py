"""Networks and published weights from timm, torchvision and the Hugging Face hub."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import Any

from torch import nn

from leaflab.errors import LeaflabError, first_line
from leaflab.importing import preload
from leaflab.models.spec import Factory, ModelSpec

VGG16_WEIGHTS = "timm/vgg16.tv_in1k"


@contextmanager
def _fetching(source: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Each HTTP client and hub version raises its own kinds.
        raise LeaflabError(
            f"The pretrained weights {source} could not be fetched ({first_line(error)}). "
            "Connect to the internet, set model.pretrained to a file copied from another "
            "machine, or set model.pretrained=false to start from random weights."
        ) from error


def hub_file(repository: str) -> str:
    """Return a repository's weights, without asking the network if they are already here."""
    from huggingface_hub import hf_hub_download

    with suppress(FileNotFoundError):
        return hf_hub_download(repository, "model.safetensors", local_files_only=True)
    with _fetching(repository):
        return hf_hub_download(repository, "model.safetensors")


def with_vgg16_weights(network: Factory) -> Factory:
    def build(num_classes: int, pretrained: bool, **options: Any) -> nn.Module:
        from safetensors import safe_open

        net = network(num_classes, **options)
        if pretrained:
            trunk = net.get_submodule("features")
            with safe_open(hub_file(VGG16_WEIGHTS), "pt") as file:
                trunk.load_state_dict(
                    {k: file.get_tensor(f"features.{k}") for k in trunk.state_dict()}
                )
        return net

    return build


def timm_spec(timm_name: str, name: str | None = None) -> ModelSpec | None:
    preload("timm")
    import timm

    # A name with a source in front, such as "local-dir:", would make timm read other files.
    if ":" in timm_name or not timm.is_model(timm_name):
        return None
    try:
        known = timm.models.get_pretrained_cfg(timm_name) or timm.models.PretrainedCfg()
    except RuntimeError as error:
        raise LeaflabError(f"model={timm_name}: {first_line(error)}") from None

    def build(num_classes: int, size: int, pretrained: bool, **options: Any) -> nn.Module:
        sized: dict[str, Any] = {"img_size": size} if known.fixed_input_size else {}
        local = {"file": hub_file(known.hf_hub_id)} if pretrained and known.hf_hub_id else None
        with _fetching(timm_name) if pretrained and not local else nullcontext():
            return timm.create_model(
                timm_name,
                pretrained=pretrained,
                pretrained_cfg_overlay=local,
                checkpoint_path=None,
                num_classes=num_classes,
                **sized,
                **options,
            )

    weights = known.hf_hub_id or (str(known.url) if known.url else None)
    return ModelSpec(name or timm_name, build, known.input_size[-1], known.mean, known.std, weights)


def torchvision_spec(name: str, builder: str, **fixed: Any) -> ModelSpec:
    preload("torchvision")
    from torchvision import models

    published = models.get_model_weights(builder)["DEFAULT"]
    create: Callable[..., nn.Module] = models.get_model_builder(builder)

    def build(num_classes: int, pretrained: bool, **options: Any) -> nn.Module:
        net = create(num_classes=num_classes, **fixed, **options)
        if pretrained:
            with _fetching(published.url):
                state = published.get_state_dict(check_hash=True, weights_only=True)
            last_layer = list(net.state_dict())[-2:]
            own = net.state_dict()
            net.load_state_dict(
                {k: own[k] if k in last_layer else state.get(k, own[k]) for k in own}
            )
        return net

    return ModelSpec(name, build, weights=published.url)
