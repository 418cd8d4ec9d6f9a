"""Reading `name=value` arguments in Hydra's grammar, with paths taken as they are typed."""

import os
from collections.abc import Sequence
from itertools import product
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.errors import HydraException

from leaflab.errors import LeaflabError
from leaflab.settings.compose import GROUPS, full_names
from leaflab.settings.schema import Settings

_LISTS = ("models", "runs", "devices", "data.crops")
# Hydra would reject or change ordinary values of these: "Corn_(maize)", "~/x", "2024_06".
_TEXT = (
    *GROUPS,
    *("out", "run", "images", "model.name", "model.pretrained", "device"),
    *("boxes", "detector.boxes", "paper", "fold_by", "data.name", "features"),
    *_LISTS,
    *("data.path", "data.images", "data.label_column", "data.group", "data.class_map"),
)
_NEVER_SWEPT = ("out", "data.group", "images", "boxes", "fold_by")
_WORDS = {"true": True, "false": False, "null": None}


def read_arguments(
    schema: type[Settings], arguments: Sequence[str], sweep: bool
) -> list[dict[str, Any]]:
    """Return the settings of each job: one, or in a sweep every combination."""
    options: dict[str, list[Any]] = {}
    for argument in arguments:
        name, equals, text = argument.lstrip("+").partition("=")
        if not equals:
            raise LeaflabError(
                f'"{argument}" is not a setting. Write name=value, as in data.path=leaves.'
            )
        (name,) = full_names(schema, {name: None})
        for_one_model = name.startswith("overrides.") and name.endswith(
            tuple(f".{n}" for n in _TEXT)
        )
        is_text = name in _TEXT or for_one_model or name.startswith("sources.")
        options[name] = _text_values(name, text, sweep) if is_text else _values(name, text)
        if len(options[name]) > 1 and not sweep:
            raise LeaflabError(f"{argument} names several values. Add -m to run each of them.")
    return [dict(zip(options, values, strict=True)) for values in product(*options.values())]


def _values(name: str, text: str) -> list[Any]:
    try:
        override = OverridesParser.create().parse_override(f"value={text}")
        if not override.is_sweep_override():
            return [override.value()]
        return list(override.sweep_iterator(Override._convert_value))
    except HydraException:
        raise LeaflabError(
            f"{name}={text} cannot be read. Check its brackets and quotes."
        ) from None


def _text_values(name: str, text: str, sweep: bool) -> list[Any]:
    if name in _LISTS:
        return [[piece.strip() for piece in _split(text.removeprefix("[").removesuffix("]"))]]
    if (
        not _exists(text)
        and name not in ("data.group", "fold_by")
        and text.startswith("[")
        and text.endswith("]")
    ):
        return [_split(text[1:-1])]
    pieces = _split(text) if sweep and name not in _NEVER_SWEPT else [_unquote(text)]
    words = _WORDS if name.endswith("model.pretrained") else {"null": None}
    return [words.get(piece.lower(), piece) for piece in pieces]


def _split(text: str) -> list[str]:
    """Split at commas, but not at those inside the name of a file that exists."""
    pieces, values = text.split(","), []
    while pieces:
        ends = range(len(pieces), 1, -1)
        end = next((end for end in ends if _exists(_unquote(",".join(pieces[:end])))), 1)
        values.append(_unquote(",".join(pieces[:end])))
        pieces = pieces[end:]
    return values


def _unquote(text: str) -> str:
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"" else text


def _exists(text: str) -> bool:
    return os.path.exists(os.path.expanduser(text))  # noqa: PTH110, PTH111 - never raises
