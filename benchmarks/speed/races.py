"""The time to an AP on SSDD's test set: our `yolov11n` beside Ultralytics', both scored here.

python -m benchmarks.speed.races PEERS_PYTHON [upright] [rotated] [tpnet] [MINUTES]

`tpnet` sets TPNet under `ssdd_fast` beside `ssdd_to_hrsid`. With MINUTES, only our side trains.
"""

import statistics
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import harness
from benchmarks.speed.clock import side
from harness.data.registry import open_registered
from harness.data.rotated_labels import with_rotated_labels
from harness.pipeline.jobs import Jobs
from harness.store.environment import environment
from harness.store.records import Store
from harness.study.study import open_study

PEERS_MINUTES = {"upright": 20, "rotated": 30}
TRIAL_STEPS = 100
TRIAL_BUDGET = 0.04


def peer(python: str, boxes: str) -> str:
    model = "yolov11n-obb" if boxes == "rotated" else "yolov11n"
    with tempfile.TemporaryDirectory() as scratch:
        data, found = Path(scratch, "yolo"), Path(scratch, "found")
        harness.export_data("ssdd", data, form="yolo")
        if boxes == "rotated":
            _write_rotated_labels(data / "labels" / "train")
        work = {"data": data / "data.yaml", "minutes": PEERS_MINUTES[boxes], "out": scratch}
        seconds, _ = side(python, "yolo", "race", model=model, **work)()
        scores = harness.score("ssdd", found, part="test", area="box", boxes=boxes)
    return _line(f"Ultralytics, {boxes}", [scores], [seconds])


def ours(minutes: float, seeds: list[int]) -> str:
    """A short trial says how many steps this machine takes in that time."""
    _, (trial_seconds,) = _train(_like_the_peers(TRIAL_STEPS))
    steps = round(TRIAL_STEPS * 60 * minutes / trial_seconds)
    return _line(f"Ours, {steps:,} steps", *_train(_like_the_peers(steps), seeds=seeds))


def tpnet() -> Iterator[str]:
    """The time of the longer recipe is scaled up from a trial."""
    _, (seconds,) = _train("ssdd_to_hrsid", models=["tpnet"], budget=TRIAL_BUDGET)
    yield f"| TPNet, ssdd_to_hrsid | | {seconds / TRIAL_BUDGET / 60:.1f} | | |"
    halved = _train("ssdd_fast", models=["tpnet"], budget=0.5, seeds=[0, 1, 2])
    yield _line("TPNet, half of ssdd_fast", *halved)


def _like_the_peers(steps: int) -> dict[str, Any]:
    """Returns `ssdd_fast` with the peer's training images, rule for tiny ships and score floor."""
    return {
        "extends": "ssdd_fast",
        "train": {"validation": 0},
        "recipe": {
            "schedule": {"length": steps, "warmup": steps // 20},
            "average": {"decay": 1 - 14 / steps},
        },
        "rows": {"yolov11n": {"model": "yolov11n", "set": {"widen_ships_to_px": 16}}},
        "tests": {"ssdd": {"dataset": "ssdd", "size": 448}},
        "scoring": {"threshold": "best_f1", "score_floor": 0.001},
    }


def _train(protocol: Any, **settings: Any) -> tuple[list[dict[str, float]], list[float]]:
    """Returns each seed's scores, and the seconds of its training."""
    settings |= {"device": "cpu", "charts": False}
    harness.run(protocol, **settings)
    jobs = Jobs(open_study(protocol, **settings), Store())
    results = [[job.result() for job in jobs.chain(run, "ssdd")] for run in jobs.study.runs]
    return [score.metrics for *_, score in results], [training.seconds for training, *_ in results]


def _line(title: str, scores: list[dict[str, float]], seconds: list[float]) -> str:
    ap50, ap = (statistics.mean(100 * each[name] for each in scores) for name in ("ap50", "ap"))
    minutes = statistics.mean(seconds) / 60
    return f"| {title} | {len(scores)} | {minutes:.1f} | {ap50:.1f} | {ap:.1f} |"


def _write_rotated_labels(folder: Path) -> None:
    dataset = with_rotated_labels("ssdd", open_registered("ssdd"))
    for image in dataset.named(dataset.parts["train"]):
        corners = np.array([ship.corners for ship in image.ships]).reshape(-1, 8)
        shares = (corners / ([image.width, image.height] * 4)).clip(0, 1)
        np.savetxt(folder / f"{image.name}.txt", shares, fmt="0" + " %.6f" * 8)


def race(name: str, peers: str) -> Iterator[str]:
    if name == "upright":
        yield ours(PEERS_MINUTES["upright"] / 7, seeds=[0, 1, 2])
        yield peer(peers, "upright")
    elif name == "rotated":
        yield _line("ssdd_rotated", *_train("ssdd_rotated", models=["yolov11n"]))
        yield peer(peers, "rotated")
    elif name == "tpnet":
        yield from tpnet()
    else:
        yield ours(float(name), seeds=[0])


if __name__ == "__main__":
    peers, *names = sys.argv[1:]
    print(environment(), "| Side | Seeds | Minutes | AP50 | AP |", sep="\n", flush=True)
    for name in names or ("upright", "20", "rotated", "tpnet"):
        for text in race(name, peers):
            print(text, flush=True)
