"""Where things are kept. HARNESS_HOME moves both folders."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from platformdirs import user_data_path

WEIGHTS, DETECTIONS, CURVES, TARGETS = "weights.pt", "detections.npz", "curves.json", "targets.npz"
CHECKPOINTS = ("checkpoint.pt", "checkpoint_before.pt")  # the newest first
ERROR_LOG, ONNX = "error.log", "model.onnx"
REPORTS, LAUNCHES, TENSORBOARD = "reports", "launches", "tensorboard"  # beside the kinds of job
_elsewhere: ContextVar[Path | None] = ContextVar("store", default=None)


def _home() -> Path | None:
    home = os.environ.get("HARNESS_HOME")
    return Path(home).expanduser().absolute() if home else None


def runs_folder() -> Path:
    return _elsewhere.get() or (_home() or Path.cwd()) / "runs"


@contextmanager
def runs_in(folder: Path) -> Iterator[None]:
    before = _elsewhere.set(folder)
    try:
        yield
    finally:
        _elsewhere.reset(before)


def data_folder() -> Path:
    return (_home() or user_data_path("sar-harness", appauthor=False)) / "data"
