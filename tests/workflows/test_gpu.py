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


@pytest.mark.parametrize("task", ["multilabel", "ordinal", "regression"])
def test_each_task_trains_and_its_file_predicts_alike_on_a_processor(
    task, leaves, quick, no_reports
):
    table = leaflab.read_dataset(leaves)[["path", "label"]]
    grade = table.pop("label").factorize()[0]
    labels = {"a": grade % 2, "b": grade // 2} if task == "multilabel" else {"a": grade}
    columns = [*labels] if task == "multilabel" else "a"
    run = quick(table.assign(**labels), task=task, label_column=columns, epochs=6, device="cuda")
    here, there = (each.predict(table["path"]) for each in (run, run.on("cpu", "fp32")))
    numbers = ["predicted"] if task == "regression" else run.classes
    np.testing.assert_allclose(here[numbers], there[numbers], atol=0.1)
