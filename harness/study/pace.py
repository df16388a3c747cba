"""Estimates a job's time from a few of its steps. Importing this imports torch."""

import time
from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from harness.engine.machine import ready
from harness.engine.network import Limits
from harness.engine.predict import predict
from harness.engine.train import Training
from harness.engine.warp import fitting
from harness.progress import say
from harness.study.building import build_or_refuse
from harness.study.models import Model
from harness.study.study import Study
from protocols.rules import validation_test
from protocols.schema import Test

CPU_PIXELS = 600_000  # a CPU's time grows with the batch, so a small one stands for the real one
TRIAL_SECONDS, MAX_TRIALS = 2.0, 10
TESTED_IMAGES = 2


class Pace:
    def __init__(self, study: Study, model: Model) -> None:
        say(f"Timing a few steps of {model.name}.")
        self.study, device, recipe = study, ready(study.device), study.recipe
        network = build_or_refuse(model).deployed().to(device)
        images = study.train_images[:TESTED_IMAGES]
        test, limits = Test("pace", size=recipe.size, fit="stretch"), Limits(0.5, 100)
        testing_s = _fastest(lambda: predict(network, images, test, 0, limits, title=""))
        self.test_s_a_pixel = testing_s / (len(images) * recipe.size**2)

        self.train_s_an_image = 0.0
        if model.entry.origin == "classical":
            return
        batch = recipe.batch
        if device.type == "cpu":
            batch = min(batch, max(CPU_PIXELS // recipe.size**2, 2))
        schedule = replace(recipe.schedule, length=max(recipe.schedule.length, MAX_TRIALS))
        small = replace(recipe, batch=batch, accumulate=1, schedule=schedule)
        steps = Training(model.blueprint, small, study.train_images, 0, device).steps(0)
        self.train_s_an_image = _fastest(lambda: [x.item() for x in next(steps).values()]) / batch

    def seconds(self, test: str | None) -> float:
        """Of one test; or, with None, of one training."""
        study, recipe = self.study, self.study.recipe
        if test is not None:
            spec = study.protocol.tests[test]
            sizes = (fitting(each.width, each.height, spec) for each in study.test_images[test])
            return self.test_s_a_pixel * sum(width * height for _, width, height in sizes)
        seconds = self.train_s_an_image * recipe.schedule.length * recipe.batch * recipe.accumulate
        if recipe.checkpoint == "best_validation":
            looks = min(recipe.validations, recipe.schedule.length)
            seconds += looks * self.seconds(validation_test(study.protocol))
        return seconds


def _fastest(work: Callable[[], Any]) -> float:
    """Of two or more trials, as the first one pays for warming up."""
    times: list[float] = []
    while len(times) < 2 or (sum(times[1:]) < TRIAL_SECONDS and len(times) < MAX_TRIALS):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)
