"""Settings for the filter and the detector. docs/lesions.md explains each."""

from dataclasses import dataclass

from leaflab.errors import require, require_choice


@dataclass
class FilterConfig:
    enabled: bool = False
    high_gain: float = 1.0
    low_gain: float = 0.5
    cutoff: float = 2.0  # In cycles per image.
    order: float = 2.0
    sharpen: float = 1.0
    window: int = 5
    smoothing_limit: float = 0.1
    blend: float = 0.45
    residual: bool = False

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            require(0 <= value < float("inf"), f"filter.{name}", value, "0 or more")
        require(self.cutoff > 0, "filter.cutoff", self.cutoff, "above 0")
        require(self.window in range(3, 33, 2), "filter.window", self.window, "odd, from 3 to 31")
        require(self.blend <= 1, "filter.blend", self.blend, "between 0 and 1")


@dataclass
class DetectorConfig:
    enabled: bool = False
    boxes: str = "auto"  # Or "pseudo", or a folder of box files.
    stages: int = 10
    stage_recall: float = 0.97
    lbfgs: bool = True
    nms: str = "gaussian"
    threshold: float | None = None  # None takes the one with the best validation F1.
    crop_to_boxes: bool = True

    def __post_init__(self) -> None:
        require_choice("detector.nms", self.nms, ("gaussian", "linear", "hard"))
        require(self.stages > 0, "detector.stages", self.stages, "above 0")
        for name in ("stage_recall", "threshold"):
            value = getattr(self, name)
            require(value is None or 0 < value <= 1, f"detector.{name}", value, "from above 0 to 1")
