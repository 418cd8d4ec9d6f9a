"""`leaflab export`: one ONNX file, checked against the PyTorch model before it is written."""

import logging
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch
from torch import nn

from leaflab.data.generated import DISEASES, draw_leaf
from leaflab.data.images import stretch
from leaflab.errors import LeaflabError
from leaflab.files import whole_file
from leaflab.settings.schema import ExportSettings
from leaflab.workflows.run import Run

log = logging.getLogger(__name__)
_PHOTOS, _TOLERANCE, _INT8_TOLERANCE = 16, 1e-3, 0.15


def export(settings: ExportSettings, run: Run) -> Path:
    out, description = Path(settings.out or "model.onnx").expanduser(), run.predictor.description
    if out.exists():
        raise LeaflabError(f"{out} exists, and is never overwritten. Set out to a new .onnx file.")
    net = _exportable(run)
    if not all(map(find_spec, ("onnx", "onnxruntime", "onnxscript"))):
        raise LeaflabError("Export needs the ONNX tools: pip install onnx onnxruntime onnxscript")

    from leaflab.inference.onnx_file import Deployed, run_onnx, store_as_int8, to_onnx

    deployed = Deployed(net, description).eval()
    model, (photos, kind) = to_onnx(deployed, description), _check_photos(run)
    if settings.int8:
        store_as_int8(model)
    content = model.SerializeToString()
    with torch.no_grad():
        expected = deployed(torch.from_numpy(photos)).numpy()
    gap = abs(run_onnx(content, [photos[:1], photos[1:]]) - expected).max()
    if not gap <= (_INT8_TOLERANCE if settings.int8 else _TOLERANCE):
        remedy = "Export it without int8." if settings.int8 else "Does its code use Python state?"
        raise LeaflabError(
            f"The export's probabilities differ from the model's by up to {gap:.2g}, "
            f"so it was not written. {remedy}"
        )
    out.parent.mkdir(parents=True, exist_ok=True)
    with whole_file(out) as scratch:
        scratch.write_bytes(content)
    message = "Wrote %s (%.1f MB). On %d %s, its probabilities are within %.1g of the model's."
    log.info(message, out, len(content) / 1e6, len(photos), kind, gap)
    return out


def _exportable(run: Run) -> nn.Module:
    pipeline, name = run.predictor.pipeline, run.predictor.description.model
    if not isinstance(run.model, nn.Module):
        raise LeaflabError(
            f"{name} cannot be exported: its features come from scikit-image, which ONNX cannot "
            "run. Use leaflab predict, or train a network."
        )
    if pipeline.filter or pipeline.crops:
        raise LeaflabError(
            f"This {name} cannot be exported: its filter or detector is not part of the network. "
            "Use leaflab predict, or train with filter=none detector=none."
        )
    return run.model


def _check_photos(run: Run) -> tuple[np.ndarray, str]:
    with suppress(LeaflabError):  # The model file may have travelled alone.
        paths = run.predictions["path"].sample(frac=1, random_state=0)[:_PHOTOS].tolist()
        if len(paths) > 2 and all(Path(path).is_file() for path in paths):
            return next(run.predictor.decoded(paths, [])), "test photos"
    rng = np.random.default_rng(0)
    drawn = [stretch(draw_leaf(disease, rng), run.predictor.size) for disease in DISEASES]
    return np.stack(drawn), "generated leaves"
