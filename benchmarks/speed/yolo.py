"""Ultralytics' side, at its defaults. This runs in the peers' environment."""

import itertools
import os
import shutil
import tempfile
import time
from pathlib import Path
from unittest import mock

import matplotlib
import torch

from benchmarks.speed.clock import Clock, answer

# Offline, and with the font that it would otherwise download.
os.environ |= {"YOLO_OFFLINE": "1", "YOLO_CONFIG_DIR": (HOME := tempfile.mkdtemp())}
THREADS = torch.get_num_threads()


def _model(name: str):  # noqa: ANN202
    from ultralytics import YOLO, settings
    from ultralytics.utils import USER_CONFIG_DIR

    settings.update(sync=False, runs_dir=HOME)
    font = Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")
    shutil.copyfile(font, USER_CONFIG_DIR / "Arial.ttf")
    model = YOLO(f"{name.replace('yolov11', 'yolo11')}.yaml")
    model.add_callback("on_train_start", lambda _: torch.set_num_threads(THREADS))
    return model


def train(data: str, model: str, size: int, batch: int, device: str = "cpu") -> None:
    """On a GPU it takes AMP, without the check for which it would download a model.

    Nothing between two epochs is timed: it neither validates nor saves.
    """
    yolo = _model(model)
    yolo.add_callback("on_train_batch_end", Clock(batch, device).tick)
    quiet = {"plots": False, "val": False, "save": False}
    with mock.patch("ultralytics.engine.trainer.check_amp", return_value=device == "cuda"):
        yolo.train(data=data, imgsz=size, batch=batch, device=device, **quiet)


def pipeline(data: str, size: int, batch: int) -> None:
    """LPFFNet's settings, with its loader's buffer of recent images full."""

    def load(trainer) -> None:  # noqa: ANN001
        made = itertools.chain.from_iterable(itertools.repeat(trainer.train_loader))
        list(itertools.islice(map(len, made), 16))
        Clock(batch).follow(made)

    yolo = _model("yolov11n")
    yolo.add_callback("on_train_start", load)
    yolo.train(data=data, imgsz=size, batch=batch, device="cpu", plots=False, mixup=0.15, scale=0.9)


def race(data: str, model: str, minutes: float, out: str) -> float:
    """Trains for so long, and leaves its last weights' detections in YOLO text under `out`.

    In so short a training Ultralytics would take AdamW by itself, which gives a lower AP.
    """
    from_call = time.perf_counter()
    yolo = _model(model)
    quiet = {"device": "cpu", "plots": False, "val": False}
    yolo.train(data=data, imgsz=320, optimizer="MuSGD", time=minutes / 60, **quiet)
    seconds = time.perf_counter() - from_call
    last = type(yolo)(yolo.trainer.last)
    saving = {"save_txt": True, "save_conf": True, "project": out, "name": "found"}
    images = Path(data).parent / "images" / "test"
    last.predict(images, imgsz=320, conf=0.001, device="cpu", verbose=False, **saving)
    return seconds


if __name__ == "__main__":
    answer({"train": train, "pipeline": pipeline, "race": race})
