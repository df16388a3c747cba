"""What only a real GPU can show. These tests skip on a machine that has none."""

import os

import pytest
import torch
from msgspec.structs import replace

from harness.engine.machine import ready
from harness.engine.training.device_check import RECIPE
from harness.engine.training.loop import TrainingLoop
from harness.study.devices import visible_gpus
from protocols.recipe import Optimizer, Schedule
from tests.detectors.trials import SMALLEST, STOCK
from tests.harness.engine import graph_trials
from tests.harness.engine.pinned_cases import write_images

GPUS = visible_gpus()
pytestmark = pytest.mark.skipif(not GPUS, reason="needs a GPU")


@pytest.fixture
def gpu(home):
    os.environ["CUDA_VISIBLE_DEVICES"] = GPUS[0]  # `home` hid it, and puts the variable back
    return ready("cuda")


@pytest.mark.parametrize("precision", ["float32", "bfloat16", "float16"])
@pytest.mark.parametrize("optimizer", ["sgd", "adamw", "muon"])
def test_a_graph_follows_the_batches_and_the_schedule(gpu, optimizer, precision):
    graph_trials.assert_follows_batches_and_schedule(optimizer, precision)


def test_a_layer_that_counts_in_python_sees_every_step(gpu):
    assert graph_trials.calls_of_a_counting_layer(5) == 5


@pytest.mark.parametrize("model", [name for name in SMALLEST if name not in STOCK])
def test_every_family_has_the_same_losses_with_and_without_a_graph(gpu, model):
    replays = graph_trials.replays_with_unchanged_losses(model)
    assert replays == 2 or model not in ("tpnet", "lpffnet", "yolov8n", "yolov11n")


@pytest.mark.parametrize("deterministic", [True, False])
def test_a_training_resumes(gpu, tmp_path, monkeypatch, deterministic):
    monkeypatch.setattr("harness.engine.training.loop.CHECKPOINT_EVERY_S", 0)
    recipe = replace(RECIPE, optimizer=Optimizer("muon", 1e-3), schedule=Schedule("steps", 20))
    images = write_images(tmp_path, 128, 128)

    def run(name, watch=lambda point: None):
        (tmp_path / name).mkdir(exist_ok=True)
        loop = TrainingLoop(
            graph_trials.TOY, recipe, images, 0, gpu, deterministic=deterministic, cuda_graph=True
        )
        assert loop.run(tmp_path / name, "", watch)["cuda_graph"] != deterministic
        return torch.load(tmp_path / name / "weights.pt")

    with pytest.raises(ZeroDivisionError):
        run("stopped", watch=lambda point: 1 / 0)
    tolerance = 0 if deterministic else 1e-3
    torch.testing.assert_close(run("stopped"), run("whole"), rtol=0, atol=tolerance)
