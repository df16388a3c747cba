"""What the sides of the benchmark share: how they count a rate, and whose weights they run."""

import json
import sys
import time
from collections.abc import Callable, Iterable
from typing import Any

from benchmarks.process import measured

WARM_UP_STEPS = {"cpu": 2, "cuda": 20}  # a GPU's loader has made many batches ahead
LEAST_STEPS, LEAST_SECONDS = 3, 6.0
STUDY, TPNET = "tpnet_on_two_cores", {"models": ["tpnet"], "seeds": [0], "device": "cpu"}
Side = Callable[[], tuple[float, int]]  # gives a figure, and the peak memory in MB


class Finished(BaseException):
    """Leaves a peer's loop from inside one of its hooks."""


class Clock:
    """Call `tick` after each step. It raises `Finished`, with the images a second."""

    def __init__(self, images_a_step: int, device: str = "cpu") -> None:
        self.images_a_step, self.device, self.times = images_a_step, device, []

    def tick(self, *_: Any, **__: Any) -> None:
        if self.device == "cuda":
            sys.modules["torch"].cuda.synchronize()
        self.times.append(time.perf_counter())
        timed = self.times[WARM_UP_STEPS[self.device] - 1 :]
        if len(timed) > LEAST_STEPS and timed[-1] - timed[0] > LEAST_SECONDS:
            raise Finished(self.images_a_step * (len(timed) - 1) / (timed[-1] - timed[0]))

    def follow(self, steps: Iterable[Any]) -> None:
        for _ in steps:
            self.tick()


def side(python: str, module: str, work: str, **arguments: Any) -> Side:
    """Returns a function that runs `work` in a process of its own, where `answer` does it."""

    def measure() -> tuple[float, int]:
        words = "-m", f"benchmarks.speed.{module}", work, json.dumps(arguments, default=str)
        done = measured(python, *words)
        return float(done.output.split()[-1]), done.megabytes

    return measure


def answer(works: dict[str, Callable[..., float | None]]) -> None:
    """Do the work that the command line names, and print its figure on the last line."""
    try:
        figure = works[sys.argv[1]](**json.loads(sys.argv[2]))
    except Finished as finished:
        figure = finished.args[0]
    print(f"\n{figure}", flush=True)
