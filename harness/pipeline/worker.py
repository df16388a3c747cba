"""Does a study's jobs on the engine. Importing this imports torch."""

import traceback
from functools import lru_cache, partial
from typing import Any, cast

from msgspec import convert

from harness.data.pixels import is_large, large_overview, read_pixels
from harness.engine.inspection.timing import Timed, time_networks
from harness.engine.loaded_model import LoadedModel
from harness.engine.machine import describe, ready
from harness.engine.network import Network, Postprocess
from harness.engine.training.loader import TrainLoader
from harness.engine.training.loop import TrainingLoop
from harness.engine.training.memory import find_micro_batches
from harness.engine.training.trainer import MicroBatches
from harness.pipeline.building import build_or_refuse, cause_of, load_model, starting_weights
from harness.pipeline.jobs import Jobs
from harness.pipeline.result_types import PredictionResult, Speed
from harness.pipeline.source_check import take_probe
from harness.pipeline.timings import timed_images, timed_runs
from harness.pipeline.training_logger import training_logger
from harness.pipeline.user_files import model_identity
from harness.progress import say
from harness.scoring.detections import Detections
from harness.scoring.matching import match
from harness.scoring.metrics import measure
from harness.store.files import atomic_write, write_json
from harness.store.places import CURVES, DETECTIONS
from harness.study.models import Model
from harness.study.options import RunOptions
from harness.study.outside.weight_files import SEEN, TRAIN_LIST
from harness.study.study import RunSpec
from harness.timing_lock import pausable
from protocols.errors import InputError
from protocols.recipe import Recipe


class Worker:
    def __init__(self, jobs: Jobs) -> None:
        self.jobs, self.study, scoring = jobs, jobs.study, jobs.protocol.scoring
        self.device = ready(self.study.device)
        self.postprocess = Postprocess(scoring.score_floor, scoring.max_detections)
        self.steps = 0
        self._micro_batches: dict[str, MicroBatches | Exception] = {}
        self.network = lru_cache(maxsize=1)(self._load)

    def try_batch(self, run: RunSpec) -> None:
        """Tries a row's first batch. A failure is told now, and recorded when its job comes."""
        model = run.model
        if model.name in self._micro_batches:
            return
        try:
            micro = max(
                (self._try_stage(run, stage) for stage in run.training_recipe.stages),
                key=lambda micro: micro.count,
            )
        except InputError:
            raise
        except Exception as error:  # it may be a user's code that runs
            traceback.clear_frames(error.__traceback__)  # they hold the network
            say(f"{model.name} fails on its first batch: {cause_of(error, model)}")
            self._micro_batches[model.name] = error
            return
        if micro.count > 1:
            say(f"{model.name}'s batch does not fit in memory, so it goes in {micro.count} parts.")
        self._micro_batches[model.name] = micro

    def _try_stage(self, run: RunSpec, recipe: Recipe) -> MicroBatches:
        model, images = run.model, run.shown.train_images
        batch = TrainLoader(images, recipe, 0, model.augment_code, model.task).crowded_batch()
        with pausable():
            return find_micro_batches(build_or_refuse(model).to(self.device), recipe, batch)

    def train(self, run: RunSpec, options: RunOptions) -> dict[str, Any]:
        """Returns the fields of `TrainingResult`, and whatever else the loop logs."""
        job, recipe, images = self.jobs.training(run), run.training_recipe, run.shown.train_images
        if isinstance(micro := self._micro_batches[run.model.name], Exception):
            raise micro
        self._refuse_changed_files(run.model)
        title = f"Training {run}"
        say(f"{title}: {recipe.schedule.length:,} steps on {self.device}")
        probe = take_probe(self.jobs, run.model)
        validates = recipe.checkpoint == "best_validation"
        validate = partial(self._validation_ap, run) if validates else None
        loop = TrainingLoop(
            run.model.spec,
            recipe,
            images,
            run.training_seed,
            self.device,
            validate,
            micro,
            augment_code=run.model.augment_code,
            compile=options.compile,
            deterministic=options.deterministic,
            tf32=options.tf32,
            cuda_graph=options.cuda_graph,
        )
        init = self._start_from_init(run, loop)
        write_json(job.folder / SEEN, run.seen)
        with atomic_write(job.folder / TRAIN_LIST) as tmp:
            tmp.write_text("".join(f"{image.name}\n" for image in images), "utf-8")
        try:
            with training_logger(job, options.tensorboard) as log_point:
                log = loop.run(job.folder, title, log_point)
        finally:
            self.steps += loop.steps_here
        write_json(job.folder / CURVES, {key: log.pop(key) for key in ("losses", "validation")})
        return {**log, "device": describe(self.device), "probe": probe, **init}

    def predict(self, run: RunSpec, test: str) -> PredictionResult:
        title = f"Testing {run.model.name} on {test}"
        model = self.network(run)
        detections = self.detections(model, run, test, title)
        names = [image.name for image in run.split.test_images[test]]
        detections.save(self.jobs.prediction(run, test).folder / DETECTIONS, names)
        return PredictionResult(
            len(detections.scores),
            describe(model.runtime.device),
            model.canvas(self.study.protocol.tests[test]),
            _built_in_limits(model, self.postprocess, detections),
        )

    def time(self) -> dict[str, Speed]:
        runs = timed_runs(self.jobs)
        networks = {run.model.name: cast(Timed, self._load(run).runtime) for run in runs}
        pictures = [
            large_overview(image.file)[0] if is_large(image) else read_pixels(image.file)
            for image in timed_images(self.jobs)
        ]
        side, smoke = self.study.protocol.cost_size, self.study.protocol.budget == "smoke"
        speeds = time_networks(networks, pictures, side, self.postprocess, self.device, smoke)
        return convert(speeds, dict[str, Speed])

    def detections(self, model: LoadedModel, run: RunSpec, test: str, title: str) -> Detections:
        images, settings = run.split.test_images[test], self.study.protocol.tests[test]
        return model.detections(images, settings, self.postprocess, title)

    def _start_from_init(self, run: RunSpec, loop: TrainingLoop) -> dict[str, Any]:
        """Returns what the record keeps. A training that resumes overwrites these weights."""
        if (file := run.model.source.weight_file(run.seed)) is None:
            return {}
        taken = starting_weights(run)
        for network in loop.trainer.network, loop.trainer.average:
            network.detector.load_state_dict(taken.tensors, strict=False)
        say(f"From {file.name} it takes {taken.words}.")
        return {"init": taken.words, "new_layers": taken.new_layers}

    def _load(self, run: RunSpec) -> LoadedModel:
        self._refuse_changed_files(run.model)
        return load_model(self.jobs, run, self.device)

    def _refuse_changed_files(self, model: Model) -> None:
        if model_identity(self.jobs.store, model) != self.jobs.identities[model.name]:
            raise InputError(
                f"a file that {model.name} imports or opens has changed since this study started.",
                "Run the same command again. What is finished is kept.",
            )

    def _validation_ap(self, run: RunSpec, network: Network) -> float:
        test = str(self.study.protocol.validation_test)
        model = LoadedModel(network.deployed(), run.training_recipe.fill)
        detections = self.detections(model, run, test, title="")
        matches = match(run.split.test_images[test], detections, self.study.protocol.scoring)
        return measure(matches, threshold=None).ap or 0.0


def _built_in_limits(model: LoadedModel, asked: Postprocess, detections: Detections) -> str | None:
    """Describes the limits in an ONNX file's graph, where they may be tighter than the study's."""
    if model.has_own_nms and len(detections.scores):
        return f"its own NMS, which gave no score below {detections.scores.min():.2g}"
    if model.limits and model.limits.score_floor > asked.score_floor:
        return f"its own score floor of {model.limits.score_floor:g}"
    return None
