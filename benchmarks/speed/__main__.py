"""The harness beside the tools that a user would pick instead. See ../README.md.

python -m benchmarks.speed PEERS_PYTHON HRSID_LABELS.json [ROW ...]
"""

import json
import statistics
import sys
import tempfile
from collections.abc import Iterator
from functools import cached_property, partial
from pathlib import Path

import harness
from benchmarks.made_up import detections
from benchmarks.process import harness_command, measured
from benchmarks.speed.clock import STUDY, TPNET, Side, side
from harness.data.ground_truth import read_ground_truth
from harness.pipeline.jobs import Jobs
from harness.store.environment import environment
from harness.store.places import WEIGHTS
from harness.store.records import Store
from harness.study.study import open_study

HERE = Path(__file__).parent


def line(title: str, unit: str, rounds: int, peer: Side, *ours: Side) -> str:
    """The sides take turns. Each figure is the median of its rounds."""
    taken = zip(*([each() for each in (peer, *ours)] for _ in range(rounds)), strict=True)
    (theirs, their_mb), *others = (
        map(statistics.median, zip(*each, strict=True)) for each in taken
    )
    cells = [f"{theirs:,.2f} {unit}, {their_mb:,.0f} MB"]
    for figure, megabytes in others:
        ratio = theirs / figure if unit == "s" else figure / theirs
        cells.append(f"{figure:,.2f} {unit}, {megabytes:,.0f} MB: {ratio:.1f}x")
    return f"| {title} | {' | '.join(cells)} |"


class Rows:
    def __init__(self, peers: str, labels: str, scratch: Path) -> None:
        self.peers, self.labels, self.scratch = peers, labels, scratch
        for form in "coco", "yolo":
            harness.export_data("ssdd", scratch / form, form=form)
        self.ours = partial(side, sys.executable, "ours")
        self.mmdetection = partial(side, sys.executable, "mmdetection")
        self.ultralytics = partial(side, peers, "yolo", data=scratch / "yolo" / "data.yaml")
        self.coco = scratch / "coco"

    @cached_property
    def weights(self) -> Path:
        harness.run(STUDY, **TPNET)
        jobs = Jobs(open_study(STUDY, **TPNET), Store())
        return jobs.training(jobs.study.runs[0]).folder / WEIGHTS

    def training(self) -> Iterator[str]:
        stock = partial(self.mmdetection, coco=self.coco)
        for peer, protocol, model, size, batch in (
            (stock, "tpnet_generalization", "tpnet", 256, 16),
            (stock, "tpnet_generalization", "retinanet", 256, 8),
            (stock, "tpnet_generalization", "fcos", 256, 8),
            (stock, "tpnet_generalization", "yolov3", 256, 8),
            (self.ultralytics, "lpffnet_ssdd", "yolov11n", 320, 16),
            (self.ultralytics, "lpffnet_ssdd", "yolov8n", 320, 16),
        ):
            work = {"model": model, "size": size, "batch": batch}
            precisions = "float32", "auto"
            ours = (self.ours("train", protocol=protocol, precision=p, **work) for p in precisions)
            yield line(f"Training {model}", "images/s", 1, peer("train", **work), *ours)

    def gpu(self) -> Iterator[str]:
        work = {"model": "yolov11n", "size": 640, "batch": 16, "device": "cuda"}
        recipe = {"protocol": "lpffnet_ssdd", "precision": "auto"}
        ours = (self.ours("train", cuda_graph=graph, **recipe, **work) for graph in (True, False))
        title = "Training yolov11n on a GPU, with and without a CUDA graph"
        yield line(title, "images/s", 1, self.ultralytics("train", **work), *ours)

    def pipeline(self) -> Iterator[str]:
        for peer, protocol, work in (
            (partial(self.mmdetection, coco=self.coco), "tpnet_generalization", {"size": 256}),
            (self.ultralytics, "lpffnet_ssdd", {"size": 640}),
        ):
            ours = self.ours("pipeline", protocol=protocol, batch=8, **work)
            yield line(
                f"Input of {protocol}", "images/s", 1, peer("pipeline", batch=8, **work), ours
            )

    def predicting(self) -> Iterator[str]:
        stock = partial(self.mmdetection, weights=self.weights)
        peer = stock("predict", coco=self.coco, size=416)
        yield line("Predicting SSDD's test set", "images/s", 1, peer, self.ours("predict"))
        ours = (self.ours("latency", size=256, runtime=each) for each in ("torch", "onnx"))
        yield line(
            "TPNet at batch 1, in torch and ONNX", "images/s", 1, stock("latency", size=256), *ours
        )

    def scoring(self) -> Iterator[str]:
        images = read_ground_truth(self.labels, None, [])
        found, path = detections(images, 100), self.scratch / "detections.json"
        rows = zip(
            found.image.tolist(), found.boxes_xywh.tolist(), found.scores.tolist(), strict=True
        )
        results = [
            {"image_id": images[at].id, "category_id": 1, "bbox": box, "score": score}
            for at, box, score in rows
        ]
        path.write_text(json.dumps(results))
        for library, rounds in ("pycocotools", 1), ("hotcoco", 5):
            script = self.peers, HERE / "coco_script.py", library, self.labels, path
            yield line(
                f"Scoring {len(results):,} detections beside {library}",
                "s",
                rounds,
                lambda script=script: measured(*script)[:2],
                lambda: harness_command("score", self.labels, path)[:2],
            )

    def starting(self) -> Iterator[str]:
        for word in "--help", "list", "status":
            seconds = statistics.median(harness_command(word).seconds for _ in range(5))
            yield f"| harness {word} | | {seconds:.2f} s |"


if __name__ == "__main__":
    peers, labels, *names = sys.argv[1:]
    print(environment(), flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        rows = Rows(peers, labels, Path(scratch))
        for name in names or ("training", "pipeline", "predicting", "scoring", "starting"):
            for text in getattr(rows, name)():
                print(text, flush=True)
