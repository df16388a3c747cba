"""The training loop. Stopped at any point and run again, it ends with the same weights.

On a GPU that holds only with `deterministic`, since some faster kernels add in a varying order.
"""

import copy
import math
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from harness.data.dataset import Image
from harness.engine.checkpoints import last_good_checkpoint, save, save_checkpoint
from harness.engine.model_spec import ModelSpec, UserCode
from harness.engine.network import Network, build
from harness.engine.training.loader import TrainLoader
from harness.engine.training.prefetch import training_batches
from harness.engine.training.trainer import WHOLE, MicroBatches, Trainer
from harness.progress import say, track
from harness.store.places import WEIGHTS
from harness.timing_lock import pause_if_requested
from protocols.recipe import Recipe

CHECKPOINTS_A_RUN, CHECKPOINT_EVERY_S = 10, 120
LOG_EVERY = 10
Point = dict[str, float]  # a step, with the mean losses up to it or the validation AP at it


class TrainingLoop:
    """Trains a model by a recipe, whose schedule must be in steps.

    `validate` returns a network's AP on validation images. `augment_code` is the code of a custom
    augmentation. `Trainer` describes the other keywords.
    """

    def __init__(
        self,
        spec: ModelSpec,
        recipe: Recipe,
        images: Sequence[Image],
        seed: int,
        device: torch.device,
        validate: Callable[[Network], float] | None = None,
        micro: MicroBatches = WHOLE,
        *,
        augment_code: UserCode | None = None,
        compile: bool = False,
        deterministic: bool = False,
        tf32: bool = True,
        cuda_graph: bool = False,
    ) -> None:
        self.recipe, self.validate = recipe, validate
        self.loader = TrainLoader(images, recipe, seed, augment_code, spec.task)
        network = build(spec, seed).to(device)
        self.trainer = Trainer(
            network,
            recipe,
            seed,
            micro,
            compile=compile,
            deterministic=deterministic,
            tf32=tf32,
            cuda_graph=cuda_graph,
        )
        self.total = int(recipe.schedule.length)
        self.steps_here = 0
        self.best: dict[str, Tensor] | None = None
        self.unlogged: list[dict[str, Tensor]] = []
        self.log: dict[str, Any] = {"steps": 0, "seconds": 0.0, "losses": [], "validation": []}

    def steps(self, start: int) -> Iterator[dict[str, Tensor]]:
        """Takes the steps from `start` on, and yields the losses of each."""
        accumulate = self.recipe.accumulate
        numbers = range(start * accumulate, self.total * accumulate)
        batches = training_batches(self.loader, numbers, self.trainer.device)
        for step in range(start, self.total):
            yield self.trainer.step(step, (next(batches) for _ in range(accumulate)))

    def run(
        self, folder: Path, title: str, watch: Callable[[Point], None] = lambda point: None
    ) -> dict[str, Any]:
        """Writes the weights to `folder`, and returns the log. `watch` gets each new point."""
        self._resume(folder)
        self._log_arithmetic()
        # On a GPU a tenth of a run may take less time than writing a checkpoint.
        interval = self.total // CHECKPOINTS_A_RUN if self.trainer.device.type == "cpu" else 0
        log = self.log
        saved_at = stepped_at = time.monotonic()
        for losses in track(self.steps(log["steps"]), title, self.total, log["steps"]):
            self.steps_here += 1
            self.unlogged.append(losses)
            log["steps"] = done = log["steps"] + 1
            if done % LOG_EVERY == 0 or done == self.total:
                log["losses"].append({"step": done, **self._mean_losses()})
                self.unlogged = []
                watch(log["losses"][-1])
            if self.validate and self._ends_a_share(done, self.recipe.validations):
                self._validate(done, self.validate)
                watch(log["validation"][-1])
            now = time.monotonic()
            log["seconds"] += now - stepped_at
            due = now - saved_at > CHECKPOINT_EVERY_S or (interval and done % interval == 0)
            if due and done < self.total:
                self._checkpoint(folder)
                saved_at = now
            pause_began = time.monotonic()
            pause_if_requested()
            stepped_at = now + time.monotonic() - pause_began  # a pause is not training time
        log["cuda_graph"] = bool(self.trainer.graphed and self.trainer.graphed.replays)
        weights = self.best or self.trainer.average.detector.state_dict()
        if not all(tensor.isfinite().all() for tensor in weights.values()):
            raise FloatingPointError("the last step left weights that are not finite")
        save({name: tensor.cpu() for name, tensor in weights.items()}, folder / WEIGHTS)
        return log

    def _log_arithmetic(self) -> None:
        """Records how the steps are computed. A training may have resumed on another device."""
        log, trainer = self.log, self.trainer
        log["micro_batches"] = max(log.get("micro_batches", 1), trainer.micro.count)
        precisions = [*log.get("precision", trainer.precision).split("+"), trainer.precision]
        log["precision"] = "+".join(dict.fromkeys(precisions))
        log["tf32"] = log.get("tf32", False) or trainer.tf32
        log["deterministic"] = log.get("deterministic", True) and trainer.deterministic
        log["compiled"] = log.get("compiled", False) or trainer.compiled

    def _ends_a_share(self, done: int, shares: int) -> bool:
        return done * shares // self.total > (done - 1) * shares // self.total

    def _validate(self, done: int, validate: Callable[[Network], float]) -> None:
        ap = validate(self.trainer.average)
        if all(ap >= earlier["ap"] for earlier in self.log["validation"]):
            self.best = copy.deepcopy(self.trainer.average.detector.state_dict())
            self.log["chosen_step"] = done
        self.log["validation"].append({"step": done, "ap": ap})

    def _mean_losses(self) -> Point:
        """Averages the unlogged losses. This waits for the device, and stops a diverged run."""
        names = list(self.unlogged[0])
        rows = [torch.stack(list(losses.values())) for losses in self.unlogged]
        steps = torch.stack(rows).float().cpu()
        for step, values in enumerate(steps, start=self.log["steps"] - len(steps) + 1):
            for name, value in zip(names, values.tolist(), strict=True):
                if not math.isfinite(value):
                    raise FloatingPointError(f"{name} turned {value} at step {step:,}")
        return dict(zip(names, steps.mean(0).tolist(), strict=True))

    def _checkpoint(self, folder: Path) -> None:
        if self.unlogged:
            self._mean_losses()
        own = {name: getattr(self, name) for name in ("log", "best", "unlogged")}
        save_checkpoint({"trainer": self.trainer.state(), **own}, folder)

    def _resume(self, folder: Path) -> None:
        if state := last_good_checkpoint(folder):
            self.trainer.restore(state["trainer"])
            self.log, self.best = state["log"], state["best"]
            self.unlogged = [
                {name: loss.to(self.trainer.device) for name, loss in losses.items()}
                for losses in state["unlogged"]
            ]
            say(f"Resuming after step {self.log['steps']:,} of {self.total:,}.")
