"""Scores a study's stored detections. That needs no torch."""

from typing import Any, get_args

import numpy as np
from msgspec import to_builtins
from msgspec.structs import replace

from harness.scoring.detections import Detections
from harness.scoring.matching import Matches, match
from harness.scoring.metrics import measure
from harness.store.places import DETECTIONS
from harness.study.jobs import Jobs
from harness.study.leaks import leakage_of
from harness.study.models import Model
from protocols.schema import Convention


def stored_detections(jobs: Jobs, model: Model, seed: int, test: str) -> Detections:
    return Detections.load(jobs.prediction(model, seed, test).folder / DETECTIONS)


def score_test(jobs: Jobs, model: Model, seed: int, test: str) -> dict[str, Any]:
    """The metrics by the protocol's convention, with those of every convention beside them."""
    every = {
        each: to_builtins(measure(*stored_matches(jobs, model, seed, test, each)))
        for each in get_args(Convention)
    }
    scoring, images = jobs.protocol.scoring, jobs.study.test_images[test]
    pairs = zip(images, leakage_of(jobs, test)["seen"], strict=True)
    seen = np.array(
        [at in leaked for image, leaked in pairs for at in range(len(image.ships))], bool
    )
    found = stored_detections(jobs, model, seed, test)
    apart = {
        name: measure(match(images, found, scoring, only), None).ap
        for name, only in {"ap_leaked": seen, "ap_unseen": ~seen}.items()
    }
    return {**every[scoring.convention], **apart, "conventions": every}


def stored_matches(
    jobs: Jobs, model: Model, seed: int, test: str, convention: Convention
) -> tuple[Matches, float | None]:
    """With the threshold for precision and recall, if the protocol fixes one for this test."""
    scoring = replace(jobs.protocol.scoring, convention=convention)
    threshold = None if isinstance(scoring.threshold, str) else scoring.threshold
    if source := jobs.threshold_source(test):
        chosen = measure(*stored_matches(jobs, model, seed, source, convention)).threshold
        threshold = scoring.score_floor if chosen is None else chosen  # it found nothing there
    found = stored_detections(jobs, model, seed, test)
    return match(jobs.study.test_images[test], found, scoring), threshold
