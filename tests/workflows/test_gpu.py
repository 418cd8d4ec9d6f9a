import numpy as np
import pytest

import leaflab

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize(
    "model", ["vgnet", "se_alexnet", "alexnet_inception", "evgg16", "atr_lenet"]
)
def test_a_papers_recipe_runs_and_its_file_repeats_the_predictions(model, leaves, no_figures):
    run = leaflab.train(
        leaves, experiment=model, pretrained=False, size=96, steps=12, batch_size=16, device="cuda"
    )
    expected = run.predictions
    again = leaflab.load(run.path, device="cuda").predict(expected["path"][::-1])[::-1]
    np.testing.assert_allclose(again[run.classes], expected[run.classes], atol=1e-5)
    on_cpu = run.on("cpu", "fp32").predict(expected["path"])
    np.testing.assert_allclose(on_cpu[run.classes], expected[run.classes], atol=0.1)
