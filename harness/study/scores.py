"""Scores a study's stored detections. That needs no torch."""

from typing import Any

from msgspec import to_builtins

from harness.scoring.detections import Detections
from harness.scoring.matching import match
from harness.scoring.metrics import measure
from harness.store.places import DETECTIONS
from harness.study.jobs import Jobs
from harness.study.models import Model


def stored_detections(jobs: Jobs, model: Model, seed: int, test: str) -> Detections:
    return Detections.load(jobs.prediction(model, seed, test).folder / DETECTIONS)


def score_test(jobs: Jobs, model: Model, seed: int, test: str) -> dict[str, Any]:
    scoring = jobs.protocol.scoring
    threshold = None if isinstance(scoring.threshold, str) else scoring.threshold
    if source := jobs.threshold_source(test):
        chosen = score_test(jobs, model, seed, source)["threshold"]
        threshold = scoring.score_floor if chosen is None else chosen  # it found nothing there
    found = stored_detections(jobs, model, seed, test)
    return to_builtins(measure(match(jobs.study.test_images[test], found, scoring), threshold))
