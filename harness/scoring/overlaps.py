"""Finds the pairs of a detection and a ground-truth box, in one image, that overlap enough."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from harness import geometry, rotated_geometry
from harness.data.dataset import Image
from harness.scoring.detections import BoxType, Detections

PAIRS_AT_ONCE = 30_000  # few enough to stay in the processor's cache
ROUNDING = 1e-9


class GroundTruthBoxes:
    """The ships of all images as arrays, in the images' order."""

    def __init__(self, images: Sequence[Image], box_type: BoxType) -> None:
        ships = [ship for image in images for ship in image.ships]
        self.first_of_image = np.cumsum([0, *(len(image.ships) for image in images)])
        self.crowd = np.array([ship.crowd for ship in ships], bool)
        self.difficult = np.array([ship.difficult for ship in ships], bool)
        self.stated_area_px = np.array([ship.area_px for ship in ships], float)  # NaN if none
        self.boxes_xywh = np.array([ship.box_xywh for ship in ships], float).reshape(-1, 4)
        self.corners = None
        if box_type == "rotated":
            corners = rotated_geometry.xywh_to_corners(self.boxes_xywh)
            stated = [ship.corners for ship in ships if ship.corners]
            corners[[bool(ship.corners) for ship in ships]] = np.reshape(stated, (-1, 4, 2))
            self.corners = rotated_geometry.untangled(corners)
            self.boxes_xywh = geometry.xyxy_to_xywh(rotated_geometry.hull_xyxy(corners))


class Pairs(NamedTuple):
    detection: np.ndarray
    ship: np.ndarray
    iou: np.ndarray

    def take(self, rows: np.ndarray) -> Pairs:
        return Pairs(self.detection[rows], self.ship[rows], self.iou[rows])

    def closest(self) -> Pairs:
        """Returns each detection's pair of the highest IoU; of equal ones, the first."""
        order = np.lexsort((-self.iou, self.detection))
        return self.take(order[np.diff(self.detection[order], prepend=-1) > 0])


def box_areas(boxes: Detections | GroundTruthBoxes) -> np.ndarray:
    if boxes.corners is None:
        return boxes.boxes_xywh[:, 2] * boxes.boxes_xywh[:, 3]
    return rotated_geometry.area(boxes.corners)


def overlapping(detections: Detections, gt: GroundTruthBoxes, min_iou: float) -> Pairs:
    """Returns the pairs of at least `min_iou`, which is above 0."""
    per_detection = np.diff(gt.first_of_image)[detections.image]
    ends = np.cumsum(per_detection)
    cuts = np.searchsorted(ends, np.arange(PAIRS_AT_ONCE, per_detection.sum(), PAIRS_AT_ONCE))
    left, gt_left = detections.boxes_xywh[:, 0].copy(), gt.boxes_xywh[:, 0].copy()
    right, gt_right = left + detections.boxes_xywh[:, 2], gt_left + gt.boxes_xywh[:, 2]
    pieces = []
    for rows in np.split(np.arange(len(ends)), np.unique(cuts)):
        counts = per_detection[rows]
        detection = np.repeat(rows, counts)
        starts = gt.first_of_image[detections.image[rows]] - (np.cumsum(counts) - counts)
        ship = np.repeat(starts, counts) + np.arange(len(detection))
        # Most pairs lie apart along x, which is quick to see.
        near = (left[detection] < gt_right[ship]) & (gt_left[ship] < right[detection])
        detection, ship = detection[near], ship[near]
        pairs = Pairs(detection, ship, _iou(detections, detection, gt, ship, min_iou))
        pieces.append(pairs.take(pairs.iou >= min_iou))
    return Pairs(*map(np.concatenate, zip(*pieces, strict=True)))


def _iou(
    detections: Detections, rows: np.ndarray, gt: GroundTruthBoxes, ship: np.ndarray, min_iou: float
) -> np.ndarray:
    """An IoU that is sure to be below `min_iou` may come back as 0."""
    boxes, gt_boxes = detections.boxes_xywh.take(rows, 0), gt.boxes_xywh.take(ship, 0)
    crowd = gt.crowd[ship]
    if detections.corners is None or gt.corners is None:
        return geometry.iou(boxes, gt_boxes, crowd)
    corners, gt_corners = detections.corners.take(rows, 0), gt.corners.take(ship, 0)
    # Two rotated boxes share no more than their hulls do.
    at_most = geometry.intersection(geometry.xywh_to_xyxy(boxes), geometry.xywh_to_xyxy(gt_boxes))
    possible = at_most > (min_iou - ROUNDING) * rotated_geometry.area(corners)
    iou = np.zeros(len(rows))
    iou[possible] = rotated_geometry.iou(corners[possible], gt_corners[possible], crowd[possible])
    return iou
