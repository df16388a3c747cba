"""The work of test_gpu_path.py, which runs in a process of its own."""

import copy
import os
from unittest import mock

import torch
from msgspec.structs import replace

import harness
from harness.engine.inspection.sanity_check import dummy_batch
from harness.engine.network import Postprocess, build
from harness.engine.training.device_check import RECIPE
from harness.engine.training.trainer import Trainer
from protocols.recipe import Optimizer
from tests.detectors.trials import built
from tests.harness.engine import pretend_cuda as pretend
from tests.harness.engine.pinned_cases import TOY

T4 = 7, 5  # has float16, and neither bfloat16 nor TF32


def step_and_detect(model):
    """One ship is 400 px a side, so that its area would overflow in float16."""
    network, (images, boxes) = built(model), dummy_batch(64)
    boxes[0, 1] = torch.tensor([-170, -160, 230, 240])
    recipe = replace(RECIPE, size=64, precision="auto")
    with torch.no_grad(), mock.patch("torch.Tensor.backward"):
        cpu_trainer = Trainer(copy.deepcopy(network), replace(recipe, precision="float32"), 0)
        cpu_loss = sum(cpu_trainer.step(0, [(images, boxes)]).values()).item()
    with pretend.pretend_cuda(T4) as gpu:
        trainer = Trainer(network.to("cuda"), recipe, seed=0)
        loss = sum(trainer.step(0, [(images, boxes)]).values()).item()
        convolution_types = set(gpu.convolution_types)
        with torch.inference_mode():
            ((detected, _),) = trainer.average.detect(images[:1], Postprocess(0, 3))
        return {
            "loss": loss,
            "cpu_loss": cpu_loss,
            "precision": trainer.precision,
            "ran_in_float16": torch.float16 in convolution_types,
            "detected": detected.device.type,
        }


def waits_in_steps(kind, precision):
    recipe = replace(RECIPE, optimizer=Optimizer(kind, 0.01, clip_norm=1), precision=precision)
    with pretend.pretend_cuda() as gpu:
        trainer = Trainer(build(TOY).to("cuda"), recipe, seed=0)
        gpu.waits = 0  # those of moving the weights
        for step in range(2):
            trainer.step(step, [dummy_batch(64)])
        return gpu.waits


def pretending(trial, *arguments):
    with pretend.pretend_cuda():
        return trial(*arguments)


def run_study(home, protocol, settings):
    os.environ["HARNESS_HOME"] = str(home)
    with (
        pretend.pretend_cuda(),
        mock.patch("harness.engine.inspection.timing.MIN_ROUNDS", 1),
        mock.patch("harness.engine.inspection.timing.BATCHED_MIN_ROUNDS", 1),
        mock.patch("harness.engine.inspection.timing.SECONDS_A_MODEL", 0),
        mock.patch("harness.reporting.report._draw", return_value=[]),
    ):
        return harness.run(protocol, device="cuda", **settings)["failed"]


def doctors_verdict(home, faulty):
    """A faulty GPU returns the gradients of its convolutions with the wrong sign."""
    os.environ["HARNESS_HOME"] = str(home)
    compute = pretend._compute

    def miscompute(operator, name, args, kwargs):
        if faulty and name == "convolution_backward":
            args = (-args[0], *args[1:])
        return compute(operator, name, args, kwargs)

    with pretend.pretend_cuda(), mock.patch.object(pretend, "_compute", miscompute):
        checks = harness.doctor(device="cuda")["checks"]
    return next(check for check in checks if check["name"] == "training")
