"""Detections as arrays, and their stored form."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from harness.store.files import atomic_write
from harness.task import Task

BoxType = Literal["upright", "rotated"]
ARRAYS = ("image", "boxes_xywh", "scores", "labels", "corners")


@dataclass(frozen=True)
class Detections:
    """Each array has one row for each detection."""

    image: np.ndarray  # an index into the scored images
    boxes_xywh: np.ndarray  # of a rotated box, the upright box around it
    scores: np.ndarray
    labels: np.ndarray | None = None  # an index into `classes`; None where there is one class
    corners: np.ndarray | None = None  # (N, 4, 2), as in rotated_geometry.py; None if upright
    classes: tuple[str, ...] = ()

    @property
    def box_type(self) -> BoxType:
        return "upright" if self.corners is None else "rotated"

    @property
    def task(self) -> Task:
        return Task(tuple(name.lower() for name in self.classes), self.corners is not None)

    @staticmethod
    def joined(parts: Sequence[Detections]) -> Detections:
        """Joins detections of the same images, classes and box type."""
        arrays = {
            name: np.concatenate([getattr(part, name) for part in parts])
            for name in parts[0]._arrays()
        }
        return Detections(**arrays, classes=parts[0].classes)

    def take(self, rows: np.ndarray) -> Detections:
        """Returns the detections at `rows`, which are indices or a mask."""
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        arrays = {name: array.take(rows, axis=0) for name, array in self._arrays().items()}
        return Detections(**arrays, classes=self.classes)

    def save(self, path: Path, names: list[str]) -> None:
        """Writes the detections with their images' `names`, and leaves out what they lack."""
        texts = {"names": names} | ({"classes": list(self.classes)} if self.classes else {})
        arrays = {key: np.array(text) for key, text in texts.items()} | self._arrays()
        with atomic_write(path) as tmp:
            np.savez(tmp, **arrays)  # type: ignore[arg-type]

    @classmethod
    def load(cls, path: Path) -> Detections:
        with np.load(path) as file:
            required = [file[name] for name in ARRAYS[:3]]
            optional = {name: file[name] for name in ARRAYS[3:] if name in file}
            classes = tuple(file["classes"].tolist()) if "classes" in file else ()
        return cls(*required, **optional, classes=classes)  # type: ignore[misc]

    def _arrays(self) -> dict[str, np.ndarray]:
        return {name: array for name in ARRAYS if (array := getattr(self, name)) is not None}
