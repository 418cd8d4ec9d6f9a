"""A part of the report that only some runs have."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Section:
    title: str
    text: str
    # By file name: what to draw. The report draws it, since matplotlib is slow to import.
    figures: Mapping[str, tuple[Any, ...]] = field(default_factory=dict)
    rows: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # Scores with intervals.
    columns: Mapping[str, str] = field(default_factory=dict)  # Each score's heading.
    metrics: Mapping[str, Any] = field(default_factory=dict)  # For metrics.json.
