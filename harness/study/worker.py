"""Does a study's jobs on the engine. Importing this imports torch."""

import traceback
from functools import lru_cache
from pathlib import Path
from typing import Any

from harness.data.pixels import read_pixels
from harness.engine.checkpoints import load_trained
from harness.engine.counting import size_of
from harness.engine.machine import describe, ready
from harness.engine.network import Limits, Network, build
from harness.engine.predict import predict
from harness.engine.targets import save_targets
from harness.engine.timing import time_networks
from harness.engine.train import Training
from harness.scoring.detections import Detections
from harness.scoring.matching import match
from harness.scoring.metrics import measure
from harness.store.files import whole, write_json
from harness.store.places import CURVES, DETECTIONS, TARGETS
from harness.study.jobs import Jobs
from harness.study.models import Model
from protocols.errors import InputError


def build_or_refuse(model: Model) -> Network:
    try:
        return build(model.blueprint)
    except Exception as error:  # a config may hand any value to anyone's constructor
        raise InputError(
            f"the model {model.name} cannot be built: {cause_of(error, model)}",
            f"Check its settings: {', '.join(model.changes) or 'it has none of its own'}",
        ) from error


def cause_of(error: Exception, model: Model) -> str:
    """In a line, with the last place in the user's own files that it passed through."""
    theirs = {str(path) for path, _ in model.blueprint.user_code.sources.values()}
    frames = [each for each in traceback.extract_tb(error.__traceback__) if each.filename in theirs]
    place = f" ({frames[-1].filename}, line {frames[-1].lineno})" if frames else ""
    return (str(error).strip() or type(error).__name__).splitlines()[0] + place


class Worker:
    def __init__(self, jobs: Jobs) -> None:
        self.jobs, self.study = jobs, jobs.study
        self.device = ready(self.study.device)
        self.limits = Limits(*jobs.limits())
        self.steps = 0
        self.trained = lru_cache(maxsize=1)(self._load)

    def train(self, model: Model, seed: int) -> dict[str, Any]:
        study, folder = self.study, self.jobs.training(model, seed).folder
        if model.entry.origin == "classical":
            return {"steps": 0, "seconds": 0.0}
        judge = self._validation_ap if study.recipe.checkpoint == "best_validation" else None
        training = Training(
            model.blueprint, study.recipe, study.train_images, seed, self.device, judge
        )
        with whole(folder / "train.txt") as beside:
            beside.write_text("".join(f"{each.name}\n" for each in study.train_images), "utf-8")
        try:
            log = training.run(folder, f"Training {model.name}, seed {seed}")
        finally:
            self.steps += training.steps_here
        write_json(folder / CURVES, {key: log.pop(key) for key in ("losses", "validation")})
        return {**log, "device": describe(self.device)}

    def predict(self, model: Model, seed: int, test: str) -> dict[str, Any]:
        network = self.trained(model.name, seed)
        found = self.detections(network, test, f"Testing {model.name} on {test}")
        names = [image.name for image in self.study.test_images[test]]
        found.save(self.jobs.prediction(model, seed, test).folder / DETECTIONS, names)
        return {"detections": len(found.scores), "device": describe(self.device)}

    def size(self, model: Model) -> dict[str, Any]:
        return size_of(build_or_refuse(model), self.study.protocol.cost_size)

    def draw_targets(self, model: Model, folder: Path) -> dict[str, Any]:
        save_targets(model.blueprint, self.jobs.pictured_image, folder / TARGETS)
        return {}

    def time(self) -> dict[str, Any]:
        networks = {
            model.name: load_trained(model.blueprint, job.folder, self.device)
            for model, job in self.jobs.timed()
        }
        pictures = [read_pixels(image.file) for image in self.jobs.timed_images()]
        side, smoke = self.study.protocol.cost_size, self.study.protocol.budget == "smoke"
        return time_networks(networks, pictures, side, self.limits, self.device, smoke)

    def _load(self, name: str, seed: int) -> Network:
        model = next(each for each in self.study.models if each.name == name)
        return load_trained(model.blueprint, self.jobs.training(model, seed).folder, self.device)

    def detections(self, network: Network, test: str, title: str) -> Detections:
        images, spec = self.study.test_images[test], self.study.protocol.tests[test]
        return predict(network, images, spec, self.study.recipe.fill, self.limits, title)

    def _validation_ap(self, network: Network) -> float:
        test = self.jobs.validation
        assert test is not None
        found = self.detections(network.deployed(), test, title="")
        matches = match(self.study.test_images[test], found, self.study.protocol.scoring)
        return measure(matches, threshold=None).ap or 0.0
