"""What only a real GPU can show. These tests skip on a machine that has none."""

import os

import pytest
import torch
from msgspec.structs import replace

from harness.engine.inspection.sanity_check import dummy_batch
from harness.engine.machine import ready
from harness.engine.model_spec import ModelSpec
from harness.engine.network import build, padded
from harness.engine.training.device_check import RECIPE
from harness.engine.training.loop import TrainingLoop
from harness.engine.training.trainer import Trainer
from harness.study.devices import visible_gpus
from protocols.recipe import Optimizer, Schedule
from tests.detectors.trials import SMALLEST, STOCK, built
from tests.harness.engine.pinned_cases import SCALING, Toy, write_images

GPUS = visible_gpus()
pytestmark = pytest.mark.skipif(not GPUS, reason="needs a GPU")
SIDE = 128


class Steady(Toy):
    """Its loss reads every box, and not the schedule's progress."""

    def losses(self, images, boxes_xyxy):
        return {"square": (self.layers(images) - boxes_xyxy.sum(1) / 640).square().mean()}


class Counting(Steady):
    calls = 0

    def losses(self, images, boxes_xyxy):
        self.calls += 1
        return super().losses(images, boxes_xyxy)


TOY = ModelSpec({"type": Steady, "data_preprocessor": SCALING})


@pytest.fixture
def gpu(home):
    os.environ["CUDA_VISIBLE_DEVICES"] = GPUS[0]  # `home` hid it, and puts the variable back
    return ready("cuda")


def changing_batches(steps):
    """The ships move in every step. Step 5 has a crowd, and from step 9 the images are larger."""
    for step in range(steps):
        images, boxes = dummy_batch(SIDE + 32 * (step >= 9))
        crowd = (boxes[0, :1] + 2 * torch.arange(40)[:, None])[: 40 if step == 5 else step % 3]
        yield images.roll(step, 1), padded([boxes[0] + step, crowd])


def trained(network, recipe, steps, **settings):
    """Returns the trainer, each step's loss, and the change in the weights."""
    recipe = replace(recipe, schedule=Schedule("steps", steps, warmup=2))
    trainer = Trainer(network, recipe, seed=0, tf32=False, **settings)
    before = torch.cat([weight.detach().flatten() for weight in network.parameters()])
    losses = [trainer.step(step, [batch]) for step, batch in enumerate(changing_batches(steps))]
    after = torch.cat([weight.detach().flatten() for weight in network.parameters()])
    return trainer, [sum(step.values()).item() for step in losses], after - before


@pytest.mark.parametrize("precision", ["float32", "bfloat16", "float16"])
@pytest.mark.parametrize("optimizer", ["sgd", "adamw", "muon"])
def test_a_graph_follows_the_batches_and_the_schedule(gpu, optimizer, precision):
    recipe = replace(RECIPE, optimizer=Optimizer(optimizer, 1e-3, clip_norm=1), precision=precision)
    _, plain_losses, plain_update = trained(build(TOY).to(gpu), recipe, 14)
    trainer, losses, update = trained(build(TOY).to(gpu), recipe, 14, cuda_graph=True)
    assert trainer.graphed.replays == 14 - 3 * 2  # each of three shapes takes two plain steps
    assert losses == pytest.approx(plain_losses, rel=0.01)
    assert (update - plain_update).norm() < 0.03 * plain_update.norm()


def test_a_layer_that_counts_in_python_sees_every_step(gpu):
    network = build(ModelSpec({"type": Counting, "data_preprocessor": SCALING})).to(gpu)
    trained(network, RECIPE, 5, cuda_graph=True)
    assert network.detector.calls == 5


@pytest.mark.parametrize("model", [name for name in SMALLEST if name not in STOCK])
def test_every_family_has_the_same_losses_with_and_without_a_graph(gpu, model):
    """The weights hardly move, so that rounding cannot send an assigner another way."""
    recipe = replace(RECIPE, optimizer=Optimizer("sgd", 1e-9, clip_norm=1))
    _, plain_losses, _ = trained(built(model).to(gpu), recipe, 5)
    trainer, losses, _ = trained(built(model).to(gpu), recipe, 5, cuda_graph=True)
    assert losses == pytest.approx(plain_losses, rel=0.01)
    if model in ("tpnet", "lpffnet", "yolov8n", "yolov11n"):
        assert trainer.graphed.replays == 3
    print("GRAPHED", model, trainer.graphed and trainer.graphed.replays)


@pytest.mark.parametrize("deterministic", [True, False])
def test_a_training_resumes(gpu, tmp_path, monkeypatch, deterministic):
    monkeypatch.setattr("harness.engine.training.loop.CHECKPOINT_EVERY_S", 0)
    recipe = replace(RECIPE, optimizer=Optimizer("muon", 1e-3), schedule=Schedule("steps", 20))
    images = write_images(tmp_path, SIDE, SIDE)

    def run(name, watch=lambda point: None):
        (tmp_path / name).mkdir(exist_ok=True)
        loop = TrainingLoop(TOY, recipe, images, 0, gpu, deterministic=deterministic)
        assert loop.run(tmp_path / name, "", watch)["cuda_graph"] != deterministic
        return torch.load(tmp_path / name / "weights.pt")

    with pytest.raises(ZeroDivisionError):
        run("stopped", watch=lambda point: 1 / 0)
    tolerance = 0 if deterministic else 1e-3
    torch.testing.assert_close(run("stopped"), run("whole"), rtol=0, atol=tolerance)
