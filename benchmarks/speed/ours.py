"""The harness's side of each row."""

import itertools
import time
from typing import Any

import torch
from msgspec.structs import replace

from benchmarks.speed.clock import STUDY, TPNET, Clock, answer
from harness.data.dataset import Image
from harness.data.pixels import read_pixels
from harness.deploy.trained import open_trained
from harness.engine.machine import ready
from harness.engine.model_spec import ModelSpec
from harness.engine.onnx_form import OnnxNetwork
from harness.engine.predict import prepare
from harness.engine.training.loader import TrainLoader
from harness.engine.training.loop import TrainingLoop
from harness.pipeline.jobs import Jobs
from harness.pipeline.timings import timed_images
from harness.pipeline.worker import Worker
from harness.store.records import Store
from harness.study.budget import budgeted
from harness.study.study import open_study
from protocols.load import load
from protocols.recipe import Recipe
from protocols.schema import Test


def _training(protocol: str, model: str, **changes: Any) -> tuple[ModelSpec, Recipe, list[Image]]:
    """Returns a model, a paper's recipe, and SSDD's training images."""
    run = open_study("ssdd_official", models=[model], device="cpu").runs[0]
    recipe = replace(load(protocol).protocol.recipe, accumulate=1, **changes)
    return run.model.spec, budgeted(recipe, 1, len(run.split.train_images)), run.split.train_images


def train(
    protocol: str, model: str, device: str = "cpu", cuda_graph: bool = True, **changes: Any
) -> None:
    training = _training(protocol, model, **changes)
    loop = TrainingLoop(*training, 0, ready(device), cuda_graph=cuda_graph)
    Clock(changes["batch"], device).follow(loop.steps(0))


def pipeline(protocol: str, size: int, batch: int) -> None:
    """Times the data loader after one epoch, when its images have been decoded."""
    ready("cpu")
    _, recipe, images = _training(protocol, "tpnet", size=size, batch=batch)
    batches = map(TrainLoader(images, recipe, seed=0).make, itertools.count())
    list(itertools.islice(map(len, batches), len(images) // batch))
    Clock(batch).follow(batches)


def predict() -> float:
    study = open_study(STUDY, **TPNET)
    worker, run = Worker(Jobs(study, Store())), study.runs[0]
    network = worker.network(run)
    start = time.perf_counter()
    worker.detections(network, run, "ssdd", title="")
    return len(study.test_images("ssdd")) / (time.perf_counter() - start)


def latency(size: int, runtime: str) -> None:
    """With normalising and NMS, which the peer's figure leaves out."""
    trained = open_trained(STUDY, "tpnet", None, **TPNET)
    network = trained.network() if runtime == "torch" else OnnxNetwork(trained.onnx_file())
    pixels = read_pixels(timed_images(trained.jobs)[0].file)
    image = prepare([pixels], Test("ssdd", size=size, fit="stretch"), fill=0)
    with torch.inference_mode():
        Clock(1).follow(network.detect(image, trained.postprocess) for _ in itertools.count())


if __name__ == "__main__":
    answer({"train": train, "pipeline": pipeline, "predict": predict, "latency": latency})
