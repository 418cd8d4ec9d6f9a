"""Building settings: defaults, then the model's file, the experiment, and the user's values."""

import os
import re
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar, cast

import yaml
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.utils import create_config_search_path
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from leaflab.errors import LeaflabError, first_line, require_choice
from leaflab.settings.schema import Settings, TrainSettings, setting_names

Schema = TypeVar("Schema", bound=Settings)
GROUPS = ("model", "data", "augment", "train", "filter", "detector", "swarm", "experiment")
_OPEN_ENDED = ("model.options.", "train.class_weights.", "overrides.", "sources.")
_BUDGET = ("train.epochs", "train.steps")


def config_loader() -> ConfigLoaderImpl:
    # Not hydra.initialize, which is global and would clash with a user's own Hydra program.
    return ConfigLoaderImpl(create_config_search_path("pkg://leaflab_configs"))


def choices(group: str) -> list[str]:
    return config_loader().get_group_options(group)


def _groups(schema: type[Settings]) -> tuple[str, ...]:
    if issubclass(schema, TrainSettings):
        return GROUPS
    return ("data",) if "data.path" in setting_names(schema) else ()


def full_names(schema: type[Settings], given: Mapping[str, Any]) -> dict[str, Any]:
    """Spell out short and nested names: `epochs`, or `train={"epochs": ...}`, is `train.epochs`."""
    known = [*setting_names(schema), *_groups(schema)]
    named: dict[str, Any] = {}
    for name, value in given.items():
        endings = [full for full in known if full.endswith(f".{name}")]
        if isinstance(value, Mapping) and any(full.startswith(f"{name}.") for full in known):
            named |= full_names(schema, {f"{name}.{key}": item for key, item in value.items()})
        elif name in known or name.startswith(_OPEN_ENDED):
            named[name] = value
        elif len(endings) == 1:
            named[endings[0]] = value
        else:
            by_last = {full.rpartition(".")[2]: full for full in known}
            close = get_close_matches(name.rpartition(".")[2], by_last, n=1)
            hint = f" Did you mean {by_last[close[0]]}?" if close else ""
            raise LeaflabError(f"There is no setting {name}.{hint or ' --help lists them.'}")
    return named


def compose(schema: type[Schema], given: Mapping[str, Any], pretrained: bool = True) -> Schema:
    """Return checked settings. `pretrained` picks the recipe where nothing else has named one."""
    values = full_names(schema, given)
    name = None
    try:
        config = OmegaConf.structured(schema)
        if not issubclass(schema, TrainSettings) and (named := values.pop("data", None)):
            config.merge_with({"data": _recipe({"data": named}, pretrained)[0].data})
        if issubclass(schema, TrainSettings):
            config.merge_with(*_recipe(values, pretrained))
            if any(values.get(name) for name in _BUDGET):
                config.train.merge_with({"epochs": None, "steps": None, "min_epochs": 0})
        for name, value in values.items():
            if name.startswith("train.class_weights.") and not OmegaConf.is_dict(
                config.train.class_weights
            ):
                config.train.class_weights = {}
            OmegaConf.update(config, name, literal(value), merge=False, force_add=True)
        return cast(Schema, OmegaConf.to_object(config))
    except (OmegaConfBaseException, HydraException) as error:
        where = getattr(error, "full_key", None) or name or "settings"
        raise LeaflabError(f"{where}: {first_line(error)}.") from None


def literal(value: Any) -> Any:
    """Return `value` as OmegaConf can hold it, with "${" in text kept as text."""
    if isinstance(value, str | os.PathLike):
        return re.sub(r"(\\*)\$\{", r"\1\1\\${", os.fspath(value))
    if isinstance(value, Mapping):
        return {key: literal(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [literal(item) for item in value]
    return value.tolist() if hasattr(value, "tolist") else value  # NumPy's numbers.


def _recipe(values: dict[str, Any], pretrained: bool) -> list[DictConfig]:
    """Take the group choices out of `values`, and return the files' settings in order."""
    picked = {group: str(value) for group in GROUPS if (value := values.pop(group, None))}
    own = []
    if picked.get("experiment", "").endswith((".yaml", ".yml")):
        own = [file := _own_experiment(picked.pop("experiment"))]
        # Its group choices, such as "model: vgnet", count as if they had been typed first.
        named = {group: file.pop(group) for group in GROUPS if isinstance(file.get(group), str)}
        picked = {"model": OmegaConf.select(file, "model.name")} | named | picked
    if name := values.get("model.name") or picked.pop("model", None):
        values["model.name"] = name
        picked["model"] = name if name in choices("model") else "other"
    for group, choice in picked.items():
        if group == "data" and choice not in choices(group):
            raise LeaflabError(f"data={choice} is not a named data set. Write data.path={choice}")
        require_choice(group, choice, choices(group))
    if not pretrained and "experiment" not in picked:
        picked.setdefault("train", "scratch")
    overrides = [f"{group}={choice}" for group, choice in picked.items()]
    files = config_loader().load_configuration("config", overrides, RunMode.RUN, from_shell=False)
    return [OmegaConf.masked_copy(files, [str(key) for key in files if key != "hydra"]), *own]


def _own_experiment(path: str) -> DictConfig:
    try:
        config = OmegaConf.load(Path(path).expanduser())
    except (OSError, yaml.YAMLError, UnicodeDecodeError) as error:
        raise LeaflabError(
            f"experiment={path} cannot be read: {' '.join(str(error).split())}"
        ) from None
    if not isinstance(config, DictConfig):
        raise LeaflabError(f"experiment={path} must hold settings by name, as config.yaml does.")
    config.pop("provenance", None)  # A run's config.yaml says where it ran; that is not a setting.
    if any(OmegaConf.select(config, name) for name in _BUDGET):
        config.train = {"epochs": None, "steps": None, "min_epochs": 0, **config.train}
    return config


def to_yaml(values: Mapping[str, Any]) -> str:
    return OmegaConf.to_yaml(literal(values))


def from_yaml(path: Path) -> dict[str, Any]:
    return cast(dict[str, Any], OmegaConf.to_container(OmegaConf.load(path), resolve=True))
