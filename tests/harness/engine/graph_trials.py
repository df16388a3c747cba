"""Holds steps that a CUDA graph replays to plain steps, on a real GPU or a pretend one."""

import pytest
import torch
from msgspec.structs import replace

from harness.engine.inspection.sanity_check import dummy_batch
from harness.engine.model_spec import ModelSpec
from harness.engine.network import build, padded
from harness.engine.training.device_check import RECIPE
from harness.engine.training.trainer import Trainer
from protocols.recipe import Optimizer, Schedule
from tests.detectors.trials import built
from tests.harness.engine.pinned_cases import SCALING, Toy

SIDE = 64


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


def assert_follows_batches_and_schedule(optimizer, precision):
    recipe = replace(RECIPE, optimizer=Optimizer(optimizer, 1e-3, clip_norm=1), precision=precision)
    _, plain_losses, plain_update = trained(build(TOY).to("cuda"), recipe, 14)
    trainer, losses, update = trained(build(TOY).to("cuda"), recipe, 14, cuda_graph=True)
    assert trainer.graphed.replays == 14 - 3 * 2  # each of three shapes takes two plain steps
    assert losses == pytest.approx(plain_losses, rel=0.01)
    assert (update - plain_update).norm().item() < 0.03 * plain_update.norm().item()


def calls_of_a_counting_layer(steps):
    network = build(ModelSpec({"type": Counting, "data_preprocessor": SCALING})).to("cuda")
    trained(network, RECIPE, steps, cuda_graph=True)
    return network.detector.calls


def replays_with_unchanged_losses(model):
    """The weights hardly move, so that rounding cannot send an assigner another way."""
    recipe = replace(RECIPE, optimizer=Optimizer("sgd", 1e-9, clip_norm=1))
    _, plain_losses, _ = trained(built(model).to("cuda"), recipe, 4)
    trainer, losses, _ = trained(built(model).to("cuda"), recipe, 4, cuda_graph=True)
    assert losses == pytest.approx(plain_losses, rel=0.01)
    return trainer.graphed.replays if trainer.graphed else 0
