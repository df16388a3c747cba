"""Times the report of 15 models, 3 data sets and 3 seeds. The detections are made up, in a store
that is thrown away.

python -m benchmarks.report SAR_SHIP SSDD HRSID
"""

import os
import subprocess
import sys
import tempfile
import time

import numpy as np

import harness
from harness.scoring.detections import Detections
from harness.store.places import DETECTIONS
from harness.study.jobs import Jobs
from harness.study.scores import score_test
from harness.study.study import open_study

PROTOCOL, SEEDS, COPIES = "tpnet_generalization", [0, 1, 2], 3


def fill_store() -> None:
    jobs, rng = Jobs(open_study(PROTOCOL, seeds=SEEDS)), np.random.default_rng(0)
    for model, seed in jobs.runs:
        jobs.training(model, seed).write("done", {})
        for test, images in jobs.study.test_images.items():
            owners = [at for at, image in enumerate(images) for _ in image.ships] * COPIES
            boxes = np.array([ship.box_xywh for image in images for ship in image.ships] * COPIES)
            boxes = abs(boxes + rng.normal(0, 2, boxes.shape))
            job = jobs.prediction(model, seed, test)
            Detections(np.array(owners), boxes, rng.random(len(owners))).save(
                job.folder / DETECTIONS, []
            )
            job.write("done", {})
            jobs.score(model, seed, test).write("done", score_test(jobs, model, seed, test))


def main(*folders: str) -> None:
    with tempfile.TemporaryDirectory() as os.environ["HARNESS_HOME"]:
        for name, folder in zip(("sar_ship", "ssdd", "hrsid"), folders, strict=True):
            harness.add_data(name, folder)
        fill_store()
        for case, title in ("first", "A"), ("with its resamples stored", "B"), ("unchanged", "B"):
            start, words = (
                time.perf_counter(),
                ["report", PROTOCOL, f"seeds={SEEDS}", f"title={title}"],
            )
            subprocess.run(
                [sys.executable, "-m", "harness", *words], check=True, capture_output=True
            )
            print(f"{case}: {time.perf_counter() - start:.1f} s", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
