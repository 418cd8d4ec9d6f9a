"""`leaflab models`: what each model costs."""

import pandas as pd
import torch

from leaflab.models.anatomy import count_macs, count_parameters
from leaflab.models.registry import list_models, resolve


def model_table() -> pd.DataFrame:
    rows = []
    for name in list_models():
        spec = resolve(name)
        with torch.device("meta"):  # Shapes only: no memory, no arithmetic.
            net = spec.build(spec.paper_classes)
        rows.append(
            {
                "model": name,
                "classes": spec.paper_classes,
                "parameters": f"{count_parameters(net):,}",
                "GMACs": f"{count_macs(net, spec.size) / 1e9:.2f}",
                "input": spec.size,
                "pretrained": "yes" if spec.weights else "no",
                "paper": spec.paper,
            }
        )
    return pd.DataFrame(rows)
