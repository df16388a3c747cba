"""One image's boxes with their classes and their box type, as targets or as detections.

A network takes and gives the same as rows of numbers, which detectors/base.py describes.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from harness import geometry, rotated_geometry
from harness.task import PLAIN, Task


@dataclass(frozen=True, slots=True)
class Boxes:
    xyxy: np.ndarray  # of a rotated box, the upright box around it
    labels: np.ndarray | None = None  # indices into the task's classes; None if it has none
    corners: np.ndarray | None = None  # (N, 4, 2), as in rotated_geometry.py; None if upright

    @classmethod
    def rotated(cls, corners: np.ndarray, labels: np.ndarray | None = None) -> Boxes:
        return cls(rotated_geometry.hull_xyxy(corners), labels, corners)

    @classmethod
    def from_rows(cls, rows: np.ndarray, task: Task = PLAIN) -> Boxes:
        labels = None
        if task.classes:
            labels = rows[:, -1].astype(int) if task.labelled else np.zeros(len(rows), int)
        if not task.rotated:
            return cls(rows[:, :4], labels)
        xyxy = rows[:, :4].astype(float)
        xywhr = np.column_stack([geometry.centres(xyxy), xyxy[:, 2:] - xyxy[:, :2], rows[:, 4]])
        return cls.rotated(rotated_geometry.xywhr_to_corners(xywhr), labels)

    @classmethod
    def joined(cls, parts: Sequence[Boxes]) -> Boxes:
        labels = [part.labels for part in parts if part.labels is not None]
        corners = [part.corners for part in parts if part.corners is not None]
        return cls(
            np.concatenate([part.xyxy for part in parts]),
            np.concatenate(labels) if labels else None,
            np.concatenate(corners) if corners else None,
        )

    def rows(self, task: Task) -> np.ndarray:
        rows = self.xyxy
        if self.corners is not None:
            centres, sides, angles = np.hsplit(
                rotated_geometry.corners_to_xywhr(self.corners), [2, 4]
            )
            rows = np.hstack([centres - sides / 2, centres + sides / 2, angles])
        if task.labelled and self.labels is not None:
            rows = np.column_stack([rows, self.labels])
        return rows

    def __len__(self) -> int:
        return len(self.xyxy)

    def __getitem__(self, chosen: np.ndarray | slice) -> Boxes:
        return Boxes(
            self.xyxy[chosen],
            None if self.labels is None else self.labels[chosen],
            None if self.corners is None else self.corners[chosen],
        )

    def areas(self) -> np.ndarray:
        if self.corners is None:
            return geometry.area(self.xyxy)
        return rotated_geometry.area(self.corners)

    def sides(self) -> np.ndarray:
        """Returns each width and height, or for a rotated box its length and beam."""
        if self.corners is None:
            return self.xyxy[:, 2:] - self.xyxy[:, :2]
        return rotated_geometry.corners_to_xywhr(self.corners)[:, 2:4]

    def transformed(self, matrix: np.ndarray) -> Boxes:
        """Applies a 3 x 3 matrix, which may turn rotated boxes, and must not turn upright ones."""
        if self.corners is None:
            return Boxes(geometry.transform_boxes(self.xyxy, matrix), self.labels)
        return Boxes.rotated(self.corners @ matrix[:2, :2].T + matrix[:2, 2], self.labels)

    def cut_to(self, window_xyxy: np.ndarray) -> Boxes:
        """Returns the boxes of the parts inside the window. A rotated box keeps its angle."""
        if self.corners is None:
            xyxy = self.xyxy.clip(window_xyxy[[0, 1, 0, 1]], window_xyxy[[2, 3, 2, 3]])
            return Boxes(xyxy, self.labels)
        return Boxes.rotated(rotated_geometry.cut_to(self.corners, window_xyxy), self.labels)

    def within(self, width: float, height: float) -> Boxes:
        """Cuts upright detections at an image's edge. Rotated ones may pass it, as labels do."""
        return self.cut_to(np.array([0, 0, width, height])) if self.corners is None else self

    def reach_into(self, width: float, height: float) -> np.ndarray:
        """Returns whether each upright box shares any area with an image of this size."""
        return geometry.intersection(self.xyxy, np.array([0, 0, width, height])) > 0
