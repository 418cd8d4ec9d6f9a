"""Each command's settings."""

from collections.abc import Iterator
from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any, get_type_hints

from leaflab.data.config import AugmentConfig, DataConfig, EvaluationDataConfig
from leaflab.errors import require, require_choice
from leaflab.training.config import TrainConfig


@dataclass
class ModelConfig:
    name: str = ""
    pretrained: Any = None  # True, False, a file or a run; None means "where weights exist".
    options: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        known = isinstance(self.pretrained, bool | str | None)
        require(known, "model.pretrained", self.pretrained, "true, false, a weights file or a run")


@dataclass
class Settings:
    device: str = "auto"
    precision: str = "auto"
    out: str | None = None

    def __post_init__(self) -> None:
        require_choice("precision", self.precision, ("auto", "fp32", "bf16", "fp16"))


@dataclass
class TrainSettings(Settings):
    seed: int = 0
    model: ModelConfig = field(default_factory=ModelConfig)
    data: DataConfig = field(default_factory=DataConfig)
    augment: AugmentConfig = field(default_factory=AugmentConfig)
    train: TrainConfig = field(default_factory=TrainConfig)

    def __post_init__(self) -> None:
        super().__post_init__()
        require(0 <= self.seed < 2**63, "seed", self.seed, "0 or more")
        given = bool(self.data.path or self.data.generated)
        require(given, "data.path", "", "a folder of class folders or a label file")


@dataclass
class RunSettings(Settings):
    run: str = ""
    model: str | None = None  # Only for a user's own architecture.

    def __post_init__(self) -> None:
        super().__post_init__()
        require(bool(self.run), "run", "", "a finished run's folder, or its model.safetensors")


@dataclass
class EvaluateSettings(RunSettings):
    data: EvaluationDataConfig = field(default_factory=EvaluationDataConfig)


@dataclass
class PredictSettings(RunSettings):
    images: Any = None

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.images is not None, "images", "", "a photo, a folder, or a list of them")


def setting_names(schema: type, prefix: str = "") -> Iterator[str]:
    hints = get_type_hints(schema)
    for each in fields(schema):
        if is_dataclass(hints[each.name]):
            yield from setting_names(hints[each.name], f"{prefix}{each.name}.")
        else:
            yield prefix + each.name
