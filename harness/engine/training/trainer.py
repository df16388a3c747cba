"""One step of training: the gradients, the optimizer, and the EMA of the weights."""

import copy
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from harness.engine.machine import gpu_kernels, has_tf32
from harness.engine.network import Network
from harness.engine.training.cuda_graph import GraphedStep, Losses
from harness.engine.training.loader import Batch
from harness.engine.training.optimizers import build_optimizer
from harness.engine.training.precision import resolve_precision
from protocols.recipe import Ema, Recipe, Schedule

NETWORK = 2  # the random stream of dropout and the like
MIN_COMPILED_BOXES = 32
LEAST_IMAGES = 2  # in a part of a batch, for BatchNorm


@dataclass(frozen=True)
class MicroBatches:
    """How a batch that does not fit in memory is cut."""

    count: int = 1
    summed: frozenset[str] = frozenset()  # the losses that grow with a batch; the rest are means


WHOLE = MicroBatches()


class Trainer:
    """Takes training steps. The recipe's schedule must be in steps.

    `compile` passes the network and its losses through `torch.compile`. On a GPU, `deterministic`
    allows only repeatable kernels, and `tf32` lets float32 convolutions use TF32 where it exists.
    `cuda_graph` replays the step as a CUDA graph, if the network and those settings allow it.
    """

    def __init__(
        self,
        network: Network,
        recipe: Recipe,
        seed: int,
        micro: MicroBatches = WHOLE,
        *,
        compile: bool = False,
        deterministic: bool = False,
        tf32: bool = True,
        cuda_graph: bool = False,
    ) -> None:
        self.network, self.recipe, self.seed, self.micro = network.train(), recipe, seed, micro
        self.average = copy.deepcopy(network).eval().requires_grad_(False)
        self.device = network.device
        self.precision = resolve_precision(recipe.precision, network)
        self.tf32 = tf32 and has_tf32(self.device)
        self.deterministic = deterministic or self.device.type == "cpu"
        self.compiled = compile
        self.optimizer = build_optimizer(network, recipe.optimizer)
        self.scaler = torch.amp.GradScaler(self.device.type, enabled=self.precision == "float16")
        if self.scaler.is_enabled() and recipe.optimizer.kind == "sgd":
            # Fused SGD leaves its momentum uninitialised if the scaler skips the first step.
            for group in self.optimizer.param_groups:
                for weight in group["params"]:
                    self.optimizer.state[weight]["momentum_buffer"] = torch.zeros_like(weight)
        if compile:
            torch.compiler.reset()  # or a study's earlier models use up the limit on recompiling
        self._losses = torch.compile(network.losses) if compile else network.losses
        # A graph's padding depends on earlier batches, so a resumed run would round differently.
        wants_graph = cuda_graph and not (self.deterministic or compile)
        self.graphed = None
        if wants_graph and network.repeats_its_step:
            self.graphed = GraphedStep(network, self.optimizer, self.device)
        self._live, self._averaged = (
            [tensor for tensor in source.state_dict().values() if tensor.is_floating_point()]
            for source in (self.network, self.average)
        )

    def step(self, step: int, batches: Iterable[Batch]) -> Losses:
        """Returns each loss's mean over the batches, without waiting for the device."""
        recipe = self.recipe
        torch.manual_seed(int(np.random.default_rng([self.seed, NETWORK, step]).integers(2**63)))
        for group in self.optimizer.param_groups:
            group["lr"] = recipe.optimizer.learning_rate * lr_multiplier(recipe.schedule, step)
        self.network.detector.progress = step / recipe.schedule.length
        means = self.graphed(self._update, list(batches)) if self.graphed else self._update(batches)
        torch._foreach_lerp_(self._averaged, self._live, 1 - ema_decay(recipe.average, step))
        return means

    def _update(self, batches: Iterable[Batch]) -> Losses:
        """Sums the batches' gradients, and lets the optimizer take its step."""
        recipe = self.recipe
        means: Losses = {}
        with gpu_kernels(self.device, tf32=self.tf32, deterministic=self.deterministic):
            for batch in batches:
                whole = len(batch[0])
                count = min(self.micro.count, math.ceil(whole / LEAST_IMAGES))
                parts = (tensor.tensor_split(count) for tensor in batch)
                for images, boxes_xyxy in zip(*parts, strict=True):
                    losses = self._backward(images, boxes_xyxy, share=len(images) / whole)
                    for name, loss in losses.items():
                        means[name] = means.get(name, 0) + loss / recipe.accumulate
        self.scaler.unscale_(self.optimizer)
        if limit := recipe.optimizer.clip_norm:
            torch.nn.utils.clip_grad_norm_(self.network.parameters(), limit, foreach=True)
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.optimizer.zero_grad()
        return means

    def _backward(self, images: Tensor, boxes_xyxy: Tensor, share: float) -> Losses:
        """`share` is these images' share of their batch."""
        images, boxes_xyxy = (t.to(self.device, non_blocking=True) for t in (images, boxes_xyxy))
        if self.compiled:
            boxes_xyxy = _pad_to_fixed_shape(boxes_xyxy)
            torch._dynamo.mark_static(images)
            torch._dynamo.mark_static(boxes_xyxy)
        half = torch.float16 if self.precision == "float16" else torch.bfloat16
        with torch.autocast(self.device.type, half, enabled=self.precision != "float32"):
            losses = self._losses(images, boxes_xyxy)
        if self.micro.count > 1:
            losses = {k: v if k in self.micro.summed else v * share for k, v in losses.items()}
        self.scaler.scale(torch.stack(list(losses.values())).sum()).backward()
        return {name: loss.detach() for name, loss in losses.items()}

    def state(self) -> dict[str, Any]:
        # `precision: auto` may need a scaler on one GPU and none on the next that resumes it.
        names = ["network", "average", "optimizer", *["scaler"] * self.scaler.is_enabled()]
        return {name: getattr(self, name).state_dict() for name in names}

    def restore(self, state: dict[str, Any]) -> None:
        for name, part in state.items():
            getattr(self, name).load_state_dict(part)


def _pad_to_fixed_shape(boxes_xyxy: Tensor) -> Tensor:
    """Pads the boxes of each image to a power of two, so that only a few shapes are compiled."""
    count = boxes_xyxy.shape[1]
    padded_count = max(2 ** math.ceil(math.log2(count)), MIN_COMPILED_BOXES)
    return F.pad(boxes_xyxy, (0, 0, 0, padded_count - count))


def lr_multiplier(schedule: Schedule, step: int) -> float:
    """Returns the learning rate of `step`, which counts from 0, as a share of the peak."""
    if step < schedule.warmup:
        return (step + 1) / schedule.warmup
    passed = (step - schedule.warmup) / (schedule.length - schedule.warmup)
    left = (1 + math.cos(math.pi * passed)) / 2 if schedule.curve == "cosine" else 1 - passed
    return schedule.final + (1 - schedule.final) * left


def ema_decay(average: Ema, step: int) -> float:
    if average.ramp_steps:
        return average.decay * (1 - math.exp(-(step + 1) / average.ramp_steps))
    return min(average.decay, (1 + step) / (10 + step))
