"""Where things are kept. HARNESS_HOME moves both folders."""

import os
from pathlib import Path

from platformdirs import user_data_path

WEIGHTS, CHECKPOINT, DETECTIONS = "weights.pt", "checkpoint.pt", "detections.npz"
CURVES, TARGETS = "curves.json", "targets.npz"


def _home() -> Path | None:
    home = os.environ.get("HARNESS_HOME")
    return Path(home).expanduser().absolute() if home else None


def runs_folder() -> Path:
    return (_home() or Path.cwd()) / "runs"


def data_folder() -> Path:
    return (_home() or user_data_path("sar-harness", appauthor=False)) / "data"
