"""The training loop. Stopped at any point and run again, it ends with the same weights."""

import copy
import math
import pickle
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from harness.data.dataset import Image
from harness.engine.batches import ahead, make_batch
from harness.engine.blueprint import Blueprint
from harness.engine.network import Network, build
from harness.engine.trainer import Trainer
from harness.progress import say, track
from harness.store.files import whole
from harness.store.places import CHECKPOINT, WEIGHTS
from protocols.recipe import Recipe

CHECKPOINT_EVERY_S = 120
LOG_EVERY = 10


class Training:
    """`recipe`'s schedule is in steps. `judge` scores weights on validation images."""

    def __init__(
        self,
        blueprint: Blueprint,
        recipe: Recipe,
        images: Sequence[Image],
        seed: int,
        device: torch.device,
        judge: Callable[[Network], float] | None = None,
    ) -> None:
        self.recipe, self.images, self.seed, self.judge = recipe, images, seed, judge
        self.trainer = Trainer(build(blueprint, seed).to(device), recipe, seed)
        self.total = int(recipe.schedule.length)
        self.steps_here = 0
        self.best: dict[str, Tensor] | None = None
        self.log: dict[str, Any] = {"steps": 0, "seconds": 0.0, "losses": [], "validation": []}

    def steps(self, start: int) -> Iterator[dict[str, Tensor]]:
        """Take the steps from `start` on, yielding each one's losses."""
        each = self.recipe.accumulate

        def make(number: int) -> tuple[Tensor, Tensor]:
            progress = number // each / self.total
            return make_batch(self.images, self.recipe, self.seed, number, progress)

        batches = ahead(make, range(start * each, self.total * each), self.trainer.device)
        for step in range(start, self.total):
            yield self.trainer.step(step, (next(batches) for _ in range(each)))

    def run(self, folder: Path, title: str) -> dict[str, Any]:
        """Write the weights to `folder`, and return the log."""
        self._resume(folder / CHECKPOINT)
        start, recent = self.log["steps"], []
        saved_at = logged_at = time.monotonic()
        for losses in track(self.steps(start), title, self.total, start):
            self.steps_here += 1
            recent.append(losses)
            done = start + self.steps_here
            if self.judge and self._ends_a_share(done, self.recipe.validations):
                self._validate(done, self.judge)
            now = time.monotonic()
            overdue = now - saved_at > CHECKPOINT_EVERY_S
            if done % LOG_EVERY and done < self.total and not overdue:
                continue
            a_tenth_more = done * 10 // self.total > self.log["steps"] * 10 // self.total
            self._log_losses(done, recent)
            self.log["seconds"] += now - logged_at
            logged_at, recent = now, []
            if done < self.total and (a_tenth_more or overdue):
                state = {"trainer": self.trainer.state(), "log": self.log, "best": self.best}
                _save(state, folder / CHECKPOINT)
                saved_at = now
        weights = self.best or self.trainer.average.detector.state_dict()
        if not all(each.isfinite().all() for each in weights.values()):
            raise FloatingPointError("the last step left weights that are not finite")
        _save({name: each.cpu() for name, each in weights.items()}, folder / WEIGHTS)
        return self.log

    def _ends_a_share(self, done: int, shares: int) -> bool:
        return done * shares // self.total > (done - 1) * shares // self.total

    def _validate(self, done: int, judge: Callable[[Network], float]) -> None:
        ap = judge(self.trainer.average)
        if all(ap >= earlier["ap"] for earlier in self.log["validation"]):
            self.best = copy.deepcopy(self.trainer.average.detector.state_dict())
            self.log["chosen_step"] = done
        self.log["validation"].append({"step": done, "ap": ap})

    def _log_losses(self, done: int, recent: list[dict[str, Tensor]]) -> None:
        values = torch.stack([torch.stack(list(each.values())) for each in recent]).float().cpu()
        for step, row in enumerate(values.tolist(), start=done - len(recent) + 1):
            for name, value in zip(recent[0], row, strict=True):
                if not math.isfinite(value):
                    raise FloatingPointError(f"{name} turned {value} at step {step:,}")
        means = dict(zip(recent[0], values.mean(0).tolist(), strict=True))
        self.log["losses"].append({"step": done, **means})
        self.log["steps"] = done

    def _resume(self, checkpoint: Path) -> None:
        if not checkpoint.exists():
            return
        try:
            state = torch.load(checkpoint, map_location="cpu", weights_only=True)
        except (RuntimeError, OSError, EOFError, pickle.UnpicklingError):
            say(f"{checkpoint} is damaged, so this training starts again.")
            return
        self.trainer.restore(state["trainer"])
        self.log, self.best = state["log"], state["best"]
        say(f"Resuming after step {self.log['steps']:,} of {self.total:,}.")


def _save(state: dict[str, Any], path: Path) -> None:
    with whole(path) as beside, beside.open("wb") as file:
        torch.save(state, file)


def load_trained(blueprint: Blueprint, folder: Path, device: torch.device) -> Network:
    """The deployed network of a finished training."""
    network = build(replace(blueprint, pretrained=None))
    if list(network.parameters()):  # a classical detector has none
        network.detector.load_state_dict(torch.load(folder / WEIGHTS, weights_only=True))
    return network.deployed().to(device)
